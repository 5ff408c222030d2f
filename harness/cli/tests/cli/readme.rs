//! The README's commands work.
//!
//! In each `sh` block, a line that runs scopecheck is run, in order and in one folder. It must exit
//! with 0, or with N if it ends in `# exits N`. A script in `ci/` must exist.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{Workdir, fenced, source};

/// The arguments that `line` gives scopecheck, if it runs it.
fn arguments(line: &str) -> Option<&str> {
    let through_cargo = || Some(line.strip_prefix("cargo run")?.split_once(" -- ")?.1);
    line.strip_prefix("scopecheck ").or_else(through_cargo)
}

#[test]
fn its_commands_work() {
    let readme = fs::read_to_string(source("../../README.md"))
        .unwrap()
        .replace("\\\n", "");
    let workdir = Workdir::new();
    let mut ran = 0;
    for line in fenced(&readme, "sh").into_iter().flat_map(str::lines) {
        let program = line.split(' ').next().unwrap();
        if program.starts_with("ci/") || program.starts_with(".ci/") {
            let script = fs::metadata(source("../..").join(program)).expect(program);
            assert_ne!(
                script.permissions().mode() & 0o111,
                0,
                "{program} is not executable"
            );
        }
        let Some(arguments) = arguments(line) else {
            continue;
        };
        if arguments.contains("ci/install-subject") {
            // CI runs this one, since a test installs nothing.
        } else if arguments.contains(":DIR") {
            // No runtime is in this folder, so all that can be shown is that the options are accepted.
            let refusal = workdir.run(arguments, 2).stderr;
            assert!(
                refusal.contains("DIR") && !refusal.contains("--help"),
                "{refusal}"
            );
        } else {
            let status = line
                .split_once("# exits ")
                .map_or("0", |(_, rest)| &rest[..1]);
            workdir.run(arguments, status.parse().unwrap());
            ran += 1;
        }
    }
    assert!(ran > 0, "the README has no command to run");
}
