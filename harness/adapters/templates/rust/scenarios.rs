//! One test for each scenario. Those that the adapter does not support are ignored.

use scopecheck_harness::{Subject, testing::Suite};

fn main() -> std::process::ExitCode {
    let no_arguments: [&str; 0] = [];
    let subject = Subject::command(env!("CARGO_BIN_EXE_adapter"), no_arguments);
    Suite::new(subject).run()
}
