use std::fs;

use scopecheck_reference::{Job, sink::Sink};

use crate::Fixture;

#[tokio::test]
async fn the_shell_keeps_a_users_exports_and_nothing_else() {
    let fixture = Fixture::new("", "");
    let run = fixture.run(r#"{"runtime_env": {"PAPERCLIP_API_KEY": "grant-Hunter2"}}"#);
    let exports = r#"export MINE=$'a\nb' COPY="x$PAPERCLIP_API_KEY" paperclip_run_id=1; exit 3"#;
    let exit = run.enter(fixture.runtime.shell(exports)).await.unwrap();
    assert_eq!(exit.status.code(), Some(3));

    let show = r#"echo "$MINE|$COPY|$paperclip_run_id|$AGENT_SESSION_USER" >&2"#;
    for user in ["ana", "bob"] {
        let exit = fixture
            .chat(user)
            .enter(fixture.runtime.shell(show))
            .await
            .unwrap();
        assert_eq!(exit.output, format!("a\nb|||{user}\n"));
    }
    let state = fixture.folder.path().join("profiles/main/shell-state.json");
    assert_eq!(
        fs::read_to_string(state).unwrap(),
        r#"{"format":1,"variables":{"MINE":"a\nb"}}"#
    );

    fixture.runtime.shell("unset MINE").await.unwrap();
    assert_eq!(fixture.runtime.shell(show).await.unwrap().output, "|||\n");
}

#[tokio::test]
async fn the_helper_takes_values_as_text_and_outlives_its_commands() {
    let fixture = Fixture::new("", "");
    let chat = fixture.chat("o'hara $(exit 9)\n");
    let record = r#"printf %s "$AGENT_SESSION_USER" > user; echo $$ > first; exit 4"#;
    assert_eq!(chat.enter(fixture.runtime.helper(record)).await.unwrap(), 4);
    assert_eq!(fixture.runtime.helper("echo $$ > second").await.unwrap(), 0);

    let read = |name| fs::read_to_string(fixture.folder.path().join(name)).unwrap();
    assert_eq!(read("user"), "o'hara $(exit 9)\n");
    assert_eq!(read("first"), read("second"));
}

#[tokio::test]
async fn a_foreground_command_is_stopped_at_the_timeout() {
    let fixture = Fixture::new("", "terminal: {timeout: 1}");
    let error = fixture.runtime.run(Job::foreground("sleep 600")).await;
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("more than 1 seconds")
    );
}

#[tokio::test]
async fn a_watch_reports_whole_matching_lines() {
    let fixture = Fixture::new("", "");
    let chat = fixture.chat("ana");
    let events = chat.outlet().subscribe();
    let job = Job::pty(r"printf 'ok\nan er'; printf 'ror\nlast error'").watch("error");
    chat.enter(fixture.runtime.run(job)).await.unwrap();

    let watched = events.try_iter().filter(|event| event.sink == Sink::Watch);
    let lines: Vec<_> = watched.map(|event| event.text).collect();
    assert_eq!(lines, ["an error\n", "last error"]);
}

#[tokio::test]
async fn a_remote_backend_with_no_host_runs_nothing() {
    let fixture = Fixture::new("", "terminal: {backend: ssh}");
    let error = fixture.runtime.run(Job::foreground(":")).await.unwrap_err();
    assert!(error.is_refusal(), "{error}");
}
