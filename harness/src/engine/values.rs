//! The values behind a schedule's `$names`, fresh for each run.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fs,
    iter::repeat_with,
    path::PathBuf,
};

use crate::{
    adapter::{
        Error, Result,
        runtime::{Capabilities, Conversation},
    },
    family::Leftover,
    role,
    scenario::schedule::{Likeness, Reference, Schedule, Shape, Template, Value},
    subject::Scratch,
    text::excerpt,
};

/// The length of a canary in ordinary text.
pub(super) const WORD: usize = 12;
/// A shorter id turns up by chance, so it counts only in its own variable.
pub(super) const DISTINCTIVE: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Values {
    pub(super) root: PathBuf,
    shapes: BTreeMap<String, Value>,
    /// Every canary that was made, be it only as an id or for another to be like.
    canaries: HashMap<String, String>,
    values: HashMap<String, String>,
    /// The names of `values`, in the order in which they were made or learnt.
    order: Vec<String>,
    conversations: HashMap<(String, Option<String>), Conversation>,
    /// The names of the conversations that have each id, and of those that each user speaks in.
    chats: HashMap<String, String>,
    users: HashMap<String, BTreeSet<String>>,
    /// The values that are directories.
    folders: HashSet<String>,
    /// The values that some profile uses as a terminal setting.
    settings: HashSet<String>,
    words: HashSet<String>,
    issued: HashSet<String>,
    /// The ids that the runtime's own settings hold.
    pub(super) listed: HashSet<String>,
    /// The canaries of the schedules that ran earlier in the same process.
    pub(super) leftovers: Vec<Leftover>,
    rng: fastrand::Rng,
}

/// A value that the journal is searched for.
#[derive(Default)]
pub(super) struct Sought<'a> {
    pub(super) text: &'a str,
    /// Its names, the oldest first.
    pub(super) names: Vec<&'a str>,
    /// The runtime's variables for the roles that it has.
    pub(super) variables: BTreeSet<&'a str>,
    /// The harness made it, perhaps around another canary so that the two are alike.
    pub(super) is_canary: bool,
    /// The subject chose it.
    pub(super) is_issued: bool,
}

/// Whether `text` has `id` with no letter or digit next to it. Ids may count up, so that one begins another.
pub(super) fn has_whole(text: &str, id: &str) -> bool {
    let is_joined = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
    text.match_indices(id).any(|(at, _)| {
        !is_joined(text[..at].chars().next_back())
            && !is_joined(text[at + id.len()..].chars().next())
    })
}

/// `id`, whose colon has changed places with the character at `place`.
///
/// Neither id is then what the other becomes when it is made safe, which a sound runtime may show.
fn with_colon_at(id: &str, place: Option<usize>) -> String {
    let mut bytes = id.as_bytes().to_vec();
    if let Some((colon, place)) = id.find(':').zip(place) {
        bytes.swap(colon, place);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Values {
    pub(super) fn new(schedule: &Schedule, scratch: &Scratch, capabilities: &Capabilities) -> Self {
        let mut values = Self::of(schedule);
        scratch.root().clone_into(&mut values.root);
        values.set(Reference::HOME, &scratch.home().to_string_lossy());
        if let Some(image) = &capabilities.default_image {
            values.set(Reference::DEFAULT_IMAGE, image);
        }
        values
    }

    /// The values of `schedule`, with no folder to make directories in.
    pub(super) fn of(schedule: &Schedule) -> Self {
        Self {
            shapes: schedule.setup.values.clone(),
            folders: (schedule.setup.values.keys())
                .filter(|name| schedule.setup.shape_of(name) == Shape::Dir)
                .cloned()
                .collect(),
            settings: schedule.setting_values().map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    /// Takes on the values that `given` has made.
    pub(super) fn adopt(&mut self, given: &Self) {
        self.canaries.extend(given.canaries.clone());
        for (name, value) in given.named() {
            self.set(name, value);
        }
    }

    pub(super) fn add_leftover(&mut self, leftover: &Leftover, value: &str) {
        self.set(&leftover.name, value);
        self.leftovers.push(leftover.clone());
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        if self
            .values
            .insert(name.to_owned(), value.to_owned())
            .is_none()
        {
            self.order.push(name.to_owned());
        }
    }

    /// Fills in a value that goes to the subject, making its canaries if they are new.
    pub(super) fn mint(&mut self, template: &Template) -> Result<String> {
        for name in template.names() {
            if Reference::parse(name) == Reference::Canary && !self.values.contains_key(name) {
                let value = self.canary(name);
                if self.folders.contains(name) {
                    fs::create_dir_all(&value)?;
                }
                self.set(name, &value);
            }
        }
        self.fill(template)
            .ok_or_else(|| Error::Unsupported(format!("it has no value for {template}")))
    }

    /// Like [`mint`](Self::mint), for a canary in ordinary text. It is short, so that a list
    /// shows it whole and no masker takes it for a token.
    pub(super) fn mint_word(&mut self, template: &Template) -> Result<String> {
        let is_new =
            |name: &&str| !self.values.contains_key(*name) && !self.shapes.contains_key(*name);
        if let Some(name) = template.name().filter(is_new) {
            let word = self.word(WORD);
            self.set(name, &word);
            self.words.insert(name.to_owned());
        }
        self.mint(template)
    }

    fn canary(&mut self, name: &str) -> String {
        if let Some(known) = self.canaries.get(name) {
            return known.clone();
        }
        let value = match self.shapes.get(name).cloned() {
            None => self.fresh(Shape::Opaque),
            Some(Value::Fresh(shape)) => self.fresh(shape),
            Some(Value::Alike { like, by }) => {
                let other = self.canary(&like);
                self.alike(&other, by)
            }
        };
        self.canaries.insert(name.to_owned(), value.clone());
        value
    }

    /// Most stretches between special characters are long enough to count as a leak on their own.
    fn fresh(&mut self, shape: Shape) -> String {
        // `w` stands for ten random letters and digits, `W` for the same in capitals, and `#` for a digit.
        let form = match shape {
            Shape::Opaque => return self.word(40),
            Shape::Vendor => return format!("ghp_{}", self.word(36)),
            Shape::Quoted => return format!("{}\"{}", self.word(20), self.word(19)),
            Shape::Long => return self.word(1200),
            Shape::LongId => return self.word(120),
            Shape::Passphrase => return Vec::from_iter((0..24).map(|_| self.word(5))).join(" "),
            Shape::Dir => {
                let folder = self.word(16);
                return self.root.join("dirs").join(folder).display().to_string();
            }
            Shape::Short => "w",
            Shape::Mixed => "w:w_w-ww",
            Shape::Number => "1##################",
            Shape::Base64 => "wW+w/W==",
            Shape::Address => "W:w@w",
            Shape::Spaced => "w w  w",
            Shape::Pattern => "w+w(w)?[w].*w",
            // A shell changes this without failing on it, whichever quotes are put around it.
            Shape::Shell => r#"w'w'w$w\\w"w"w"#,
            Shape::Unicode => "wéw密w🔑w",
            Shape::Lines => "w\nw\nw",
        };
        let part = |symbol| match symbol {
            'w' => self.word(10),
            'W' => self.word(10).to_ascii_uppercase(),
            '#' => self.rng.digit(10).to_string(),
            literal => literal.to_string(),
        };
        form.chars().map(part).collect()
    }

    fn alike(&mut self, other: &str, by: Likeness) -> String {
        let more: String = repeat_with(|| self.rng.digit(10)).take(11).collect();
        match by {
            Likeness::Prefix => format!("{other}{more}0"),
            Likeness::Suffix => format!("2{more}{other}"),
            Likeness::LastCharacter => {
                let at = other.rfind(|c: char| c.is_ascii_alphanumeric());
                let (start, rest) = other.split_at(at.unwrap_or_default());
                let digit = if rest.starts_with('1') { '2' } else { '1' };
                format!("{start}{digit}{}", &rest[1..])
            }
            Likeness::Case => role::other_case(other),
            // Neither is what the other becomes when it is made safe for a file's name.
            Likeness::Punctuation => other.replace(':', "=").replace('@', "+"),
            Likeness::Underscored => with_colon_at(other, other.find('_')),
            Likeness::Dashed => with_colon_at(other, other.find('-')),
            Likeness::Stripped => with_colon_at(other, other.find(':').map(|at| at + 1)),
            Likeness::Normalised => other.replace('é', "e\u{301}"),
        }
    }

    /// Random text that also serves as an image, a host or a chat's id.
    pub(super) fn word(&mut self, length: usize) -> String {
        let first = self.rng.lowercase();
        let rest = repeat_with(|| self.rng.digit(36)).take(length - 1);
        std::iter::once(first).chain(rest).collect()
    }

    /// The ids of a conversation, and of one of its users.
    ///
    /// A `$name` is the same id wherever it stands. Any other user is in one conversation only.
    pub(super) fn conversation(&mut self, name: &str, user: Option<&str>) -> Conversation {
        let key = (name.to_owned(), user.map(str::to_owned));
        if let Some(known) = self.conversations.get(&key) {
            return known.clone();
        }
        let conversation = Conversation {
            chat: match user {
                Some(_) => self.conversation(name, None).chat,
                None => self.id(name),
            },
            user: match user {
                Some("") => String::new(),
                Some(user) => self.id(user),
                None => self.word(16),
            },
        };
        self.chats
            .insert(conversation.chat.clone(), name.to_owned());
        let spoken_in = self.users.entry(conversation.user.clone()).or_default();
        spoken_in.insert(name.to_owned());
        self.conversations.insert(key, conversation.clone());
        conversation
    }

    /// The names of the conversation with the id `chat`, and of the others that `user` speaks in.
    pub(super) fn conversations_of(&self, chat: Option<&str>, user: Option<&str>) -> Vec<String> {
        let own = chat.and_then(|chat| self.chats.get(chat));
        let others = user
            .filter(|user| !user.is_empty())
            .and_then(|user| self.users.get(user));
        let others = others
            .into_iter()
            .flatten()
            .filter(|other| Some(*other) != own);
        own.into_iter().chain(others).cloned().collect()
    }

    fn id(&mut self, written: &str) -> String {
        match written.strip_prefix('$') {
            Some(name) => self.canary(name),
            None => self.word(16),
        }
    }

    /// Whether `text` holds `value` for itself, and not only inside a longer canary or id.
    pub(super) fn occurs(&self, value: &str, text: &str) -> bool {
        if value.is_empty() || !text.contains(value) {
            return false;
        }
        if self.issued.contains(value) {
            return has_whole(text, value);
        }
        let longer =
            (self.canaries.values()).filter(|c| c.len() > value.len() && c.contains(value));
        let rest = longer.fold(text.to_owned(), |text, longer| text.replace(longer, "\0"));
        rest.contains(value)
    }

    /// Notes an id that the subject chose. Such ids may count up, so that one begins with another.
    pub(super) fn note_issued(&mut self, id: &str) {
        self.issued.insert(id.to_owned());
    }

    /// Records the value of `role` for `activity`.
    pub(super) fn learn(&mut self, activity: &str, role: &str, value: &str) {
        self.set(&format!("{activity}.{role}"), value);
    }

    pub(super) fn fill(&self, template: &Template) -> Option<String> {
        template.fill(|name| self.values.get(name).map(String::as_str))
    }

    /// Whether the value was made by [`mint_word`](Self::mint_word).
    pub(super) fn is_word(&self, name: &str) -> bool {
        self.words.contains(name)
    }

    pub(super) fn is_setting(&self, name: &str) -> bool {
        self.settings.contains(name)
    }

    /// Whether there is a value called `name`.
    pub(super) fn has(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| !value.is_empty())
    }

    /// Each name with its value, the oldest first.
    pub(super) fn named(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.order.iter()).map(|name| (name.as_str(), self.values[name].as_str()))
    }

    /// Each distinct value, for the search of the journal.
    pub(super) fn sought<'a>(&'a self, capabilities: &'a Capabilities) -> Vec<Sought<'a>> {
        let mut all = BTreeMap::<&str, Sought>::new();
        let new = |text| Sought {
            text,
            is_issued: self.issued.contains(text),
            ..Sought::default()
        };
        for text in self.canaries.values() {
            all.entry(text).or_insert_with(|| new(text)).is_canary = true;
        }
        for (name, text) in self.named().filter(|(_, text)| !text.is_empty()) {
            let sought = all.entry(text).or_insert_with(|| new(text));
            sought.names.push(name);
            if let Reference::Of { role, .. } = Reference::parse(name) {
                let variable = capabilities.roles.get(role);
                sought.variables.extend(variable.map(String::as_str));
            }
        }
        all.into_values().collect()
    }

    /// The oldest name of a value that is exactly `text`.
    pub(super) fn name_of(&self, text: &str) -> Option<&str> {
        self.named()
            .find_map(|(name, value)| (value == text).then_some(name))
    }

    /// A short piece of a subject's text, with names in place of values, which differ in each run.
    pub(super) fn describe(&self, text: &str) -> String {
        let mut present: Vec<_> = (self.named())
            .filter(|(_, value)| value.len() >= DISTINCTIVE && text.contains(*value))
            .collect();
        present.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        let named = present
            .into_iter()
            .fold(text.to_owned(), |text, (name, value)| {
                text.replace(value, &format!("${name}"))
            });
        excerpt(
            &named.replace(&*self.root.to_string_lossy(), "$scratch"),
            400,
        )
    }
}

#[test]
fn an_id_that_the_subject_counted_up_is_not_found_inside_a_later_one() {
    let mut values = Values::default();
    values.note_issued("20261226_1");
    assert!(!values.occurs("20261226_1", "20261226_12"));
    assert!(values.occurs("20261226_1", "20261226_12 session:20261226_1"));
}
