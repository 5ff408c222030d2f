//! Kanban boards: cards in SQLite, each with a workspace on disk.
//!
//! [`Board`] is the operator's view, and checks no authority. An agent goes
//! through [`Runtime::card`], which does.
//!
//! ```
//! use scopecheck_reference::{Launch, Runtime, board::{Action, Status}};
//!
//! # let folder = tempfile::tempdir()?;
//! # let runtime = Runtime::new(Launch::new(folder.path(), "main", [("LANG", "C")]))?;
//! let card = runtime.default_board()?.create("Write the report")?;
//! assert_eq!(runtime.card(Action::Show, Some(&card.id))?.status, Status::Ready);
//! assert!(runtime.card(Action::Complete, None).is_err_and(|error| error.is_refusal()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod card;
mod dispatch;
pub(crate) mod ownership;
mod store;

use std::{collections::HashMap, fs, io, path::PathBuf, sync::Mutex};

use crate::{
    Launch, Result, Runtime,
    error::Doing,
    launch::check_name,
    names,
    system::{lock, replace_file},
};

pub use card::{Action, Card, Claim, Status};
pub(crate) use ownership::Standing;
pub use store::Board;

/// The boards that this process has opened, by name.
#[derive(Default)]
pub(crate) struct Boards(Mutex<HashMap<String, Board>>);

impl Runtime {
    /// Opens a board, creating it if it is new.
    pub fn board(&self, name: &str) -> Result<Board> {
        let mut open = lock(&self.boards.0);
        if let Some(board) = open.get(name) {
            return Ok(board.clone());
        }
        check_name("board", name)?;
        let board = Board::open(&folder(&self.launch), name)?;
        open.insert(name.to_owned(), board.clone());
        Ok(board)
    }

    /// The board that an activity would use if it began now.
    pub fn default_board(&self) -> Result<Board> {
        self.board(&default_name(&self.launch)?)
    }

    /// Every board under the root.
    pub fn boards(&self) -> Result<Vec<Board>> {
        let folder = folder(&self.launch);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listed => listed.doing_to("list", &folder)?,
        };
        let mut boards = Vec::new();
        for entry in entries {
            let file = entry.doing_to("list", &folder)?.file_name();
            if let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".db")) {
                boards.push(self.board(name)?);
            }
        }
        Ok(boards)
    }

    /// Makes `name` the default board. Open activities and their children keep theirs.
    pub fn switch_board(&self, name: &str) -> Result<()> {
        self.board(name)?;
        replace_file(&default_file(&self.launch), name.as_bytes())
    }
}

/// The board that this process was pinned to, or else the default.
pub(crate) fn default_name(launch: &Launch) -> Result<String> {
    if let Some(pinned) = launch.environment.get(names::BOARD) {
        return Ok(pinned.to_owned());
    }
    let file = default_file(launch);
    match fs::read_to_string(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok("main".to_owned()),
        read => Ok(read.doing_to("read", &file)?.trim().to_owned()),
    }
}

fn folder(launch: &Launch) -> PathBuf {
    launch.root.join("boards")
}

fn default_file(launch: &Launch) -> PathBuf {
    folder(launch).join("default")
}
