//! Every built-in scenario on the reference implementation, each as its own test.

use std::{path::Path, process::ExitCode};

use scopecheck_harness::testing::Suite;

fn main() -> ExitCode {
    let program = Path::new(env!("CARGO_BIN_EXE_scopecheck"));
    Suite::new(scopecheck_fixtures::subject(program, None))
        .strict(true)
        .run()
}
