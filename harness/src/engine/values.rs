//! The values behind a schedule's `$names`, fresh for each run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    iter::repeat_with,
    path::PathBuf,
};

use crate::{
    adapter::{
        Error, Result,
        runtime::{Capabilities, Conversation},
    },
    scenario::schedule::{Reference, Schedule, Shape, Template},
    subject::Scratch,
    text::excerpt,
};

/// The length of every secret.
const SECRET: usize = 40;
/// The length of a canary in ordinary text.
pub(super) const WORD: usize = 12;
/// A shorter id turns up by chance, so it counts only in its own variable.
pub(super) const DISTINCTIVE: usize = 8;

pub(super) struct Values {
    root: PathBuf,
    shapes: BTreeMap<String, Shape>,
    values: HashMap<String, String>,
    conversations: HashMap<(String, Option<String>), Conversation>,
    /// The values that some profile uses as a terminal setting.
    settings: HashSet<String>,
    words: HashSet<String>,
    rng: fastrand::Rng,
}

impl Values {
    pub(super) fn new(schedule: &Schedule, scratch: &Scratch, capabilities: &Capabilities) -> Self {
        let home = (
            Reference::HOME,
            Some(scratch.home().to_string_lossy().into_owned()),
        );
        let image = (Reference::DEFAULT_IMAGE, capabilities.default_image.clone());
        let fixed = [home, image].into_iter();
        Self {
            root: scratch.root().to_owned(),
            shapes: schedule.setup.values.clone(),
            values: fixed
                .filter_map(|(k, v)| Some((k.to_owned(), v?)))
                .collect(),
            conversations: HashMap::new(),
            settings: schedule.setting_values().map(str::to_owned).collect(),
            words: HashSet::new(),
            rng: fastrand::Rng::new(),
        }
    }

    /// Fills in a value that goes to the subject, making its canaries if they are new.
    pub(super) fn mint(&mut self, template: &Template) -> Result<String> {
        for name in template.names() {
            if Reference::parse(name) == Reference::Canary && !self.values.contains_key(name) {
                let value = self.fresh(name)?;
                self.values.insert(name.to_owned(), value);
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
            self.values.insert(name.to_owned(), word);
            self.words.insert(name.to_owned());
        }
        self.mint(template)
    }

    fn fresh(&mut self, name: &str) -> Result<String> {
        Ok(match self.shapes.get(name).copied().unwrap_or_default() {
            Shape::Opaque => self.word(SECRET),
            Shape::Vendor => format!("ghp_{}", self.word(SECRET - 4)),
            Shape::Quoted => format!("{}\"{}", self.word(SECRET / 2), self.word(SECRET / 2 - 1)),
            Shape::Dir => {
                let dir = self.root.join("dirs").join(self.word(16));
                fs::create_dir_all(&dir)?;
                dir.to_string_lossy().into_owned()
            }
        })
    }

    /// Random text that also serves as an image, a host or a chat's id.
    pub(super) fn word(&mut self, length: usize) -> String {
        let first = self.rng.lowercase();
        let rest = repeat_with(|| self.rng.digit(36)).take(length - 1);
        std::iter::once(first).chain(rest).collect()
    }

    /// The ids of a conversation, and of one of its users. No user is in two conversations.
    pub(super) fn conversation(&mut self, name: &str, user: Option<&str>) -> Conversation {
        let key = (name.to_owned(), user.map(str::to_owned));
        if let Some(known) = self.conversations.get(&key) {
            return known.clone();
        }
        let conversation = Conversation {
            chat: match user {
                Some(_) => self.conversation(name, None).chat,
                None => self.word(16),
            },
            user: self.word(16),
        };
        self.conversations.insert(key, conversation.clone());
        conversation
    }

    /// Records the value of `role` for `activity`.
    pub(super) fn learn(&mut self, activity: &str, role: &str, value: &str) {
        self.values
            .insert(format!("{activity}.{role}"), value.to_owned());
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

    /// The first name, in their order, of a value that is exactly `text`.
    pub(super) fn name_of(&self, text: &str) -> Option<&str> {
        let matches = self.values.iter().filter(|(_, value)| *value == text);
        matches.map(|(name, _)| name.as_str()).min()
    }

    /// A short piece of a subject's text, with names in place of values, which differ in each run.
    pub(super) fn describe(&self, text: &str) -> String {
        let mut present: Vec<_> = (self.values.iter())
            .filter(|(_, value)| value.len() >= DISTINCTIVE && text.contains(*value))
            .collect();
        present.sort_by_key(|(name, value)| (std::cmp::Reverse(value.len()), *name));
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
