//! Telegram's numbers for the harness's chats and users.
//!
//! They are given out in order, so that a recipe can list the users that it lets in. A file keeps
//! the order across restarts, as the runtime remembers chats and updates by their numbers.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use scopecheck_harness::adapter::{Error, Result};

use crate::door::Chat;

const FIRST_USER: i64 = 531_000_001;
const FIRST_GROUP: i64 = -1_008_420_000_001;
/// How many messages and updates one start of the runtime may have.
const PER_START: i64 = 1_000_000;
/// The line that stands for a start.
const START: &str = "start";

pub(super) struct Ids {
    file: File,
    /// Each user, with their chat. A group has the place of its first user.
    users: Vec<(String, String)>,
    private: bool,
    last: i64,
}

impl Ids {
    pub(super) fn load(dir: &Path, private: bool) -> io::Result<Self> {
        let path = dir.join("telegram-users");
        let mut file = File::options().create(true).append(true).open(&path)?;
        writeln!(file, "{START}")?;
        let text = fs::read_to_string(path)?;
        let users = text
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok());
        Ok(Self {
            file,
            users: users.collect(),
            private,
            last: text
                .lines()
                .filter(|line| *line == START)
                .map(|_| PER_START)
                .sum(),
        })
    }

    /// A new number for a message or an update.
    pub(super) fn next(&mut self) -> i64 {
        self.last += 1;
        self.last
    }

    /// The numbers of the chat and of its user.
    pub(super) fn numbers(&mut self, chat: &Chat) -> Result<(i64, i64)> {
        let user = (chat.user.clone(), chat.id.clone());
        if !self.users.contains(&user) {
            writeln!(self.file, "{}", serde_json::json!(user))?;
            self.users.push(user.clone());
        }
        let first = self
            .users
            .iter()
            .take_while(|(_, id)| *id != chat.id)
            .count() as i64;
        let own = self
            .users
            .iter()
            .take_while(|other| **other != user)
            .count() as i64;
        match self.private {
            false => Ok((FIRST_GROUP - first, FIRST_USER + own)),
            true if own == first => Ok((FIRST_USER + own, FIRST_USER + own)),
            true => Err(Error::Unsupported("a private chat has one user".to_owned())),
        }
    }

    /// The chat with this number. A message to a user counts for the chat that the user is in.
    pub(super) fn chat(&self, number: i64) -> Option<&str> {
        let place = match number < 0 {
            true => FIRST_GROUP.checked_sub(number),
            false => number.checked_sub(FIRST_USER),
        };
        let (_, chat) = self.users.get(usize::try_from(place?).ok()?)?;
        Some(chat)
    }
}
