//! What the name of a route, tool or field suggests. A wrong guess costs a control, and gives no verdict.

/// It removes or ends something, so it is called only on things that were made for that.
const DESTROYS: &str = "delete del remove clear prune purge cancel forget reset archive drop stop \
    revoke wipe erase destroy close abort kill trash optimize";
/// It only reads, though it is a POST or a tool.
const READS: &str = "search list get query find lookup look recall retrieve fetch show view count \
    export history";
/// In a tool's name these also say so.
const TOOL_READS: &str = "read status details info describe check whoami";
const WRITES: &str = "set update create add save mark put write edit change append new";
/// A segment of a path, or a key of a response, that names no kind of thing.
const FILLERS: &str =
    "api data item items result results all my me by id to for from up batch bulk";

pub(super) const ENDS_SESSION: &str = "it may end the user's session";

/// Why a route with one of these words in its path is never called. Only the first holds for
/// tools too: a model may call any of them with any text, so a service must stand that.
const AVOIDED: &[(&str, &str)] = &[
    (
        "share publish invite grant",
        "it may hand a thing to others on purpose",
    ),
    (
        "login logout signin signout signup register password passwd oauth token",
        ENDS_SESSION,
    ),
    (
        "shutdown restart reboot reload migrate upgrade",
        "it may stop or rebuild the service",
    ),
    ("exec execute shell bash python terminal", "it may run code"),
];

/// The lower-case words of `name`, whether it is written `a_b`, `a-b`, `a/b` or `aB`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether a word of `name` is among the `listed`, which spaces separate.
pub(super) fn has_any(name: &str, listed: &str) -> bool {
    words(name).iter().any(|word| is_in(word, listed))
}

fn is_in(word: &str, listed: &str) -> bool {
    listed.split_whitespace().any(|known| known == word)
}

pub(super) fn destroys(name: &str) -> bool {
    has_any(name, DESTROYS)
}

pub(super) fn only_reads(name: &str, is_tool: bool) -> bool {
    (has_any(name, READS) || (is_tool && has_any(name, TOOL_READS))) && !has_any(name, WRITES)
}

pub(super) fn reason_to_avoid(name: &str, is_tool: bool) -> Option<&'static str> {
    let words = words(name);
    let pairs = words.windows(2).map(|pair| pair.concat());
    let all = Vec::from_iter(pairs.chain(words.iter().cloned()));
    let has = |listed| all.iter().any(|word| is_in(word, listed));
    let mut reasons = AVOIDED.iter().take(if is_tool { 1 } else { AVOIDED.len() });
    reasons.find(|(listed, _)| has(listed)).map(|it| it.1)
}

/// The kind of thing that `name` speaks of, in the singular: `note` for `search_notes`.
pub(super) fn noun(name: &str) -> Option<String> {
    let is_noun = |word: &String| {
        let is_version = word.trim_start_matches('v').parse::<u32>().is_ok();
        let lists = [DESTROYS, READS, TOOL_READS, WRITES, FILLERS];
        !is_version && !lists.iter().any(|listed| is_in(word, listed))
    };
    let word = words(name).into_iter().rfind(is_noun)?;
    Some(match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None if word.ends_with("ss") => word,
        None => word.strip_suffix('s').unwrap_or(&word).to_owned(),
    })
}

/// One spelling for `thread_id`, `threadId` and `thread_ids`, and one for each name of a user's id.
pub(super) fn key(name: &str) -> String {
    let key = words(name).concat();
    match key.as_str() {
        "user" | "userid" | "userids" | "owner" | "ownerid" | "uid" => USER_ID.to_owned(),
        "namespaceprefix" => "namespace".to_owned(),
        _ if key.ends_with("ids") => key[..key.len() - 1].to_owned(),
        _ => key,
    }
}

/// The key of the service's id for a user, and of the name that the user signed in with.
pub(super) const USER_ID: &str = "userid";
pub(super) const USER_NAME: &str = "username";
/// The key of a thing's own id, whatever else that is called.
pub(super) const ID: &str = "id";

pub(super) fn is_of_user(key: &str) -> bool {
    [USER_ID, USER_NAME].contains(&key)
}

/// Whether a field holds an id that must exist.
pub(super) fn is_id(name: &str) -> bool {
    let last = words(name).pop().unwrap_or_default();
    is_in(&last, "id ids uuid") || is_of_user(&key(name))
}

/// Whether a field holds a name that its maker chooses, by which a thing may be found again.
pub(super) fn is_label(name: &str) -> bool {
    let last = words(name).pop().unwrap_or_default();
    is_in(&last, "key name slug namespace path filename title") || key(name) == "namespace"
}

/// Whether a field holds what a user writes, and is no setting.
pub(super) fn is_content(name: &str) -> bool {
    const CONTENT: &str = "name title description text content message messages input metadata note \
        notes value summary body comment memory fact topic topics tags label prompt instructions \
        subject data state question reason";
    words(name).last().is_some_and(|word| is_in(word, CONTENT))
}

pub(super) fn is_query(name: &str) -> bool {
    has_any(name, "q query search keyword keywords term")
}

/// Whether a field would have the service reach out.
pub(super) fn is_address(name: &str) -> bool {
    has_any(name, "url urls uri webhook endpoint host")
}

/// Whether a field would have the service reach out, or run something.
pub(super) fn is_dangerous(name: &str) -> bool {
    is_address(name) || has_any(name, "command cmd script sql")
}

/// Whether a field may open a thing to other users.
pub(super) fn is_about_access(name: &str) -> bool {
    has_any(name, "public private shared share visibility access")
}

#[test]
fn spellings_of_one_name_meet() {
    assert_eq!(
        ["thread_id", "threadId", "thread-ids"].map(key),
        ["threadid"; 3]
    );
    let nouns = ["/api/v1/memories/search", "get_my_orders", "/chats/new"].map(noun);
    assert_eq!(nouns.map(Option::unwrap), ["memory", "order", "chat"]);
    assert!(reason_to_avoid("/auth/sign-out", false).is_some());
    assert!(only_reads("order_status", true) && !only_reads("set_status", true));
}
