//! The log of all that the doors have seen, and waiting for something to happen.

use std::{
    fmt::Display,
    io::{self, ErrorKind},
    mem,
    sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

use scopecheck_harness::adapter::{
    Error, Result,
    runtime::{Outlet, Record},
};
use serde_json::Value;

/// How often to look again at what wakes nobody: a file, a pipe or a process.
const LOOK_AGAIN: Duration = Duration::from_millis(10);
/// A runtime that has sent nothing for this long is taken to have no more to send.
const QUIET: Duration = Duration::from_millis(100);

/// The longest line, event, frame or body. A model request repeats the whole conversation, so
/// several MB are ordinary.
pub(crate) const LONGEST: usize = 32 << 20;
/// The most that may arrive during one step.
const MOST_UNTAKEN: usize = 96 << 20;
/// What a record counts for besides its bytes, so that empty ones add up too.
const RECORD_COST: usize = 1 << 10;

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
    /// What has left the runtime, whole, since the harness last took it, and the size of that.
    records: Mutex<(Vec<Record>, usize)>,
    /// When the latest message to a user, or request to the model, was recorded.
    latest: Mutex<Instant>,
    /// Why the records are not whole. Nothing can be judged from then on, so every wait reports it.
    loss: OnceLock<Error>,
    /// Why a message that was sent to a user may not have reached the door.
    gap: OnceLock<String>,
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
            records: Mutex::default(),
            latest: Mutex::new(Instant::now()),
            loss: OnceLock::new(),
            gap: OnceLock::new(),
            failure: Mutex::default(),
            wakings: Mutex::new(0),
            woken: Condvar::new(),
            timeout,
            deadline: Mutex::new(Instant::now() + timeout),
        }
    }

    pub(crate) fn push(&self, event: Event) {
        if self.loss.get().is_none() {
            lock(&self.log).push(event);
        }
        self.wake();
    }

    /// Keeps `record` for the harness. Call it before pushing the events that were read from it.
    pub(crate) fn record(&self, record: Record) {
        if matches!(record.channel, Outlet::Door | Outlet::Model) {
            *lock(&self.latest) = Instant::now();
        }
        let (records, size) = &mut *lock(&self.records);
        *size += record.head.len() + record.body.0.len() + RECORD_COST;
        match *size <= MOST_UNTAKEN {
            true => records.push(record),
            false => self.past_limit("what it sent during one step", MOST_UNTAKEN),
        }
    }

    /// Notes that `what`, which the runtime sent, is longer than `limit`.
    pub(crate) fn past_limit(&self, what: &str, limit: usize) {
        let why = format!(
            "the runtime is past the limit of {} MiB for {what}",
            limit >> 20
        );
        _ = self.loss.set(Error::Broken(why));
        self.wake();
    }

    /// Notes why reading `what` has failed.
    pub(crate) fn read_failed(&self, what: &str, error: &io::Error) {
        match error.kind() {
            ErrorKind::FileTooLarge => self.past_limit(what, LONGEST),
            _ => self.unread(what, error),
        }
    }

    /// Waits for a pause in what the runtime sends. A broadcast often follows the end of a turn,
    /// and no event says that the last one has come.
    pub(crate) fn wait_for_quiet(&self) {
        let end = Instant::now() + 10 * QUIET;
        let left = || {
            end.min(*lock(&self.latest) + QUIET)
                .checked_duration_since(Instant::now())
        };
        while let Some(left) = left() {
            thread::sleep(left);
        }
    }

    /// The records since this was last asked. It fails if anything has gone unrecorded.
    pub(crate) fn take_records(&self) -> Result<Vec<Record>> {
        let (records, _) = mem::take(&mut *lock(&self.records));
        self.loss.get().cloned().map_or(Ok(records), Err)
    }

    /// Notes that the runtime sent something which could not be read, and so may have held anything.
    pub(crate) fn unread(&self, what: &str, why: impl Display) {
        let why = format!("scopecheck could not read {what} that the runtime sent: {why}");
        _ = self.loss.set(Error::NotRun(why));
        self.wake();
    }

    /// Notes that the runtime closed a connection on which a user was listening.
    pub(crate) fn hung_up(&self, what: &str) {
        _ = self.gap.set(format!("the runtime closed {what}"));
    }

    /// Fails if a message that has not arrived may have been lost with a connection.
    pub(crate) fn no_gap(&self) -> Result<()> {
        let lost = |why| Error::NotRun(format!("a message did not arrive, but {why}"));
        self.gap.get().map(lost).map_or(Ok(()), Err)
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
            let loss = self.loss.get().cloned();
            if let Some(error) = loss.or_else(|| lock(&self.failure).take()) {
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
    // It has no digit, since a runtime may mask a setting of `1` wherever that stands.
    "step"
        .chars()
        .chain((0..12).map(|_| fastrand::lowercase()))
        .collect()
}

#[test]
fn quiet_is_counted_from_the_latest_message() {
    let events = Events::new(Duration::ZERO);
    thread::sleep(QUIET);
    let sent = Instant::now();
    events.record(Record::new(
        Outlet::Door,
        Default::default(),
        "a message",
        "",
    ));
    events.wait_for_quiet();
    assert!(sent.elapsed() >= QUIET);
}
