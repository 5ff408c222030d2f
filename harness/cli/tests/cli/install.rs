//! `scopecheck install`, with a mock in place of npm.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{BINARY, Ran, Workdir};

/// Logs its arguments, and makes goose's package. It fails halfway for release 9.
const NPM: &str = r#"#!/bin/sh
echo "$*" >>calls
while [ "$1" != --prefix ]; do shift; done
package=$2/node_modules/@aaif/goose-acp version=${4##*@}
/bin/mkdir -p "$package"
[ "$version" != 9 ] || exit 1
echo "{\"version\": \"$version\"}" >"$package/package.json"
echo added 1 package
"#;

fn with_mocks() -> Workdir {
    let workdir = Workdir::new();
    fs::create_dir(workdir.path("bin")).unwrap();
    let node = "#!/bin/sh\necho 20.1.0\necho \"$0\"\n";
    for (name, text) in [("bin/npm", NPM), ("bin/node", node)] {
        workdir.write(name, text);
        fs::set_permissions(workdir.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    workdir
}

#[track_caller]
fn install(workdir: &Workdir, words: &str, status: i32) -> Ran {
    let mut command = workdir.command(BINARY);
    command.arg("install").args(words.split(' '));
    command.env_remove("NODE").env("PATH", workdir.path("bin"));
    Ran::of(command.env("XDG_CACHE_HOME", workdir.path("cache")), status)
}

#[test]
fn it_installs_once_into_the_cache_and_prints_only_the_subject() {
    let workdir = with_mocks();
    let cache = workdir.path("").canonicalize().unwrap().join("cache");
    let expected = format!("goose:{}/scopecheck/goose/1.50.0\n", cache.display());
    assert_eq!(install(&workdir, "goose 1.50.0", 0).stdout, expected);
    assert_eq!(install(&workdir, "goose", 0).stdout, expected);
    let calls = workdir.read("calls");
    assert_eq!(calls.lines().count(), 1);
    assert!(calls.contains("--ignore-scripts") && calls.ends_with("-- @aaif/goose-acp@1.50.0\n"));
}

#[test]
fn an_installation_that_failed_or_has_moved_is_made_again() {
    let workdir = with_mocks();
    for _ in 0..2 {
        assert_eq!(
            install(&workdir, "goose 9 a", 2)
                .says("`npm install")
                .stdout,
            ""
        );
    }
    install(&workdir, "goose 1 a", 0);
    fs::rename(workdir.path("a"), workdir.path("b")).unwrap();
    install(&workdir, "goose 1 b", 0);
    assert_eq!(workdir.read("calls").lines().count(), 4);
}

#[test]
fn bad_input_is_refused_and_deletes_nothing() {
    let workdir = with_mocks();
    fs::create_dir_all(workdir.path("mine/1")).unwrap();
    workdir.write("mine/1/notes", "kept");
    for (words, cause) in [
        ("gose 1", "did you mean `goose`"),
        ("goose 1/../..", "not the number of a release"),
        ("goose latest", "not the number of a release"),
        ("goose 1 mine", "holds something else"),
        ("openclaw 1", "needs Node.js 24.16 or 26.1"),
    ] {
        install(&workdir, words, 2).says(cause);
    }
    assert_eq!(workdir.read("mine/1/notes"), "kept");
    assert!(!workdir.path("calls").exists());
}

#[test]
fn a_run_on_a_release_that_was_not_tried_says_so() {
    let workdir = with_mocks();
    for (version, is_new) in [("1.50.0", false), ("1.51.0", true)] {
        let subject = install(&workdir, &format!("goose {version}"), 0).stdout;
        // The mock has no program to start, which is beside the point.
        let ran = workdir.run_on(subject.trim_end(), "doctor --no-sandbox", 3);
        assert_eq!(
            ran.stderr.contains("was tried on 1.50.0, and not on"),
            is_new
        );
    }
}
