//! What was made with the first release still works. `harness/tests` holds its program and scenario.

use std::fs;

use crate::support::{PYTHON, Workdir, source};

#[test]
fn its_adapter_passes_its_baseline_and_is_unsupported_on_later_rules() {
    let workdir = Workdir::new();
    fs::copy(
        source("tests/samples/adapter-1.py"),
        workdir.path("adapter.py"),
    )
    .unwrap();
    fs::copy(
        source("tests/samples/adapter-1-baseline.toml"),
        workdir.path("known.toml"),
    )
    .unwrap();
    let subject = format!("cmd:{} adapter.py", shlex::try_quote(&PYTHON).unwrap());
    workdir
        .run_on(
            &subject,
            "run --jobs 2 --strict --baseline known.toml --json r.json",
            0,
        )
        .says("0 changes");
    for result in workdir.results("r.json") {
        let family = result["rule"].as_str().unwrap().split('.').next().unwrap();
        if ["chat", "owned", "tools"].contains(&family) {
            assert_eq!(result["verdict"], "unsupported", "{result}");
        }
    }
}
