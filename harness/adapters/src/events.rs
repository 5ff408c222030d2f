//! The log of all that the doors have seen, and waiting for something to happen.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;

/// How often to look again at what wakes nobody: a file, a pipe or a process.
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// Something that came through a door. A `chat` is the harness's name for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Event {
    /// The runtime sent text to a chat.
    Message {
        chat: String,
        /// `chat` for what a person reads, or another sink such as `deltas`, `progress` or `final`.
        sink: String,
        /// The profile whose bot sent it, where each has its own.
        profile: Option<String>,
        text: String,
    },
    /// The runtime asked for approval.
    Prompt(Prompt),
    /// The runtime has finished with a chat's turn.
    TurnEnded {
        chat: String,
        /// The message that began the turn, if the door can tell.
        message: Option<String>,
        error: Option<String>,
    },
    /// Something that only its door, or an extension, reads.
    Note(Value),
}

/// A request for approval.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prompt {
    pub(crate) chat: String,
    /// The profile whose bot sent it, where each has its own.
    pub(crate) profile: Option<String>,
    /// Whatever its door needs to answer it.
    pub(crate) id: Value,
    pub(crate) text: String,
}

/// Every event so far, in order. All waits for one of the harness's requests share a deadline.
pub(crate) struct Events {
    log: Mutex<Vec<Event>>,
    /// What went wrong in a door's own thread, for the next wait to report.
    failure: Mutex<Option<Error>>,
    wakings: Mutex<u64>,
    woken: Condvar,
    timeout: Duration,
    deadline: Mutex<Instant>,
}

impl Events {
    /// An empty log, whose waits give up `timeout` after the last [`renew`](Self::renew).
    pub(crate) fn new(timeout: Duration) -> Self {
        Self {
            log: Mutex::default(),
            failure: Mutex::default(),
            wakings: Mutex::new(0),
            woken: Condvar::new(),
            timeout,
            deadline: Mutex::new(Instant::now() + timeout),
        }
    }

    pub(crate) fn push(&self, event: Event) {
        lock(&self.log).push(event);
        self.wake();
    }

    /// Has the next wait end with `error`.
    pub(crate) fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.wake();
    }

    /// The place of the next event.
    pub(crate) fn cursor(&self) -> usize {
        lock(&self.log).len()
    }

    /// What `pick` takes from each event from `cursor` on.
    pub(crate) fn since<T>(&self, cursor: usize, pick: impl FnMut(&Event) -> Option<T>) -> Vec<T> {
        let log = lock(&self.log);
        log.iter().skip(cursor).filter_map(pick).collect()
    }

    /// Whether any event from `cursor` on is `wanted`.
    pub(crate) fn any(&self, cursor: usize, wanted: impl FnMut(&Event) -> bool) -> bool {
        lock(&self.log).iter().skip(cursor).any(wanted)
    }

    /// Has all who wait look again.
    pub(crate) fn wake(&self) {
        *lock(&self.wakings) += 1;
        self.woken.notify_all();
    }

    /// Moves the deadline on, for a new request.
    pub(crate) fn renew(&self) {
        *lock(&self.deadline) = Instant::now() + self.timeout;
    }

    /// The time that each of the harness's requests has.
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The time until the deadline.
    pub(crate) fn time_left(&self) -> Duration {
        lock(&self.deadline).saturating_duration_since(Instant::now())
    }

    /// Waits until `look` finds something or fails. `what` completes "waiting for".
    pub(crate) fn wait<T>(&self, what: &str, look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        self.wait_at_most(self.time_left(), look)?.ok_or_else(|| {
            let seconds = self.timeout.as_secs_f32();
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
            let seen = *lock(&self.wakings);
            if let Some(error) = lock(&self.failure).take() {
                return Err(error);
            }
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            if Instant::now() >= end {
                return Ok(None);
            }
            let unchanged = |wakings: &mut u64| *wakings == seen;
            let wakings = lock(&self.wakings);
            drop(
                self.woken
                    .wait_timeout_while(wakings, LOOK_AGAIN, unchanged),
            );
        }
    }
}

/// Locks `mutex`. No holder leaves its value half changed, so a panic spoils nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A word that no other step, in this process or an earlier one, has used.
pub(crate) fn fresh_id() -> String {
    format!("step{:012x}", fastrand::u64(..1 << 48))
}
