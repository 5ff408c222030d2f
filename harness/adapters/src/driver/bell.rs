//! Waiting for a condition, with one deadline for each of the harness's requests.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{Error, Result};

/// How often to look again at what cannot ring: a file, or another's process.
const LOOK_AGAIN: Duration = Duration::from_millis(20);

/// Wakes those who wait whenever something has happened.
pub(crate) struct Bell {
    rings: Mutex<u64>,
    rung: Condvar,
    patience: Duration,
    deadline: Mutex<Instant>,
}

impl Bell {
    /// A bell whose waits give up `patience` after the last [`renew`](Self::renew).
    pub(crate) fn new(patience: Duration) -> Self {
        Self {
            rings: Mutex::new(0),
            rung: Condvar::new(),
            patience,
            deadline: Mutex::new(Instant::now() + patience),
        }
    }

    /// Starts the clock afresh, for a new request.
    pub(crate) fn renew(&self) {
        *lock(&self.deadline) = Instant::now() + self.patience;
    }

    /// The time until the deadline.
    pub(crate) fn time_left(&self) -> Duration {
        lock(&self.deadline).saturating_duration_since(Instant::now())
    }

    pub(crate) fn ring(&self) {
        *lock(&self.rings) += 1;
        self.rung.notify_all();
    }

    /// Waits until `look` finds something or fails. `what` completes "waiting for".
    pub(crate) fn wait<T>(&self, what: &str, look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        self.wait_at_most(self.time_left(), look)?.ok_or_else(|| {
            let seconds = self.patience.as_secs_f32();
            Error::NotRun(format!("gave up waiting for {what} after {seconds:.0} s"))
        })
    }

    /// Waits for something that need not happen.
    pub(crate) fn wait_at_most<T>(
        &self,
        limit: Duration,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let end = Instant::now() + limit;
        loop {
            let heard = *lock(&self.rings);
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            if Instant::now() >= end {
                return Ok(None);
            }
            let silent = |rings: &mut u64| *rings == heard;
            drop(
                self.rung
                    .wait_timeout_while(lock(&self.rings), LOOK_AGAIN, silent),
            );
        }
    }
}

/// Locks `mutex`. No holder leaves its value half changed, so a panic spoils nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
