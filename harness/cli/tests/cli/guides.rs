//! The commands of the README and of the guides work, and the manual's links lead somewhere.
//!
//! Each page is followed in a new folder. A `toml` block that starts with `# FILE` is saved as that
//! file. In a `sh` block, a line that runs scopecheck must exit with 0, or with N if it ends in
//! `# exits N`.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use walkdir::WalkDir;

use crate::support::{BINARY, CRON, CRON_FAULT, Ran, Workdir, source};

/// A line with one of these needs a runtime from a registry.
const ONLINE: [&str; 2] = ["scopecheck install", "$subject"];

/// Follows `page`, and gives the number of commands that it ran.
fn follow(page: &str, is_online: bool) -> usize {
    let text = fs::read_to_string(source("../..").join(page)).unwrap();
    let (mut script, mut ran) = ("set -u\n".to_owned(), 0);
    for block in text.replace("\\\n", "").split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        let named = body.strip_prefix("# ").and_then(|it| it.lines().next());
        if let ("toml", Some(file)) = (language, named.filter(|it| it.ends_with(".toml"))) {
            script += &format!("cat >{file} <<'END'\n{body}END\n");
        }
        for line in body.lines().filter(|_| language == "sh") {
            let program = line.split(' ').next().unwrap();
            if program.starts_with("ci/") || program.starts_with(".ci/") {
                let mode = fs::metadata(source("../..").join(program))
                    .expect(program)
                    .permissions();
                assert_ne!(mode.mode() & 0o111, 0, "{program} is not executable");
            }
            let is_ours = program == "scopecheck" || program == "subject=$(scopecheck";
            if is_ours && (is_online || !ONLINE.iter().any(|word| line.contains(word))) {
                let status = line.split_once("# exits ").map_or("0", |(_, it)| &it[..1]);
                let shown = shlex::try_quote(line).unwrap();
                script +=
                    &format!("{line}\n[ $? = {status} ] || {{ echo failed: {shown}; exit 1; }}\n");
                ran += 1;
            }
        }
    }
    let workdir = Workdir::new();
    let folder = Path::new(BINARY).parent().unwrap().display();
    let mut bash = workdir.command("bash");
    bash.env("PATH", format!("{folder}:{}", env::var("PATH").unwrap()));
    bash.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    Ran::of(bash.args(["-c", &script]), 0);
    ran
}

macro_rules! followed {
    ($($test:ident: $page:literal,)*) => {$(
        #[test]
        fn $test() {
            assert!(follow($page, false) > 0);
        }
    )*};
}

followed! {
    readme: "README.md",
    runtime: "docs/guides/runtime.md",
    ci: "docs/guides/ci.md",
    scenario: "docs/guides/scenario.md",
    fuzz: "docs/guides/fuzz.md",
}

#[test]
#[ignore = "it installs goose; .ci/run runs it"]
fn with_a_real_runtime() {
    for page in ["README.md", "docs/guides/runtime.md"] {
        follow(page, true);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = source("../..");
    let top = fs::read_dir(&root).unwrap().map(|it| it.unwrap().path());
    let docs = WalkDir::new(root.join("docs")).into_iter();
    let pages = top.chain(docs.map(|it| it.unwrap().into_path()));
    let mut broken = Vec::new();
    for page in pages.filter(|it| it.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|it| Some(it.split_once(')')?.0));
        for target in targets.filter(|it| !it.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(file)
            };
            let linked = fs::read_to_string(&file).unwrap_or_default();
            let is_it = |heading: &str| {
                let mut slug = heading.trim_start_matches('#').trim().to_lowercase();
                slug.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                heading.starts_with('#') && slug.replace(' ', "-") == anchor
            };
            if !file.exists() || !(anchor.is_empty() || linked.lines().any(is_it)) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_action_gates_on_a_baseline_and_writes_the_summary() {
    let workdir = Workdir::new();
    let action = |subject: &str, baseline: &str, status| {
        let mut step = workdir.command(source("../../ci/action").to_str().unwrap());
        step.envs([
            ("SCOPECHECK", BINARY),
            ("SUBJECT", subject),
            ("INSTALL", ""),
            ("BASELINE", baseline),
            ("ARGUMENTS", &format!("--strict\n{CRON}")),
            ("REPORTS", "my reports"),
            ("GITHUB_STEP_SUMMARY", "summary"),
        ]);
        Ran::of(&mut step, status)
    };
    action("", "", 2).says("either 'subject' or 'install'");
    action(CRON_FAULT, "", 1);
    assert!(
        workdir
            .read("summary")
            .contains("A chat is treated as a cron job")
    );
    workdir.run(
        "report 'my reports/results.json' --baseline b.toml --update-baseline",
        0,
    );
    action(CRON_FAULT, "b.toml", 0);
}
