//! Schedules of overlapping activities, run on the reference runtime and judged by the model.
//!
//! What must hold: the reference runtime breaks no rule on any schedule that stays in one process:
//! one with no worker or nested runtime.

#![no_main]

use libfuzzer_sys::fuzz_target;
use scopecheck_harness::fuzz::schedule_from_bytes;

fuzz_target!(|data: &[u8]| {
    if let Err(failure) = schedule_from_bytes(&scopecheck_fixtures::in_process(), data) {
        panic!("{failure}");
    }
});
