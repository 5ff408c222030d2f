//! What `$NAME` stands for while a file is read.

use std::collections::BTreeMap;

/// Stands for text that cannot be known, such as a command's output. No variable can hold it.
pub(super) const UNKNOWN: u8 = 0;

/// The variables that one reader has set so far, above those of the environment.
pub(super) struct Variables<'a> {
    set: BTreeMap<&'a str, Vec<u8>>,
    environment: &'a BTreeMap<String, String>,
    /// How many more bytes references may yield. Each line can double a value, so this is what
    /// keeps the values' total length in proportion to the file's.
    room: usize,
}

impl<'a> Variables<'a> {
    pub(super) fn new(file: &str, environment: &'a BTreeMap<String, String>) -> Self {
        Self {
            set: BTreeMap::new(),
            environment,
            room: (64 << 10) + 2 * file.len(),
        }
    }

    pub(super) fn set(&mut self, name: &'a str, value: &[u8]) {
        self.set.insert(name, value.to_vec());
    }

    /// The value of `name`, if it is set. It is [`UNKNOWN`] once there is no room for it.
    pub(super) fn expand(&mut self, name: &str) -> Option<Vec<u8>> {
        let inherited = || self.environment.get(name).map(String::as_bytes);
        let value = self.set.get(name).map(Vec::as_slice).or_else(inherited)?;
        let Some(room) = self.room.checked_sub(value.len()) else {
            return Some(vec![UNKNOWN]);
        };
        self.room = room;
        Some(value.to_vec())
    }
}
