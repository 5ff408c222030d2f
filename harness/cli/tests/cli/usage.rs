//! The small commands, and what bad usage is told.

use std::{fs::File, io, process::Stdio};

use crate::support::{BINARY, CRON, CRON_FAULT, Ran, Workdir, meddler};

#[test]
fn bad_usage_exits_2_with_its_cause_before_anything_runs() {
    let workdir = Workdir::new();
    workdir.write("file", "");
    workdir.write(
        "deep.json",
        format!(r#"{{"format": 1, "x": {}"#, "[".repeat(100_000)),
    );
    workdir.write("deep.toml", format!("known = {}", "[".repeat(100_000)));
    File::create(workdir.path("huge"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let cases = [
        (
            "run cron/feishu-reply",
            "did you mean `cron/feishu-reply-after-cron`?",
        ),
        ("run --subject refrence", "use reference, reference:FAULT"),
        (
            "run --subject reference:cron-flag",
            "did you mean `cron-flag-process-wide`?",
        ),
        ("run --subject cmd:", "needs a command"),
        ("run --subject \"cmd:a 'b\"", "unclosed quote"),
        ("run --subject cmd:no-such-program", "not on PATH"),
        ("run --subject cmd:./file", "not an executable file"),
        ("run --subject 'cmd:KEY=hush x'", "--pass-env KEY"),
        ("run --subject hermes:nowhere", "nowhere"),
        ("run --pass-env KEY=hush", "a name alone"),
        ("run --shard 0/2", "I from 1 to N"),
        ("run --shard 3/2", "I from 1 to N"),
        ("run --jobs 0", "from 1 to 256"),
        ("run --timeout nan", "above 0"),
        ("run --timeout 1e30", "above 0"),
        ("run --update-baseline", "--baseline"),
        ("run --json .", "it is a folder"),
        ("run --html file/r.html", "is not a folder"),
        ("run --json a --junit ./a", "named twice"),
        ("run --json file --baseline file", "named twice"),
        ("run --json - --junit -", "only one report"),
        ("run --baseline huge", "limit of 16 MiB"),
        ("run --baseline deep.toml", "deep.toml:1:"),
        ("fuzz redactor --out file", "is not a folder"),
        ("fuzz redactor --cases 0", "--cases"),
        ("report file", "not a report"),
        ("report deep.json", "not a report"),
        ("report huge", "limit of 64 MiB"),
        (
            "explain cron.stays-in-job",
            "did you mean `cron.stays-in-its-job`?",
        ),
    ];
    for (line, cause) in cases {
        let ran = workdir.run(line, 2);
        ran.says(cause);
        assert_eq!(ran.stdout, "", "{line}");
        assert!(!ran.stderr.contains("hush"), "{line}");
    }
}

#[test]
fn a_run_that_judges_nothing_exits_3() {
    let subject = meddler("shrinks", "initialize");
    for line in ["run dotenv/commands", "fuzz dotenv"] {
        Workdir::new()
            .run_on(&subject, line, 3)
            .says("nothing was judged");
    }
}

#[test]
fn lists_have_the_id_first() {
    let firsts = [
        ("scenarios", CRON),
        ("rules", "sink.masked"),
        ("faults", "redact-per-chunk"),
    ];
    for (what, id) in firsts {
        let listed = Workdir::new().run(&format!("list {what}"), 0).stdout;
        assert!(
            listed
                .lines()
                .any(|line| line.split(' ').next() == Some(id)),
            "{listed}"
        );
    }
}

#[test]
fn explain_names_the_scenarios_and_faults_of_a_rule() {
    let ran = Workdir::new().run("explain cron.stays-in-its-job", 0);
    ran.says("(must)").says(CRON).says("cron-flag-process-wide");
}

#[test]
fn completions_are_valid_bash() {
    let workdir = Workdir::new();
    workdir.write(
        "c.bash",
        &workdir
            .run("completions bash", 0)
            .says("--update-baseline")
            .stdout,
    );
    Ran::of(workdir.command("bash").args(["-n", "c.bash"]), 0);
}

#[test]
fn the_seed_that_a_search_prints_repeats_it() {
    let workdir = Workdir::new();
    let search = |more: &str| {
        let line = format!("fuzz redactor --cases 60 --json r.json {more}");
        let printed = workdir
            .run_on("reference:redactor-masks-per-write", &line, 1)
            .stdout;
        (printed, workdir.results("r.json"))
    };
    let (printed, results) = search("");
    let seed = printed
        .lines()
        .next()
        .unwrap()
        .strip_prefix("fuzz redactor ")
        .unwrap();
    assert_eq!(search(seed).1, results, "{seed}");
}

#[test]
fn a_closed_stdout_costs_neither_the_status_nor_the_files() {
    let workdir = Workdir::new();
    let run = format!("run {CRON} --subject {CRON_FAULT} --json r.json");
    for (line, status) in [
        ("list rules", 0),
        ("completions zsh", 0),
        ("schema report", 0),
        (&run, 1),
    ] {
        let closed = io::pipe().unwrap().1;
        let mut command = workdir.command(BINARY);
        command
            .args(line.split(' '))
            .stdout(closed)
            .stderr(Stdio::piped());
        assert_eq!(Ran::of(&mut command, status).stderr, "");
    }
    assert!(!workdir.results("r.json").is_empty());
}
