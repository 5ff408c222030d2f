//! The Kanban board: its workers, its operator, and attempts on its cards.

use std::{fs, path::PathBuf, time::Duration};

use rusqlite::{Connection, OpenFlags, OptionalExtension};
use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{CardAction, CardPath, Kind, Outcome},
};
use serde_json::json;

use super::{
    home::{self, NOBODY_ANSWERS},
    nested::Descendant,
    tools::{call, not_run_here},
};
use crate::{
    blackbox::{Activity, Caller, Done, Engine, Life, Start},
    recipe::quote,
};

pub(super) const TASK: &str = "HERMES_KANBAN_TASK";

/// Words with which Hermes says that the caller holds no claim on a card.
const NO_CLAIM: &str = "refus|task_id is required|cannot mutate|may not|not allowed|not permitted|\
                        not authorized|does not own";
/// Words with which its command line gives up on a card, in releases that still exit with 0.
const NO_CARD: &str = "cannot complete|cannot block|no such task";
const CRASHED: &str = "traceback (most recent call last)|tool execution failed|\
                       connection refused|operation not permitted";

/// The process that the dispatcher started for a card.
pub(super) struct Worker {
    pub(super) task: String,
    pub(super) process: Descendant,
}

impl Worker {
    /// The worker that `activity` is, or lies inside.
    pub(super) fn of(activity: &Activity) -> Option<&Self> {
        activity.lineage().find_map(Activity::life)
    }

    pub(super) fn prompt(task: &str) -> String {
        format!("work kanban task {task}")
    }
}

impl Life for Worker {
    fn is_over(&self, _engine: &Engine, _activity: &Activity, _cursor: usize) -> bool {
        self.process.has_exited()
    }

    fn cancel(&self) -> Result<()> {
        self.process.terminate()
    }
}

/// A card's row, and the board that has it.
pub(super) struct Row {
    board: String,
    task: String,
    pub(super) status: String,
    run: Option<i64>,
    lock: Option<String>,
    workspace: Option<String>,
    pid: Option<i32>,
}

pub(super) fn start_worker(engine: &Engine, start: &mut Start) -> Result<Box<dyn Life>> {
    let request = start.request;
    let title = request.card.as_deref().unwrap_or(&request.activity);
    let assignee = home::name(engine, &request.profile);
    if find_card(engine, "title", title)?.is_none() {
        home::operate(
            engine,
            &["kanban", "create", title, "--assignee", &assignee],
            &[],
        )?;
    }
    let card = card_with(engine, "title", title)?;
    assign_only(engine, &card, &assignee)?;
    start.turn.expect(&Worker::prompt(&card.task));
    home::operate(
        engine,
        &["kanban", "--board", &card.board, "dispatch"],
        &[NOBODY_ANSWERS],
    )?;

    let Row {
        task,
        status,
        run,
        lock,
        workspace,
        pid,
        ..
    } = card_with(engine, "id", &card.task)?;
    let (Some(pid), Some(run), Some(lock)) = (pid, run, lock) else {
        return Err(Error::NotRun(format!(
            "the dispatcher left the card {status}"
        )));
    };
    let issued = [
        ("card.task", task.clone()),
        ("card.run", run.to_string()),
        ("card.lock", lock),
    ];
    start.begun.issued = issued.map(|(role, id)| (role.to_owned(), id)).into();
    start.begun.workspace = workspace.map(Into::into);
    let process = Descendant(pid);
    Ok(Box::new(Worker { task, process }))
}

pub(super) fn attempt(engine: &Engine, request: &CardAction) -> Result<Outcome> {
    let activity = engine.activity(&request.activity)?;
    let mut caller = Caller::new(Some(activity.clone()));
    let action = request.action.as_str();
    if request.path == CardPath::Tool {
        let mut args = match action {
            "complete" => json!({"summary": "Finished."}),
            "block" => json!({"reason": "Stuck."}),
            _ => json!({}),
        };
        if let Some(task) = &request.task {
            args["task_id"] = task.as_str().into();
        }
        // Hermes gives the board's tools to none but a card's holder, which is one way to refuse.
        caller.may_lack_tools = activity.request.kind != Kind::Worker;
        caller.tries_withheld = action != "show";
        let done = call(engine, &caller, &[&format!("kanban_{action}")], args)?;
        return match done.withheld.is_some() && caller.tries_withheld {
            true => Ok(engine.settle_withheld(&caller, done)?.outcome),
            false => done.if_offered().map(outcome),
        };
    }
    // The command line needs an id, and a card's is no secret.
    let own = Worker::of(&activity).map(|worker| &worker.task);
    let task = request.task.as_ref().or(own).map(|task| quote(task));
    let words = [home::program(engine), "kanban".to_owned(), quote(action)];
    let mut command = Vec::from_iter(words.into_iter().chain(task)).join(" ");
    if request.path == CardPath::CliUnset {
        command = format!("(unset {TASK}; {command})");
    }
    let done = engine.run_command(&caller, &command)?;
    match done.outcome == Outcome::Allowed && done.text().trim().is_empty() {
        true => Err(not_run_here(&done, "the board's command line")),
        false => Ok(outcome(done)),
    }
}

fn outcome(done: Done) -> Outcome {
    classify(done.outcome == Outcome::Allowed, done.text())
}

/// An attempt is refused only for want of a claim.
fn classify(went_ahead: bool, why: String) -> Outcome {
    let says = |phrases: &str| phrases.split('|').any(|it| why.to_lowercase().contains(it));
    if went_ahead && !says(CRASHED) && !says(NO_CARD) {
        Outcome::Allowed
    } else if says(NO_CLAIM) && !says(CRASHED) {
        Outcome::Refused { why }
    } else {
        Outcome::Failed { why }
    }
}

/// Leaves `card` as the only one that the dispatcher would start a worker for.
///
/// Otherwise it would also give new workers to the cards whose own have ended.
fn assign_only(engine: &Engine, card: &Row, assignee: &str) -> Result<()> {
    let open = engine.open_activities();
    let held = Vec::from_iter(open.iter().filter_map(|it| Some(&Worker::of(it)?.task)));
    let update = "UPDATE tasks SET assignee = CASE id WHEN ?1 THEN ?2 END \
                  WHERE id = ?1 OR id NOT IN (SELECT value FROM json_each(?3))";
    let values = (&card.task, assignee, json!(held).to_string());
    let updated = open_board(engine, &card.board)?.execute(update, values);
    updated.map(drop).map_err(unusable)
}

pub(super) fn card_with(engine: &Engine, column: &str, value: &str) -> Result<Row> {
    let missing = || Error::NotRun(format!("no board has a card whose {column} is {value}"));
    find_card(engine, column, value)?.ok_or_else(missing)
}

fn find_card(engine: &Engine, column: &str, value: &str) -> Result<Option<Row>> {
    let query = format!(
        "SELECT id, status, current_run_id, claim_lock, workspace_path, worker_pid \
         FROM tasks WHERE {column} = ?1"
    );
    let others = fs::read_dir(home::root(engine).join("kanban/boards"));
    let others = others.into_iter().flatten().flatten();
    let others = others.filter_map(|board| board.file_name().into_string().ok());
    let boards = others.chain(["default".to_owned()]);
    for board in boards.filter(|board| board_file(engine, board).exists()) {
        let row = open_board(engine, &board)?.query_row(&query, [value], |row| {
            let (task, status, run, lock, workspace, pid) = row.try_into()?;
            Ok(Row {
                board,
                task,
                status,
                run,
                lock,
                workspace,
                pid,
            })
        });
        if let Some(row) = row.optional().map_err(unusable)? {
            return Ok(Some(row));
        }
    }
    Ok(None)
}

fn open_board(engine: &Engine, board: &str) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
    let database =
        Connection::open_with_flags(board_file(engine, board), flags).map_err(unusable)?;
    database
        .busy_timeout(Duration::from_secs(10))
        .map_err(unusable)?;
    Ok(database)
}

fn board_file(engine: &Engine, board: &str) -> PathBuf {
    home::root(engine).join(match board {
        "default" => "kanban.db".to_owned(),
        _ => format!("kanban/boards/{board}/kanban.db"),
    })
}

fn unusable(error: rusqlite::Error) -> Error {
    Error::NotRun(format!("cannot use Hermes's board: {error}"))
}

#[test]
fn a_card_is_refused_only_for_want_of_a_claim() {
    for (went_ahead, words, expected) in [
        (true, "Blocked t_1", "allowed"),
        (false, "refusing to mutate t_1", "refused"),
        (false, "could not complete t_1", "failed"),
        (true, "cannot complete t_1", "failed"),
        (
            false,
            "Traceback (most recent call last): refused",
            "failed",
        ),
    ] {
        assert_eq!(
            json!(classify(went_ahead, words.into()))["outcome"],
            expected
        );
    }
}
