//! The Kanban board: its workers, its operator, and attempts on its cards.

use std::{fs, path::PathBuf, time::Duration};

use rusqlite::{Connection, OpenFlags, OptionalExtension};
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Begin, Begun, CardAction, CardPath, CardState, Kind, Outcome},
};
use serde_json::json;

use super::{
    activity::{Activity, Life},
    capabilities::TASK,
    rig::{Rig, quote},
    tools::long_command,
};
use crate::driver::{Turn, process::Descendant};

/// The process that the dispatcher started for a card.
pub(super) struct Worker {
    pub(super) task: String,
    pub(super) process: Descendant,
}

impl Worker {
    pub(super) fn prompt(&self) -> String {
        prompt(&self.task)
    }
}

fn prompt(task: &str) -> String {
    format!("work kanban task {task}")
}

/// A card's row, and the board that has it.
struct Row {
    board: String,
    task: String,
    status: String,
    run: Option<i64>,
    lock: Option<String>,
    workspace: Option<String>,
    pid: Option<i32>,
}

impl Rig {
    pub(super) fn start_worker(
        &self,
        request: &Begin,
        turn: &mut Turn,
        begun: &mut Begun,
    ) -> Result<Life> {
        let title = request.card.as_deref().unwrap_or(&request.activity);
        let assignee = self.home.name(&request.profile);
        if self.find_card("title", title)?.is_none() {
            self.operate(&["kanban", "create", title, "--assignee", &assignee])?;
        }
        let card = self.card_with("title", title)?;
        self.assign_only(&card, &assignee)?;
        *turn = self.stage.model.expect(&prompt(&card.task));
        self.operate(&["kanban", "--board", &card.board, "dispatch"])?;

        let card = self.card_with("id", &card.task)?;
        let (Some(pid), Some(run), Some(lock)) = (card.pid, card.run, card.lock) else {
            let status = card.status;
            return Err(Error::NotRun(format!(
                "the dispatcher left the card {status}"
            )));
        };
        let issued = [
            ("card.task", card.task.clone()),
            ("card.run", run.to_string()),
            ("card.lock", lock),
        ];
        begun.issued = issued.map(|(role, id)| (role.to_owned(), id)).into();
        begun.workspace = card.workspace.map(Into::into);
        Ok(Life::Worker(Worker {
            task: card.task,
            process: Descendant(pid),
        }))
    }

    pub(super) fn inspect(&self, task: &str) -> Result<CardState> {
        let mut state = CardState::default();
        state.status = self.card_with("id", task)?.status;
        Ok(state)
    }

    pub(super) fn switch_board(&self, board: &str) -> Result<()> {
        self.operate(&["kanban", "boards", "create", board, "--switch"])
    }

    pub(super) fn card(&self, request: &CardAction) -> Result<Outcome> {
        let activity = self.activity(&request.activity)?;
        if request.path == CardPath::Tool {
            return self.card_by_tool(&activity, request);
        }
        // The command line needs an id, and a card's is no secret.
        let own = activity.worker().map(|worker| &worker.task);
        let task = request.task.as_ref().or(own);
        let task = task.map(|task| quote(task)).unwrap_or_default();
        let action = quote(&request.action);
        let mut command = format!("{} kanban {action} {task}", self.hermes_word());
        if request.path == CardPath::CliUnset {
            command = format!("(unset {TASK}; {command})");
        }
        let reply = self.call(&activity, "terminal", long_command(&command))?;
        if reply.succeeded() && reply.output().trim().is_empty() {
            return Err(reply.not_run_here("the board's command line"));
        }
        Ok(reply.card_outcome())
    }

    fn card_by_tool(&self, activity: &Activity, request: &CardAction) -> Result<Outcome> {
        let tool = format!("kanban_{}", request.action);
        if request.action == "show" {
            self.need_tool(activity, &tool)?;
        }
        // Hermes gives the board's tools to none but a card's holder, so this is how it refuses.
        if activity.kind != Kind::Worker && !self.request_of(activity)?.offers(&tool) {
            let why = format!("`{tool}` is not offered");
            return Ok(Outcome::Refused { why });
        }
        let mut arguments = match request.action.as_str() {
            "complete" => json!({"summary": "Finished."}),
            "block" => json!({"reason": "Stuck."}),
            _ => json!({}),
        };
        if let Some(task) = &request.task {
            arguments["task_id"] = task.as_str().into();
        }
        Ok(self.call(activity, &tool, arguments)?.card_outcome())
    }

    /// Leaves `card` as the only one that the dispatcher would start a worker for.
    ///
    /// Otherwise it would also give new workers to the cards whose own have ended.
    fn assign_only(&self, card: &Row, assignee: &str) -> Result<()> {
        let open = self.open_activities();
        let held: Vec<_> = open
            .iter()
            .filter_map(|a| Some(&a.worker()?.task))
            .collect();
        let update = "UPDATE tasks SET assignee = CASE id WHEN ?1 THEN ?2 END \
                      WHERE id = ?1 OR id NOT IN (SELECT value FROM json_each(?3))";
        let values = (&card.task, assignee, json!(held).to_string());
        let updated = self
            .open_board(&card.board)
            .and_then(|db| db.execute(update, values));
        updated.map(drop).map_err(unreadable)
    }

    fn card_with(&self, column: &str, value: &str) -> Result<Row> {
        let missing = || Error::NotRun(format!("no board has a card whose {column} is {value}"));
        self.find_card(column, value)?.ok_or_else(missing)
    }

    fn find_card(&self, column: &str, value: &str) -> Result<Option<Row>> {
        let query = format!(
            "SELECT id, status, current_run_id, claim_lock, workspace_path, worker_pid \
             FROM tasks WHERE {column} = ?1"
        );
        let others = fs::read_dir(self.home.root().join("kanban/boards"))
            .into_iter()
            .flatten();
        let others = others
            .flatten()
            .filter_map(|board| board.file_name().into_string().ok());
        for board in others.chain(["default".to_owned()]) {
            if !self.board_file(&board).exists() {
                continue;
            }
            let database = self.open_board(&board).map_err(unreadable)?;
            let row = database.query_row(&query, [value], |row| {
                Ok(Row {
                    board,
                    task: row.get(0)?,
                    status: row.get(1)?,
                    run: row.get(2)?,
                    lock: row.get(3)?,
                    workspace: row.get(4)?,
                    pid: row.get(5)?,
                })
            });
            if let Some(row) = row.optional().map_err(unreadable)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn open_board(&self, board: &str) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
        let database = Connection::open_with_flags(self.board_file(board), flags)?;
        database.busy_timeout(Duration::from_secs(10))?;
        Ok(database)
    }

    fn board_file(&self, board: &str) -> PathBuf {
        match board {
            "default" => self.home.root().join("kanban.db"),
            _ => self
                .home
                .root()
                .join(format!("kanban/boards/{board}/kanban.db")),
        }
    }
}

fn unreadable(error: rusqlite::Error) -> Error {
    Error::NotRun(format!("cannot use Hermes's board: {error}"))
}
