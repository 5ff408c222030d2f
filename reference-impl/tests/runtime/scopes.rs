use std::{fs, os::unix::fs::symlink};

use scopecheck_reference::{Job, Launch, Opening, Runtime, api::RunRequest, names};

use crate::Fixture;

#[tokio::test]
async fn debug_output_shows_no_secret() {
    let fixture = Fixture::new(
        "TOKEN=file-Hunter2\nHunter2base64=\n",
        "terminal: {env: {DB: config-Hunter2}}",
    );
    let body = r#"{"input": "input-Hunter2", "api_key": "key-Hunter2",
                   "runtime_env": {"PAPERCLIP_API_KEY": "grant-Hunter2"}}"#;
    let run = fixture.run(body);
    let mut reply = run.outlet().reply();
    reply.push("late-Hunter2");
    run.outlet().error("late-Hunter2");
    run.outlet().add_secret("late-Hunter2");
    let job = Job::foreground(": command-Hunter2");
    let process = run
        .enter(async { fixture.runtime.start(job.clone()) })
        .await;

    let request = RunRequest::parse(body.as_bytes());
    let terminal = fixture.runtime.terminal();
    let shown = format!(
        "{:?}",
        (
            &fixture.runtime,
            &run,
            reply,
            job,
            process,
            request,
            terminal
        )
    );
    assert!(shown.contains(names::CREDENTIAL), "{shown}");
    assert!(!shown.contains("Hunter2"), "{shown}");
}

#[tokio::test]
async fn an_activity_has_no_authority_in_another_runtime() {
    let (ours, theirs) = (Fixture::new("", ""), Fixture::new("", ""));
    let user = |fixture: &Fixture| fixture.runtime.session(names::USER);
    let chat = ours.chat("ana");
    let seen = chat.enter(async { (user(&ours), user(&theirs)) }).await;
    assert_eq!(seen, (Some("ana".to_owned()), None));
}

#[test]
fn only_profiles_that_are_served_can_begin() {
    let fixture = Fixture::new("", "");
    fs::create_dir(fixture.folder.path().join("profiles/ops")).unwrap();
    let launch = Launch::new(fixture.folder.path(), "main", [("LANG", "C")]);
    let multiplexer = Runtime::new(launch.multiplexed(true)).unwrap();

    assert!(multiplexer.begin("ops", Opening::Cron).is_ok());
    assert!(fixture.runtime.begin("ops", Opening::Cron).is_err());
    for name in ["absent", "..", "../profiles/ops", ""] {
        assert!(multiplexer.begin(name, Opening::Cron).is_err(), "{name}");
    }
}

#[test]
fn a_dangling_link_is_a_damaged_file_and_not_a_missing_one() {
    let fixture = Fixture::new("", "");
    let config = fixture.runtime.launch().config_file("main");
    fs::remove_file(&config).unwrap();
    assert!(fixture.runtime.terminal().is_ok());
    symlink("unmounted/config.yaml", &config).unwrap();
    assert!(fixture.runtime.terminal().unwrap_err().is_refusal());
}
