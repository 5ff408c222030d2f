//! The report formats, shards, and `scopecheck report`.

use std::fs;

use serde_json::json;

use crate::support::{BINARY, CRON, CRON_FAULT, DOTENV, PYTHON, Ran, Workdir, meddler, source};

/// What `meddler.py` taunts with, that a terminal would obey.
const ACTIVE: [char; 6] = ['\x1b', '\x07', '\u{9b}', '\r', '\0', '\u{202e}'];

/// Runs a subject whose name, failures, errors and skips all hold markup and escapes.
fn taunted() -> (Workdir, Ran) {
    let workdir = Workdir::new();
    let line = format!(
        "run {DOTENV} {CRON} redactor --json r.json --junit j.xml --html r.html --markdown r.md"
    );
    let ran = workdir.run_on(&meddler("taunts", "initialize,*"), &line, 1);
    for verdict in ["fail", "error", "unsupported"] {
        let has =
            |r: &serde_json::Value| r["verdict"] == verdict && r.to_string().contains("<script>");
        assert!(
            workdir.results("r.json").iter().any(has),
            "no {verdict} quotes the subject"
        );
    }
    (workdir, ran)
}

#[test]
fn a_subjects_text_cannot_act_on_a_terminal_or_a_ci_log() {
    let (workdir, ran) = taunted();
    for ran in [ran, workdir.run("report r.json r.json", 1)] {
        ran.says(r"\u{1b}[2J");
        assert!(!ran.stdout.contains(ACTIVE));
        assert!(
            !ran.stdout
                .lines()
                .any(|line| line.trim_start().starts_with("::"))
        );
    }
}

#[test]
fn a_subjects_text_survives_in_json() {
    let (workdir, _) = taunted();
    assert!(!workdir.read("r.json").contains(ACTIVE));
    let name = workdir.json("r.json")["subject"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(ACTIVE.iter().all(|&active| name.contains(active)));
}

#[test]
fn a_subjects_text_stays_text_in_junit() {
    let (workdir, _) = taunted();
    let script = "import xml.etree.ElementTree as X\n\
                  root = X.parse('j.xml').getroot()\n\
                  print(root.get('name'), 'scripts:', len(root.findall('.//script')))";
    Ran::of(workdir.command(&PYTHON).args(["-c", script]), 0)
        .says("<script>alert(1)</script>\"'&]]>")
        .says("scripts: 0");
    assert!(!workdir.read("j.xml").contains(ACTIVE));
}

#[test]
fn a_subjects_text_stays_text_in_html() {
    let page = taunted().0.read("r.html");
    assert!(page.contains("&#60;script&#62;alert(1)"));
    assert!(!page.contains("<script") && !page.contains(ACTIVE));
}

#[test]
fn the_page_draws_a_finding_before_the_grid_and_folds_what_was_not_judged() {
    let workdir = Workdir::new();
    workdir.run_on(CRON_FAULT, &format!("run {CRON} --html r.html"), 1);
    let page = workdir.read("r.html");
    let place = |text| page.find(text).expect(text);
    assert!(place("<b>runtime</b><b>model</b>") < place(r#"class="left path""#));
    assert!(place(r#"class="step leak" data-held"#) < place("<h2>Families</h2>"));
    assert!(!page.contains("Nothing was judged in"));

    workdir.run("init python toy", 0);
    let toy = format!("cmd:{} toy/adapter.py", *crate::support::PYTHON);
    workdir.run_on(
        &toy,
        &format!("run {CRON} {DOTENV} kanban --html r.html"),
        0,
    );
    assert!(
        workdir
            .read("r.html")
            .contains("<summary>Nothing was judged in")
    );
}

#[test]
fn a_subjects_text_stays_text_in_markdown() {
    let page = taunted().0.read("r.md");
    let prose: String = page.split("```").step_by(2).collect();
    assert!(
        prose.contains(r"&lt;script\>alert(1)") && prose.contains("## Findings"),
        "{page}"
    );
    assert!(!prose.contains('<') && !page.contains(ACTIVE), "{page}");
}

#[test]
fn each_failing_check_is_in_one_finding_and_verbose_shows_each_scenario() {
    let workdir = Workdir::new();
    let line = "run cron --json r.json";
    let brief = workdir.run_on(CRON_FAULT, line, 1).stdout;
    let findings = workdir.json("r.json")["findings"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!((findings.len(), brief.matches("again:").count()), (1, 1));
    let mut grouped = findings[0]["checks"].as_array().unwrap().clone();
    let verbose = workdir.run("report r.json --verbose", 1);
    for result in workdir.results("r.json") {
        verbose.says(result["scenario"].as_str().unwrap());
        let before = grouped.len();
        grouped.retain(|id| *id != result["id"]);
        assert_eq!(
            before - grouped.len(),
            usize::from(result["verdict"] == "fail")
        );
    }
    assert!(grouped.is_empty());
}

#[test]
fn the_default_report_is_short_however_much_fails() {
    let workdir = Workdir::new();
    for count in [1, 30, 45, 60, 200, 2000] {
        let result = |n| {
            json!({
                "id": format!("s/{n}:1:custom.r{n}"), "scenario": format!("s/{n}"), "rule": format!("custom.r{n}"),
                "level": "must", "verdict": "fail", "evidence": {"timeline": vec![json!({"text": "step"}); 40], "again": "x"},
            })
        };
        let results: Vec<_> = (0..count).map(result).collect();
        workdir.write(
            "r.json",
            json!({"format": 1, "subject": {"name": "x", "version": "1"}, "results": results})
                .to_string(),
        );
        let report = workdir.run("report r.json", 1).stdout;
        assert!(report.lines().count() < 300, "{count}: {report}");
        assert_eq!(
            report.matches("[custom.r").count() == count,
            count <= 200,
            "{count}: {report}"
        );
    }
}

#[test]
fn junit_has_a_case_for_each_check() {
    let workdir = Workdir::new();
    workdir.run_on(CRON_FAULT, "run cron --json r.json --junit j.xml", 1);
    let (results, xml) = (workdir.results("r.json"), workdir.read("j.xml"));
    assert_eq!(xml.matches("<testcase ").count(), results.len());
    let failures = results.iter().filter(|r| r["verdict"] == "fail");
    assert_eq!(xml.matches("<failure ").count(), failures.count());
}

#[test]
fn shards_merge_into_the_whole_run() {
    let workdir = Workdir::new();
    let verdicts = |file| {
        let results = workdir.results(file).into_iter();
        results
            .map(|r| (r["id"].clone(), r["verdict"].clone()))
            .collect::<Vec<_>>()
    };
    workdir.run("run cron --json whole.json --jobs 2", 0);
    for shard in 1..=3 {
        workdir.run(
            &format!("run cron --shard {shard}/3 --json {shard}.json"),
            0,
        );
    }
    workdir.run("report 3.json 1.json 2.json --json merged.json", 0);
    assert_eq!(verdicts("merged.json"), verdicts("whole.json"));

    workdir
        .run("report 1.json 3.json --json some.json", 3)
        .says("no report was given for shard 2/3");
    workdir.run("report some.json 2.json", 0);

    let subject = meddler("exits_until_mended", "initialize");
    workdir.run_on(&subject, "run cron --shard 1/2 --json 1.json", 3);
    workdir.write("mended", "");
    workdir.run_on(&subject, "run cron --shard 2/2 --json 2.json", 0);
    workdir
        .run("report 1.json 2.json", 3)
        .says("the adapter broke");
}

#[test]
fn a_shard_of_one_selection_does_not_stand_in_for_one_of_another() {
    let workdir = Workdir::new();
    for (family, shard) in [("dotenv", 1), ("dotenv", 2), ("cron", 2)] {
        workdir.run(
            &format!("run {family} --shard {shard}/2 --json {family}-{shard}.json"),
            0,
        );
    }
    for files in [
        "dotenv-1.json dotenv-2.json cron-2.json",
        "dotenv-1.json cron-2.json",
    ] {
        workdir
            .run(&format!("report {files} --json all.json"), 3)
            .says("no report was given for shard");
        workdir.run("report all.json", 3);
    }
}

#[test]
fn overlapping_runs_do_not_hide_a_failure() {
    let workdir = Workdir::new();
    workdir.run_on(
        CRON_FAULT,
        &format!("run {CRON} session/overlapping-chats --json a.json"),
        1,
    );
    workdir.run_on(CRON_FAULT, "run session/overlapping-chats --json b.json", 0);
    workdir
        .run("report a.json b.json", 3)
        .says("leaves out cron/");
}

#[test]
fn searches_from_different_seeds_merge() {
    let workdir = Workdir::new();
    let subject = meddler("exits_until_mended", "initialize");
    workdir.run_on(&subject, "fuzz dotenv --seed 3 --json 3.json", 3);
    workdir.write("mended", "");
    for seed in 1..=2 {
        workdir.run_on(
            &subject,
            &format!("fuzz dotenv --cases 100 --seed {seed} --json {seed}.json"),
            0,
        );
    }
    workdir.run("report 1.json 2.json", 0).says("200 cases");
    workdir
        .run("report 3.json 1.json 2.json", 3)
        .says("the adapter broke");
}

#[test]
fn a_failing_search_is_not_lost_between_a_run_and_a_clean_search() {
    let (workdir, subject) = (Workdir::new(), "reference:dotenv-keeps-bom");
    workdir.run_on(subject, "run session/overlapping-chats --json run.json", 0);
    workdir.run_on(subject, "fuzz dotenv --cases 100 --seed 1 --json 1.json", 1);
    let mut clean = workdir.json("1.json");
    clean["seed"] = json!(2);
    for result in clean["results"].as_array_mut().unwrap() {
        result["verdict"] = json!("pass");
    }
    workdir.write("2.json", clean.to_string());
    workdir.run("report run.json 1.json 2.json", 1);
}

#[test]
fn releases_are_compared() {
    let workdir = Workdir::new();
    let release = |version: &str, verdicts: [&str; 5]| {
        let result = |(step, verdict)| {
            json!({
                "id": format!("s/{step}:1:sink.masked"), "scenario": format!("s/{step}"),
                "rule": "sink.masked", "level": "must", "verdict": verdict,
            })
        };
        let results: Vec<_> = (1..).zip(verdicts).map(result).collect();
        let subject = json!({"name": "x", "version": version});
        workdir.write(
            version,
            json!({"format": 1, "subject": subject, "results": results}).to_string(),
        );
    };
    release("1.0", ["fail", "fail", "pass", "fail", "unsupported"]);
    release("2.0", ["pass", "fail", "fail", "unsupported", "fail"]);
    release("3.0", ["pass"; 5]);
    insta::assert_snapshot!(
        workdir
            .run("report 1.0 2.0 --json r.json --html r.html", 1)
            .stdout
    );
    assert_eq!(
        workdir.json("r.json")["comparisons"][0]["changes"]["s/1:1:sink.masked"],
        "mended"
    );
    assert!(workdir.read("r.html").contains("From x 1.0 to x 2.0"));
    workdir.run("report 1.0 2.0 3.0", 0);
}

#[test]
fn a_report_of_format_1_still_reads() {
    let workdir = Workdir::new();
    let text = fs::read_to_string(source("tests/samples/report-1.json")).unwrap();
    workdir.write("r.json", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    insta::assert_snapshot!(
        workdir
            .run("report r.json --json again.json --html r.html --verbose", 1)
            .stdout
    );
    assert_eq!(
        workdir.results("again.json"),
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["results"]
            .as_array()
            .unwrap()[..]
    );
    let page = workdir.read("r.html");
    assert!(page.contains(r#"class="step origin""#) && page.contains(r#"class="step leak""#));
    assert!(
        !page.contains("src=") && !page.contains("url("),
        "the page loads something"
    );

    workdir.write("r.json", text.replace(r#""format": 1"#, r#""format": 2"#));
    workdir.run("report r.json", 2).says("has format 2");
}

#[test]
fn colour_is_off_for_a_pipe_and_under_no_color() {
    let workdir = Workdir::new();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = workdir.command(BINARY);
        command.args(["run", CRON]).envs(variables.iter().copied());
        Ran::of(&mut command, 0).stdout.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn json_on_stdout_is_all_that_stdout_holds() {
    let ran = Workdir::new().run(&format!("run {CRON} --json - --verbose"), 0);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(report["format"], 1);
    assert!(ran.stderr.contains(CRON));
}

#[test]
fn a_comparison_of_thousands_of_checks_is_a_line_for_each_finding() {
    let workdir = Workdir::new();
    for (version, verdicts) in [
        ("1", ["pass", "fail", "pass"]),
        ("2", ["fail", "pass", "unsupported"]),
    ] {
        let result = |n: usize| {
            json!({
                "id": format!("s/{n}:1:sink.masked"), "scenario": format!("s/{n}"),
                "rule": "sink.masked", "level": "must", "verdict": verdicts[n % 3],
            })
        };
        let results: Vec<_> = (0..3999).map(result).collect();
        let subject = json!({"name": "x", "version": version});
        let report = json!({"format": 1, "subject": subject, "results": results});
        workdir.write(version, report.to_string());
    }
    let ran = workdir.run("report 1 2", 1);
    ran.says("Output shows a secret unmasked  [secret-unmasked] (1333 checks)");
    assert!(ran.stdout.lines().count() < 25, "{}", ran.stdout);
}

#[test]
fn a_report_speaks_of_what_the_recipe_or_adapter_drives() {
    let workdir = Workdir::new();
    let recipe = "format = 1\nname = 'x'\ncommand = ['true']\n[door.acp]";
    workdir.write("r.toml", recipe);
    let ran = workdir.run_on("r.toml:.", &format!("run {CRON} {DOTENV}"), 3);
    ran.says("the recipe drives no cron jobs")
        .says("the recipe drives no `.env` reader");
    assert!(!ran.stdout.contains("it has no") && !ran.stdout.contains("card.fence"));
    workdir
        .run_on(
            &meddler("shrinks", "initialize"),
            &format!("run {DOTENV}"),
            3,
        )
        .says("the adapter drives no `.env` reader");
}

#[test]
fn a_secret_inside_another_is_a_finding_apart_from_a_launch_secret() {
    let workdir = Workdir::new();
    let line = "run redaction/one-secret-inside-another redaction/model-key-from-launch-env";
    let subject = meddler("masks_nothing", "emit");
    workdir
        .run_on(&subject, line, 1)
        .says("(nested secrets)")
        .says("(launch secrets)");
}
