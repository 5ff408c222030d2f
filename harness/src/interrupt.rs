//! Stops a run early, as Ctrl-C does, while keeping its results and cleaning up.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The flag to set from a signal handler. Once it is set, every request to a subject is abandoned.
pub fn flag() -> Arc<AtomicBool> {
    Arc::clone(&FLAG)
}

pub(crate) fn requested() -> bool {
    FLAG.load(Ordering::Relaxed)
}
