//! Lets a spare job work while another only waits, as it does for a hang or for a runtime's retries.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

/// A step that lasts longer than this is taken to be waiting.
const LONG_STEP: Duration = Duration::from_secs(5);

/// The jobs that are at work, and when each began the step that it is in.
#[derive(Default)]
pub(crate) struct Waits(Mutex<Vec<(ThreadId, Option<Instant>)>>);

impl Waits {
    fn jobs(&self) -> MutexGuard<'_, Vec<(ThreadId, Option<Instant>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts this thread among those at work, unless `most` others are working and not waiting.
    pub(crate) fn try_join(&self, most: usize) -> bool {
        let mut jobs = self.jobs();
        let works =
            |(_, since): &&(_, Option<Instant>)| since.is_none_or(|it| it.elapsed() < LONG_STEP);
        let has_room = jobs.iter().filter(works).count() < most;
        jobs.extend(has_room.then(|| (thread::current().id(), None)));
        has_room
    }

    pub(crate) fn leave(&self) {
        self.jobs().retain(|(id, _)| *id != thread::current().id());
    }

    /// Notes when this thread's step began, or that it is in none.
    pub(crate) fn in_step_since(&self, began: Option<Instant>) {
        let mut jobs = self.jobs();
        if let Some((_, since)) = jobs.iter_mut().find(|it| it.0 == thread::current().id()) {
            *since = began;
        }
    }
}

#[test]
fn only_a_job_in_a_long_step_makes_room() {
    let waits = Waits::default();
    let another_joins = || thread::scope(|scope| scope.spawn(|| waits.try_join(1)).join().unwrap());
    assert!(waits.try_join(1));
    assert!(!another_joins());
    waits.in_step_since(Some(Instant::now()));
    assert!(!another_joins());
    waits.in_step_since(Some(Instant::now() - LONG_STEP));
    assert!(another_joins());
    assert!(!another_joins());
}
