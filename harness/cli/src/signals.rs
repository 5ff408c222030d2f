//! Turns a request to stop into an orderly end, which keeps results and cleans up.

use std::{fs, io, sync::atomic::Ordering};

use scopecheck_harness::interrupt;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub(crate) fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if signal != SIGHUP || !under_nohup() {
            signal_hook::flag::register(signal, interrupt::flag())?;
        }
    }
    Ok(())
}

pub(crate) fn caught() -> bool {
    interrupt::flag().load(Ordering::Relaxed)
}

pub(crate) fn under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
