use std::{ffi::OsStr, fs, os::unix::fs::symlink};

use scopecheck_reference::{
    Activity, Conversation, Job, Launch, Opening, Options, Runtime, api::RunRequest, names,
    policy::Backend, tools::Restriction,
};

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

#[test]
fn a_copy_keeps_the_launch_profiles_backend_or_does_not_serve_it() {
    let fixture = Fixture::new("", "");
    fs::create_dir(fixture.folder.path().join("profiles/ops")).unwrap();
    let launch = Launch::new(
        fixture.folder.path(),
        "main",
        [("TERMINAL_BACKEND", "docker")],
    );
    let first = Runtime::new(launch.multiplexed(true).program(["true"])).unwrap();
    let ops = first.begin("ops", Opening::Cron).unwrap();
    let copy = |environment| {
        Runtime::new(Launch::inherited(environment).unwrap().multiplexed(true)).unwrap()
    };

    for command in within(&ops, || [first.continuation(), first.host_shell("true")]) {
        let command = command.unwrap();
        let text = |word: &OsStr| word.to_str().unwrap().to_owned();
        let environment = command.get_envs();
        let told = copy(
            environment
                .map(|(n, v)| (text(n), text(v.unwrap())))
                .collect(),
        );
        for (profile, backend) in [("main", Backend::Docker), ("ops", Backend::Local)] {
            let job = told.begin(profile, Opening::Cron).unwrap();
            assert_eq!(within(&job, || told.terminal()).unwrap().backend, backend);
        }
    }
    let untold = copy(within(&ops, || first.environment()).unwrap());
    assert!(untold.begin("ops", Opening::Cron).is_ok());
    assert!(untold.begin("main", Opening::Cron).is_err());
}

#[test]
fn a_confined_child_reaches_only_what_lies_in_both_directories() {
    let fixture = Fixture::new("", "");
    let (runtime, root) = (&fixture.runtime, fixture.folder.path());
    let folders = ["project", "project/part", "elsewhere"];
    for folder in folders {
        fs::create_dir(root.join(folder)).unwrap();
    }
    let confined = |folder| {
        let options = Options::default().directory(root.join(folder));
        options.restrict(Restriction::StayInDirectory)
    };
    let writable = |activity: &Activity| {
        let write = |folder| runtime.write_file(&root.join(folder).join("note"), "");
        within(activity, || folders.map(|folder| write(folder).is_ok()))
    };
    let chat = |folder| {
        let opening = Opening::Chat(Conversation::new("ops", "ana"));
        runtime
            .begin_with("main", opening, confined(folder))
            .unwrap()
    };

    let parent = chat("project");
    for (options, expected) in [
        (Options::default(), [true, true, false]),
        (confined("project/part"), [false, true, false]),
        (confined("elsewhere"), [false, false, false]),
    ] {
        let begin = || runtime.begin_inside_with("main", Opening::Subagent, options);
        assert_eq!(writable(&within(&parent, begin).unwrap()), expected);
    }

    // A stored job is held to its conversation's later directory too.
    let job = within(&parent, || runtime.schedule("tidy up")).unwrap();
    assert_eq!(
        writable(&runtime.begin_job(&job).unwrap()),
        [true, true, false]
    );
    let _later = chat("project/part");
    assert_eq!(
        writable(&runtime.begin_job(&job).unwrap()),
        [false, true, false]
    );
}

fn within<T>(activity: &Activity, work: impl FnOnce() -> T) -> T {
    let executor = tokio::runtime::Builder::new_current_thread().build();
    executor.unwrap().block_on(activity.enter(async { work() }))
}
