//! OpenAPI documents. Each is read, and a request is made up for each route. None is sent.
//!
//! What must hold: a document is read or refused with a short error, and a byte-order mark changes
//! nothing. No request that is made up for it can name another host.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_harness::internal::requests_for;

fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else {
        return;
    };
    let outcome = requests_for(text);
    match &outcome {
        // The door's address is put before each path, so no path may go on with its host or port.
        Ok(requests) => assert!(requests.iter().all(|it| it.path.starts_with('/'))),
        Err(complaint) => assert!((1..2000).contains(&complaint.len()), "{complaint}"),
    }
    let marked = requests_for(&format!("\u{feff}{text}"));
    assert_eq!(
        marked.map(|it| it.len()).ok(),
        outcome.map(|it| it.len()).ok()
    );
});
