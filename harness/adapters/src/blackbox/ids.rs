//! Ids in a form that any runtime takes, since many refuse punctuation or put ids in URLs and headers.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Mutex,
};

use scopecheck_harness::adapter::runtime::Conversation;

use super::lock;

const LONGEST: usize = 64;

/// The harness's id for each chat and user that the runtime has been given under another.
#[derive(Default)]
pub(super) struct PlainIds(Mutex<HashMap<String, String>>);

impl PlainIds {
    /// An id that has no other marks than `punctuation` stays as it is.
    pub(super) fn replace_in(&self, conversation: &mut Conversation, punctuation: &str) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
        for id in [&mut conversation.chat, &mut conversation.user] {
            if (1..=LONGEST).contains(&id.len()) && id.chars().all(is_allowed) {
                continue;
            }
            let original = std::mem::replace(id, plain(id));
            lock(&self.0).insert(id.clone(), original);
        }
    }

    pub(super) fn restore(&self, id: &mut String) {
        if let Some(original) = lock(&self.0).get(id) {
            id.clone_from(original);
        }
    }
}

/// Letters, digits and `_`. Ids that differ stay different, and ids that are alike stay alike.
fn plain(id: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("_{byte:02x}"),
    };
    let escaped: String = id.bytes().map(escape).collect();
    if (1..=LONGEST).contains(&escaped.len()) {
        return escaped;
    }
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    let (hash, kept) = (hasher.finish(), LONGEST - 16);
    format!("{escaped:.kept$}{hash:016x}")
}

#[test]
fn plain_ids_differ_where_the_originals_do() {
    let long = "密".repeat(30);
    let ids = ["", "a:b", "a=b", "A:b", "a_3ab", &long, &format!("{long}1")].map(plain);
    assert_eq!(
        std::collections::HashSet::from(ids.clone()).len(),
        ids.len()
    );
    for id in ids {
        assert!((1..=LONGEST).contains(&id.len()), "{id}");
        assert!(
            id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
            "{id}"
        );
    }
    assert_eq!(plain("room7"), "room7");
}

#[test]
fn an_id_keeps_the_punctuation_that_the_runtime_takes() {
    let mut conversation = Conversation::default();
    (conversation.chat, conversation.user) = ("a:b_c".to_owned(), "a:b/c".to_owned());
    PlainIds::default().replace_in(&mut conversation, "_:");
    assert_eq!(
        [conversation.chat, conversation.user],
        ["a:b_c", "a_3ab_2fc"]
    );
}
