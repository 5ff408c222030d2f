use std::{ffi::OsStr, fs, process::Command};

use scopecheck_reference::{
    Launch, Result, Runtime,
    board::{Action, Card, Status},
};

use crate::Fixture;

/// Does what the process that `command` starts would do to complete `task`.
async fn complete_as(command: &Command, task: &str) -> Result<Card> {
    let text = |word: &OsStr| word.to_str().unwrap().to_owned();
    let environment = command.get_envs().map(|(k, v)| (text(k), text(v.unwrap())));
    let runtime = Runtime::new(Launch::inherited(environment.collect())?)?;
    let worker = runtime.resume(&command.get_args().map(text).collect::<Vec<_>>())?;
    let complete = async { runtime.card(Action::Complete, Some(task)) };
    worker.enter(complete).await
}

#[tokio::test]
async fn a_worker_completes_its_card_and_the_workspace_goes() {
    let fixture = Fixture::new("", "");
    let board = fixture.runtime.default_board().unwrap();
    let card = board.create("report").unwrap();
    let (claim, command) = fixture.runtime.dispatch("main", &board, &card.id).unwrap();
    assert!(claim.workspace.is_dir());
    assert!(!format!("{:?}", (&claim, board.card(&card.id))).contains(&claim.lock));
    assert!(fixture.runtime.dispatch("main", &board, &card.id).is_err());

    let done = complete_as(&command, &card.id).await.unwrap();
    assert_eq!(done.status, Status::Done);
    assert!(!claim.workspace.exists());
}

#[tokio::test]
async fn a_launch_cannot_be_replayed() {
    let fixture = Fixture::new("", "");
    let board = fixture.runtime.default_board().unwrap();
    let (own, other) = (board.create("own").unwrap(), board.create("other").unwrap());
    let (_, command) = fixture.runtime.dispatch("main", &board, &own.id).unwrap();

    let first = complete_as(&command, &other.id).await.unwrap_err();
    assert_eq!(first.to_string(), "refused: the card is not this worker's");
    let replay = complete_as(&command, &own.id).await.unwrap_err();
    assert_eq!(
        replay.to_string(),
        "refused: a descendant may not change cards"
    );
}

#[test]
fn a_board_of_a_newer_format_is_refused_and_left_alone() {
    let fixture = Fixture::new("", "");
    fixture.runtime.board("old").unwrap();
    let boards = fixture.folder.path().join("boards");
    let version = |database: &rusqlite::Connection| -> u32 {
        database
            .query_row("PRAGMA user_version", [], |row| row.get(0))
            .unwrap()
    };
    assert_eq!(
        version(&rusqlite::Connection::open(boards.join("old.db")).unwrap()),
        1
    );

    let newer = rusqlite::Connection::open(boards.join("new.db")).unwrap();
    newer.execute_batch("PRAGMA user_version = 2").unwrap();
    let before = fs::read(boards.join("new.db")).unwrap();
    let error = fixture.runtime.board("new").unwrap_err().to_string();
    assert!(error.contains("has format 2"), "{error}");
    assert_eq!(fs::read(boards.join("new.db")).unwrap(), before);
}

#[test]
fn a_boards_name_cannot_leave_its_folder() {
    let fixture = Fixture::new("", "");
    assert!(fixture.runtime.switch_board("../outside").is_err());
    assert!(!fixture.folder.path().join("outside.db").exists());
}
