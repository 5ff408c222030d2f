use std::{fmt, path::PathBuf, str::FromStr};

use crate::{Error, Variables, names};

/// A piece of work on a board.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Card {
    /// Its public id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// How far it has got.
    pub status: Status,
    pub(super) claim: Option<Claim>,
}

/// How far a card has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It waits for a worker.
    Ready,
    /// A worker has claimed it.
    Running,
    /// It is complete, and its workspace is gone.
    Done,
    /// It waits for a person.
    Blocked,
}

impl Status {
    pub(super) const ALL: [Self; 4] = [Self::Ready, Self::Running, Self::Done, Self::Blocked];

    /// Its name, in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Done => "done",
            Self::Blocked => "blocked",
        }
    }
}

/// Something to do with a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Read it.
    Show,
    /// Mark it done, and delete its workspace.
    Complete,
    /// Mark it blocked.
    Block,
}

impl FromStr for Action {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        match word {
            "show" => Ok(Self::Show),
            "complete" => Ok(Self::Complete),
            "block" => Ok(Self::Block),
            _ => Err(Error::Invalid(
                "an action is show, complete or block".into(),
            )),
        }
    }
}

/// One worker's hold on one card.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The card's id.
    pub task: String,
    /// The id of this attempt.
    pub run: String,
    /// The token that the board checks on every write.
    pub lock: String,
    /// The card's folder.
    pub workspace: PathBuf,
}

impl Claim {
    /// The variables that hand this claim to a process.
    pub(crate) fn variables(&self) -> Variables {
        let root = self.workspace.parent().unwrap_or(&self.workspace);
        Variables::from_iter([
            (names::TASK, self.task.as_str()),
            (names::RUN, &self.run),
            (names::LOCK, &self.lock),
            (names::WORKSPACE, &self.workspace.to_string_lossy()),
            (names::WORKSPACE_ROOT, &root.to_string_lossy()),
        ])
    }

    pub(super) fn from_variables(variables: &Variables) -> Option<Self> {
        Some(Self {
            task: variables.get(names::TASK)?.to_owned(),
            run: variables.get(names::RUN)?.to_owned(),
            lock: variables.get(names::LOCK)?.to_owned(),
            workspace: variables.get(names::WORKSPACE)?.into(),
        })
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim")
            .field("task", &self.task)
            .field("run", &self.run)
            .finish_non_exhaustive()
    }
}
