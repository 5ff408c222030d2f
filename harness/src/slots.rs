//! Limits how many copies of a subject work at once.
//!
//! A copy that only waits, as it does for a hang or for a runtime's retries, makes room for another.

use std::{
    fs,
    sync::{Arc, Condvar, Mutex},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use crate::sync::lock;

/// A step that lasts longer than this is taken to be waiting.
const LONG_STEP: Duration = Duration::from_secs(5);
const SECOND: Duration = Duration::from_secs(1);

/// A thread that has a place, and when it began the step that it is in.
type Holder = (ThreadId, Option<Instant>);

/// So many places, each held by one thread at a time.
pub(crate) struct Slots {
    pub(crate) count: usize,
    /// Whether one that only waits makes room.
    pub(crate) has_spares: bool,
    holders: Mutex<Vec<Holder>>,
    freed: Condvar,
}

/// A place, which is given back when this is dropped.
pub(crate) struct Slot(Arc<Slots>, ThreadId);

impl Slots {
    pub(crate) fn new(count: usize, has_spares: bool) -> Arc<Self> {
        Arc::new(Self {
            count,
            has_spares,
            holders: Mutex::default(),
            freed: Condvar::new(),
        })
    }

    /// Waits until there is room. A thread may hold only one place.
    pub(crate) fn take(self: &Arc<Self>) -> Slot {
        let mut has_idle_core = false;
        loop {
            if let Some(slot) = self.try_take(has_idle_core) {
                return slot;
            }
            let before = self.has_spares.then(idle_time).flatten();
            let is_full = |it: &mut Vec<_>| it.len() >= self.count;
            drop(
                self.freed
                    .wait_timeout_while(lock(&self.holders), SECOND, is_full),
            );
            has_idle_core = before.is_some_and(|it| idle_time() > Some(it + SECOND / 2));
        }
    }

    /// A heavy runtime has long steps too, so a long step makes room only beside an idle core.
    fn try_take(self: &Arc<Self>, has_idle_core: bool) -> Option<Slot> {
        let waits = |since: Instant| has_idle_core && since.elapsed() >= LONG_STEP;
        let (mut holders, own) = (lock(&self.holders), thread::current().id());
        let at_work = holders.iter().filter(|it| !it.1.is_some_and(waits));
        (at_work.count() < self.count).then(|| {
            holders.push((own, None));
            Slot(Arc::clone(self), own)
        })
    }

    /// Notes when this thread's step began, or that it is in none.
    pub(crate) fn in_step_since(&self, began: Option<Instant>) {
        let (mut holders, own) = (lock(&self.holders), thread::current().id());
        if let Some((_, since)) = holders.iter_mut().find(|it| it.0 == own) {
            *since = began;
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.0.holders).retain(|it| it.0 != self.1);
        self.0.freed.notify_one();
    }
}

/// How long the machine's cores have been idle, all told.
fn idle_time() -> Option<Duration> {
    let times = fs::read_to_string("/proc/stat").ok()?;
    let hundredths: u64 = times.split_whitespace().nth(4)?.parse().ok()?;
    Some(Duration::from_millis(10 * hundredths))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_hold_a_slot_than_there_are() {
        let (slots, holders) = (Slots::new(2, false), AtomicUsize::new(0));
        let work = || {
            for _ in 0..100 {
                let _slot = slots.take();
                assert!(holders.fetch_add(1, SeqCst) < 2);
                thread::yield_now();
                holders.fetch_sub(1, SeqCst);
            }
        };
        thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(work)));
    }

    #[test]
    fn only_a_long_step_beside_an_idle_core_makes_room() {
        let slots = Slots::new(1, true);
        let another = |is_idle| thread::scope(|it| it.spawn(|| slots.try_take(is_idle)).join());
        let _own = slots.take();
        assert!(another(true).unwrap().is_none());
        slots.in_step_since(Some(Instant::now()));
        assert!(another(true).unwrap().is_none());
        slots.in_step_since(Some(Instant::now() - LONG_STEP));
        assert!(another(false).unwrap().is_none());
        let spare = another(true).unwrap();
        assert!(spare.is_some());
        assert!(another(true).unwrap().is_none());
    }
}
