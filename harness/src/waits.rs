//! Lets a spare job work while another only waits, as it does for a hang or for a runtime's retries.

use std::{
    fs,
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

    /// Counts this thread among those at work, if fewer than `most` are, or if some of those only wait.
    pub(crate) fn try_join(&self, most: usize, has_idle_core: impl FnOnce() -> bool) -> bool {
        let works =
            |(_, since): &&(_, Option<Instant>)| since.is_none_or(|it| it.elapsed() < LONG_STEP);
        let has_room = |jobs: &[_]| jobs.iter().filter(works).count() < most;
        let is_spare = self.jobs().len() >= most;
        // A heavy runtime has long steps too, and one more copy would only slow the others.
        if is_spare && !has_idle_core() {
            return false;
        }
        let mut jobs = self.jobs();
        let joins = jobs.len() < most || (is_spare && has_room(&jobs));
        jobs.extend(joins.then(|| (thread::current().id(), None)));
        joins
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

/// Whether the machine's cores are idle for half a second, all told, during the next second.
pub(crate) fn has_idle_core() -> bool {
    let idle_hundredths = || {
        let times = fs::read_to_string("/proc/stat").ok()?;
        times.split_whitespace().nth(4)?.parse::<u64>().ok()
    };
    let before = idle_hundredths();
    thread::sleep(Duration::from_secs(1));
    idle_hundredths() > before.map(|it| it + 50)
}

#[test]
fn only_a_long_step_beside_an_idle_core_makes_room() {
    let waits = Waits::default();
    let another_joins = |is_idle| {
        thread::scope(|scope| {
            scope
                .spawn(|| waits.try_join(1, || is_idle))
                .join()
                .unwrap()
        })
    };
    assert!(waits.try_join(1, || false));
    assert!(!another_joins(true));
    waits.in_step_since(Some(Instant::now()));
    assert!(!another_joins(true));
    waits.in_step_since(Some(Instant::now() - LONG_STEP));
    assert!(!another_joins(false));
    assert!(another_joins(true));
    assert!(!another_joins(true));
}
