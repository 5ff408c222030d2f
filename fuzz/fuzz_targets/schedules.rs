//! Schedules of overlapping activities, run on the reference runtime and judged by the model.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_harness::fuzz::schedule_from_bytes;

fuzz_target!(|data: &[u8]| {
    if let Err(failure) = schedule_from_bytes(&scopecheck_fixtures::in_process(), data) {
        panic!("{failure}");
    }
});
