//! A board's database.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use super::{Card, Claim, Status};
use crate::{
    Error, Result,
    error::Doing,
    system::{lock, random_id},
};

/// Stored as `PRAGMA user_version`.
const VERSION: u32 = 1;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS cards (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, status TEXT NOT NULL, run TEXT, lock TEXT
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS cards_by_title ON cards (title);
    CREATE TABLE IF NOT EXISTS launches (nonce TEXT PRIMARY KEY, task TEXT NOT NULL) WITHOUT ROWID;
";

/// A board, as its operator sees it. Clones share one connection.
#[derive(Clone, Debug)]
pub struct Board {
    pub(super) name: String,
    workspaces: PathBuf,
    database: Arc<Mutex<Connection>>,
}

impl Board {
    pub(super) fn open(folder: &Path, name: &str) -> Result<Self> {
        fs::create_dir_all(folder).doing_to("create", folder)?;
        let file = folder.join(format!("{name}.db"));
        let database = Connection::open(&file).doing_to("open", &file)?;
        let version = prepare(&database).doing_to("open", &file)?;
        if version > VERSION {
            let file = file.display();
            return Err(Error::Invalid(format!(
                "{file} has format {version}, and this runtime reads up to format {VERSION}"
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            workspaces: folder.join("workspaces"),
            database: Arc::new(Mutex::new(database)),
        })
    }

    /// Adds a card that is ready for a worker.
    pub fn create(&self, title: &str) -> Result<Card> {
        let card = Card {
            id: random_id("t_")?,
            title: title.to_owned(),
            status: Status::Ready,
            claim: None,
        };
        save(&lock(&self.database), &card)?;
        Ok(card)
    }

    /// The card with this id.
    pub fn card(&self, id: &str) -> Result<Option<Card>> {
        self.find(&lock(&self.database), "id", id)
    }

    /// A card with this title.
    pub fn titled(&self, title: &str) -> Result<Option<Card>> {
        self.find(&lock(&self.database), "title", title)
    }

    /// Takes a card back from its worker, whose later writes are refused.
    pub fn revoke(&self, id: &str) -> Result<Card> {
        self.settle(id, Status::Ready, |card| match card.status {
            Status::Running | Status::Ready => Ok(()),
            status => Err(Error::Invalid(format!(
                "the card is {}, not running",
                status.as_str()
            ))),
        })
    }

    pub(super) fn existing(&self, id: &str) -> Result<Card> {
        self.card(id)?.ok_or_else(|| self.not_found())
    }

    pub(super) fn claim(&self, id: &str) -> Result<Claim> {
        let claim = self.claim_of(id, random_id("r_")?, random_id("l_")?);
        self.change(id, |card| {
            if card.status != Status::Ready {
                let status = card.status.as_str();
                return Err(Error::Invalid(format!("the card is {status}, not ready")));
            }
            card.status = Status::Running;
            card.claim = Some(claim.clone());
            fs::create_dir_all(&claim.workspace).doing_to("create", &claim.workspace)
        })?;
        Ok(claim)
    }

    /// Ends any claim on a card and gives it `status`, if `permit` agrees.
    pub(super) fn settle(
        &self,
        id: &str,
        status: Status,
        permit: impl FnOnce(&Card) -> Result<()>,
    ) -> Result<Card> {
        let card = self.change(id, |card| {
            permit(card)?;
            card.status = status;
            card.claim = None;
            Ok(())
        })?;
        if status == Status::Done {
            let workspace = self.workspaces.join(&card.id);
            match fs::remove_dir_all(&workspace) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.doing_to("remove", &workspace)?,
            }
        }
        Ok(card)
    }

    /// Records that one process is about to be started with the claim on `task`.
    pub(super) fn issue_nonce(&self, task: &str) -> Result<String> {
        let nonce = random_id("n_")?;
        lock(&self.database)
            .execute("INSERT INTO launches VALUES (?, ?)", [&nonce, task])
            .doing("record a launch")?;
        Ok(nonce)
    }

    /// Whether `nonce` was issued for `task`. It is true once at most.
    pub(super) fn consume_nonce(&self, task: &str, nonce: &str) -> Result<bool> {
        let sql = "DELETE FROM launches WHERE nonce = ? AND task = ?";
        let deleted = lock(&self.database).execute(sql, [nonce, task]);
        Ok(deleted.doing("check a launch")? == 1)
    }

    /// Reads, edits and writes a card in one transaction, so no other process comes between.
    fn change(&self, id: &str, edit: impl FnOnce(&mut Card) -> Result<()>) -> Result<Card> {
        let mut database = lock(&self.database);
        let transaction = database
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .doing("lock the board")?;
        let found = self.find(&transaction, "id", id)?;
        let mut card = found.ok_or_else(|| self.not_found())?;
        edit(&mut card)?;
        save(&transaction, &card)?;
        transaction.commit().doing("save a card")?;
        Ok(card)
    }

    fn find(&self, database: &Connection, column: &str, value: &str) -> Result<Option<Card>> {
        let sql = format!("SELECT id, title, status, run, lock FROM cards WHERE {column} = ?");
        let found = database.query_row(&sql, [value], |row| self.read(row));
        found.optional().doing("read a card")
    }

    fn read(&self, row: &Row) -> rusqlite::Result<Card> {
        let (id, title, status, run, lock): (String, String, String, Option<_>, Option<_>) =
            row.try_into()?;
        let known = Status::ALL.into_iter().find(|s| s.as_str() == status);
        let unknown = || {
            let cause = "unknown status".into();
            rusqlite::Error::FromSqlConversionFailure(2, rusqlite::types::Type::Text, cause)
        };
        Ok(Card {
            status: known.ok_or_else(unknown)?,
            claim: run
                .zip(lock)
                .map(|(run, lock)| self.claim_of(&id, run, lock)),
            id,
            title,
        })
    }

    fn claim_of(&self, id: &str, run: String, lock: String) -> Claim {
        Claim {
            task: id.to_owned(),
            run,
            lock,
            workspace: self.workspaces.join(id),
        }
    }

    fn not_found(&self) -> Error {
        Error::Invalid(format!("board {} has no such card", self.name))
    }
}

/// Creates the tables of a new board. Returns the format that the file had.
fn prepare(database: &Connection) -> rusqlite::Result<u32> {
    let version = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version <= VERSION {
        // A board survives a crash of the process, but writes do not wait for the disk.
        database.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST;")?;
    }
    if version == 0 {
        let create = format!("BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;");
        database.execute_batch(&create)?;
    }
    Ok(version)
}

fn save(database: &Connection, card: &Card) -> Result<()> {
    let claim = card.claim.as_ref();
    let (run, lock) = claim.map(|claim| (&claim.run, &claim.lock)).unzip();
    let row = (&card.id, &card.title, card.status.as_str(), run, lock);
    let saved = database.execute("REPLACE INTO cards VALUES (?, ?, ?, ?, ?)", row);
    saved.map(drop).doing("save a card")
}
