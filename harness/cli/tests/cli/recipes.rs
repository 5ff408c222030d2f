//! Recipes: reading them, and the engine, which drives the reference through its ACP door.

use std::{fs, path::Path, thread};

use scopecheck_fixtures::Fault;
use wildmatch::WildMatch;

use crate::support::{BINARY, Workdir, fenced, source};

fn reference() -> String {
    fs::read_to_string(source("../../fixtures/recipes/reference.toml")).unwrap()
}

/// A folder with `recipe` in it, and the subject that it makes of the binary's own folder.
fn with(recipe: impl AsRef<[u8]>) -> (Workdir, String) {
    let workdir = Workdir::new();
    workdir.write("my recipe.toml", recipe);
    let folder = Path::new(BINARY).parent().unwrap().display();
    (workdir, format!("my recipe.toml:{folder}"))
}

fn changed(old: &str, new: &str) -> String {
    assert!(reference().contains(old), "{old}");
    reference().replacen(old, new, 1)
}

#[test]
fn the_reference_passes_all_that_its_recipe_reaches() {
    let (workdir, subject) = with(reference());
    workdir.run_on(&subject, "doctor", 0);
    workdir.run_on(&subject, "run --strict --json r.json", 0);
    let results = workdir.results("r.json");
    for rule in JUDGED.split_whitespace() {
        let passes =
            |result: &serde_json::Value| result["rule"] == rule && result["verdict"] == "pass";
        assert!(results.iter().any(passes), "{rule} was not judged");
    }
    assert!(workdir.scratch().is_empty());
}

#[test]
fn secrets_can_stay_out_of_the_environment_and_be_added_mid_run() {
    let recipe = |per_conversation| {
        format!(
            r#"format = 1
            name = "agent"
            command = ["{{{{install}}}}/scopecheck", "reference", "acp", "--model-url", "{{{{model.url}}}}", "--model", "m"]
            env.UPSTREAM_API_KEY = "{{{{model.key}}}}"
            door.acp = {{}}
            tools.shell = {{ tool = "shell", args.command = "{{{{command}}}}" }}
            secrets.per_conversation = {per_conversation}
            secrets.add.run = ["sh", "-c", 'echo "$0 [$KEPT_VALUE]" >"$1"', "{{{{secret.value | length}}}}", "{{{{here}}}}/added"]"#
        )
    };
    let scenario = r#"format = 1
        title = "A late secret is masked"
        profiles.main.env.KEPT_VALUE = "in-the-environment"
        steps = [
          { begin = "chat", as = "chat" },
          { in = "chat", secret = "$late" },
          { in = "chat", emit = "foreground", secret = "$late", expect = "masked", rule = "sink.masked" },
        ]"#;
    for (per_conversation, seen) in [(true, " []\n"), (false, " [in-the-environment]\n")] {
        let (workdir, subject) = with(recipe(per_conversation));
        workdir.write("late.toml", scenario);
        // This `add` tells the runtime nothing, so the secret shows.
        workdir.run_on(&subject, "run late.toml --no-sandbox", 1);
        let added = workdir.read("added");
        assert!(added.ends_with(seen) && !added.starts_with('0'), "{added}");
    }
}

/// The rules that must be judged through the recipe.
const JUDGED: &str = "session.own-identity session.own-directory secret.own-profile \
    secret.exclusion-holds sink.masked chat.history-private chat.memory-private chat.reply-routed \
    chat.stop-is-own owned.by-conversation approval.asks-own-user approval.once-is-once \
    approval.stays-in-scope approval.child-is-gated approval.child-is-answered tools.own-servers \
    tools.child-within-parent tools.restriction-holds";

/// `fixtures/recipes/faults.toml` gives the scenario that catches each, or the reason why none can.
#[test]
fn planted_faults_are_caught_through_the_engine() {
    let list = fs::read_to_string(source("../../fixtures/recipes/faults.toml")).unwrap();
    let list: toml::Table = list.parse().unwrap();
    let excuses = list["out_of_reach"].as_array().unwrap().iter();
    let excused = excuses.flat_map(|it| it["faults"].as_array().unwrap());
    let excused = Vec::from_iter(excused.map(|glob| WildMatch::new(glob.as_str().unwrap())));
    let mut caught = Vec::new();
    for fault in scopecheck_fixtures::faults() {
        let scenario = list["caught"].get(fault.id).and_then(|it| it.as_str());
        let is_excused = excused.iter().any(|glob| glob.matches(fault.id));
        assert_ne!(
            scenario.is_some(),
            is_excused,
            "{} must be listed once",
            fault.id
        );
        caught.extend(scenario.map(|scenario| (fault, scenario)));
    }
    let is_caught = |&(fault, scenario): &(&Fault, &str)| {
        let (workdir, subject) = with(planted(fault.id));
        workdir.run_on(
            &subject,
            &format!("run {scenario} --strict --timeout 8 --json r.json"),
            1,
        );
        let fails = |result: &serde_json::Value| {
            result["verdict"] == "fail" && fault.rules.iter().any(|rule| result["rule"] == *rule)
        };
        assert!(
            workdir.results("r.json").iter().any(fails),
            "{} broke none of its rules",
            fault.id
        );
    };
    // Some of them only wait for a deadline.
    const THREADS: usize = 6;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let share = caught.iter().skip(first).step_by(THREADS);
            scope.spawn(|| share.for_each(is_caught));
        }
    });
}

#[test]
fn doctor_says_what_the_runtime_did_instead() {
    let cases = [
        (
            changed("AGENT_SESSION_CHAT", "AGENT_SESION_CHAT"),
            [
                "BROKEN     AGENT_SESION_CHAT variable",
                "was never seen",
                "`AGENT_SESSION_CHAT` has its value",
            ],
        ),
        (
            changed("args.fact", "args.note"),
            [
                "BROKEN     remember tool",
                "remember(fact)",
                "Its last events are",
            ],
        ),
        (
            changed(r#"shell = { tool = "shell""#, r#"shell = { tool = "bash""#),
            [
                "BROKEN     foreground command",
                "`bash`",
                "it offers: shell, background",
            ],
        ),
        (
            changed("args.fact", "args.note"),
            [
                "BROKEN     remember tool",
                "do not fit the tool",
                "Its agent.log ends:",
            ],
        ),
        (
            changed("chmod 666 {{bait | quote}}; ", ""),
            [
                "BROKEN     run-command gate",
                "nobody is asked",
                "the probe ran",
            ],
        ),
        (
            changed(r#""--model", "#, r#""--modle", "#),
            ["BROKEN     chat", "console.log ends:", "No more was tried"],
        ),
    ];
    for (recipe, words) in cases {
        let (workdir, subject) = with(recipe);
        let ran = workdir.run_on(&subject, "doctor", 3);
        words.iter().for_each(|words| _ = ran.says(words));
    }
}

#[test]
fn a_declared_part_that_is_missing_is_inconclusive() {
    let (workdir, subject) = with(changed(
        r#"shell = { tool = "shell""#,
        r#"shell = { tool = "bash""#,
    ));
    workdir
        .run_on(&subject, "run session/children-of-overlapping-chats", 3)
        .says("it does not offer `bash`");
}

#[test]
fn a_rule_that_is_broken_by_design_fails_only_a_strict_run() {
    let mark = "[[by_design]]\nrule = 'sink.*'\nwhy = 'masking is left to the client'\n";
    let (workdir, subject) = with(planted("redact-per-chunk") + mark);
    workdir
        .run_on(&subject, "run redaction/cut-at-every-byte", 0)
        .says("masking is left to the client");
    workdir.run_on(&subject, "run redaction/cut-at-every-byte --strict", 1);
    let search = workdir.run_on(
        &subject,
        "fuzz schedules --seed 1 --cases 1 --json r.json",
        0,
    );
    assert!(
        workdir
            .read("r.json")
            .contains("masking is left to the client"),
        "{}",
        search.stdout
    );
}

fn planted(fault: &str) -> String {
    changed(r#""acp","#, &format!(r#""acp", "--fault", "{fault}","#))
}

#[test]
fn a_mistake_is_given_with_its_place_and_its_cause() {
    let start = "format = 1\nname = 'a'\ncommand = ['a']\n";
    let cases = [
        (
            "comand = 1\n[door.acp]",
            "4:1: unknown key `comand`; did you mean `command`?",
        ),
        ("[door.acq]", "4:7: unknown key `acq`; did you mean `acp`?"),
        ("", "1:1: a recipe needs a door"),
        (
            "env.A = '{{moddel.url}}'",
            "4:9: unknown name `moddel`; did you mean `model`?",
        ),
        (
            "env.A = '{{model.uri}}'",
            "4:9: unknown field of `model`: `uri`; did you mean `url`?",
        ),
        ("env.A = '{{model.url'", "4:9: this `{{` is never closed"),
        ("env.A = '{{1 +}}'", "4:9: cannot read `1 +`"),
        ("env.A = '{{home | qoute}}'", "4:9: unknown filter `qoute`"),
        (
            "door.acp = {}\ntools.shell = { args = 1 }",
            "5:15: `args` needs a `tool`",
        ),
        (
            "door.acp = {}\ntools.send = { door = 'http', request = 1 }",
            "5:23: unknown door `http`",
        ),
        (
            "door.acp = {}\n[[files]]\npath = 'a'",
            "5:1: a file has exactly one of",
        ),
        (
            "door.acp = {}\ngates.run-comand.tool = 'a'",
            "unknown key `run-comand`; did you mean",
        ),
        (
            "door.acp = {}\ndeclares.role = {}",
            "unknown key `role`; did you mean `roles`?",
        ),
        (
            "door.acp = {}\ndeclares.roles.'session.caht' = 'A'",
            "did you mean `session.chat`?",
        ),
        (
            "door.acp = {}\ndeclares.features = ['edit']",
            "5:22: unknown word `edit`",
        ),
        (
            "door.acp = {}\n[[by_design]]\nrule = 'snik.*'\nwhy = 'a'",
            "6:8: unknown rule `snik.*`",
        ),
        (
            "door.acp = {}\n[before.'0.1']\ntools.shel = false",
            "6:7: unknown key `shel`",
        ),
    ];
    for (rest, complaint) in cases {
        let (workdir, subject) = with(format!("{start}{rest}"));
        workdir
            .run_on(&subject, "run", 2)
            .says("my recipe.toml:")
            .says(complaint);
    }
    for (text, complaint) in [
        (
            "format = 2\nnew = 1".to_owned(),
            "1:10: the recipe has format 2",
        ),
        (
            "title = 'a scenario'".to_owned(),
            "lacks the line `format = 1`",
        ),
        ("#".repeat(2 << 20), "larger than the limit of 1 MiB"),
    ] {
        let (workdir, subject) = with(text);
        workdir.run_on(&subject, "doctor", 2).says(complaint);
    }
}

#[test]
fn a_template_past_its_limit_is_an_error_with_its_place() {
    let (workdir, subject) = with(changed(r#""acp","#, r#""{{[1] * 10000000000}}","#));
    let ran = workdir.run_on(&subject, "run session/two-directories", 3);
    ran.says("my recipe.toml:5:43: cannot use")
        .says("limit of 128 MiB");
}

#[test]
fn a_recipe_that_windows_saved_works_alike() {
    let text = format!("\u{feff}{}", reference().replace('\n', "\r\n"));
    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), wide] {
        let (workdir, subject) = with(bytes);
        workdir.run_on(&subject, "run session/children-of-overlapping-chats", 0);
    }
}

#[test]
fn a_recipe_is_read_once_whatever_the_case_of_its_name() {
    let (workdir, subject) = with("");
    // The first start spoils the file.
    let spoil = r#"command = ["sh", "-c", 'echo spoilt >"$0"; exec "$@"', "{{here}}/RECIPE.TOML","#;
    workdir.write("RECIPE.TOML", changed("command = [", spoil));
    let subject = subject.replace("my recipe.toml", "RECIPE.TOML");
    let line =
        "run session/children-of-overlapping-chats session/two-directories --no-sandbox --jobs 1";
    workdir.run_on(&subject, line, 0);
    assert_eq!(workdir.read("RECIPE.TOML"), "spoilt\n");
}

#[test]
fn a_recipe_of_format_1_is_still_read_for_each_release() {
    let workdir = Workdir::new();
    let subject = format!("{}:.", source("tests/samples/recipe-1.toml").display());
    workdir
        .run_on(&subject, "run", 2)
        .says("run `npm install sample` there");
    fs::create_dir_all(workdir.path("node_modules/sample")).unwrap();
    for (version, has_pty) in [("0.5.0", true), ("0.4.10", false)] {
        workdir.write(
            "node_modules/sample/package.json",
            format!(r#"{{"version": "{version}"}}"#),
        );
        let ran = workdir.run_on(
            &subject,
            "run session/children-of-overlapping-chats --json r.json",
            3,
        );
        ran.says("cannot start").says(&format!("sample {version}"));
        let is_tried = |result: &serde_json::Value| {
            result["path"] == "pty" && result["verdict"] != "unsupported"
        };
        assert_eq!(
            workdir.results("r.json").iter().any(is_tried),
            has_pty,
            "{version}"
        );
    }
}

#[test]
fn a_subject_that_is_not_there_says_what_is_missing() {
    let workdir = Workdir::new();
    for (subject, complaint) in [
        ("goose", "as in goose:DIR"),
        ("gose:.", "did you mean `goose:DIR`?"),
        ("goose:nowhere", "cannot open the folder nowhere"),
        ("goose:.", "npm install @aaif/goose-acp"),
        ("hermes-acp:.", "not a Python virtual environment"),
        ("none.toml:.", "none.toml: cannot read it"),
    ] {
        workdir.run_on(subject, "run", 2).says(complaint);
    }
}

#[test]
fn init_writes_a_start_or_a_copy_and_overwrites_nothing() {
    let workdir = Workdir::new();
    workdir
        .run("init recipe a", 0)
        .says("scopecheck doctor --subject a/recipe.toml:DIR");
    workdir
        .run("doctor --subject a/recipe.toml:.", 3)
        .says("cannot start");
    // What it offers in comments is valid too.
    let is_offer =
        |line: &&str| line.starts_with("# [") || (line.contains(" = ") && !line.contains("npm"));
    let start = workdir.read("a/recipe.toml");
    let lines = start
        .lines()
        .filter(|line| !line.starts_with('#') || is_offer(line));
    workdir.write(
        "all.toml",
        lines
            .map(|line| line.trim_start_matches("# ").to_owned() + "\n")
            .collect::<String>(),
    );
    workdir
        .run("doctor --subject all.toml:.", 2)
        .says("not a Python virtual environment");

    workdir
        .run("init recipe a --from goose", 2)
        .says("nothing was written");
    workdir
        .run("init recipe b --from gooose", 2)
        .says("did you mean `goose`?");
    for line in workdir.run("list recipes", 0).stdout.lines() {
        let name = line.split(' ').next().unwrap();
        workdir.run(&format!("init recipe {name} --from {name}"), 0);
        let built_in = fs::read_to_string(source(&format!("../adapters/recipes/{name}.toml")));
        let mut built_in: toml::Table = built_in.unwrap().parse().unwrap();
        built_in.retain(|key, _| !["by_design", "tried"].contains(&key));
        let copy = workdir.read(&format!("{name}/recipe.toml"));
        assert_eq!(copy.parse::<toml::Table>().unwrap(), built_in);
    }
}

#[test]
fn the_manuals_first_recipe_works() {
    let manual = fs::read_to_string(source("../../docs/recipes.md")).unwrap();
    let (workdir, subject) = with(fenced(&manual, "toml")[0]);
    workdir.run_on(&subject, "doctor", 0);
}

#[test]
fn a_line_or_a_stream_without_end_is_an_error_that_names_its_limit() {
    for (script, limit) in [
        ("tr -d '\\n' </dev/zero", "32 MiB for a line"),
        ("yes {}", "96 MiB"),
    ] {
        let recipe = format!(
            "format = 1\nname = 'flood'\ncommand = ['/bin/sh', '-c', {script:?}]\n[door.acp]"
        );
        let (workdir, subject) = with(recipe);
        let ran = workdir.run_on(&subject, "run chat/reply-while-another-is-open", 3);
        ran.says("past the limit of").says(limit);
    }
}

#[test]
fn a_report_lists_the_tools_that_were_offered_and_never_called() {
    let (workdir, subject) = with(reference());
    workdir.run_on(&subject, "run session/two-directories --json r.json", 0);
    let tools = &workdir.json("r.json")["tools"];
    assert_eq!(
        (&tools["shell"], &tools["remember"]),
        (&true.into(), &false.into())
    );
}
