//! Scenario files. They are parsed and written, and never run.
//!
//! What must hold: a scenario that is read can be saved and read again. A byte-order mark and CRLF
//! change nothing. An error names the file and a real line.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_fuzz::{check_complaint, windows_savings};
use scopecheck_harness::Scenario;

const ID: &str = "fuzzed";

fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let outcome = rewritten(text);
    match &outcome {
        Ok(written) => assert_eq!(rewritten(written), outcome, "it changes when saved"),
        Err(complaint) => check_complaint(complaint, ID, text),
    }
    for saved in windows_savings(data) {
        let again = rewritten(&saved);
        assert_eq!(
            again.as_ref().ok(),
            outcome.as_ref().ok(),
            "saved as {saved:?}"
        );
    }
});

/// The scenario as the harness would save it.
fn rewritten(text: &str) -> Result<String, String> {
    let scenario = Scenario::parse(ID, text).map_err(|error| error.to_string())?;
    assert!(!scenario.rules().is_empty(), "it checks nothing");
    Ok(scenario.to_toml())
}
