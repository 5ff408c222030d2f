//! Limits how many subjects take steps at once, while others are starting.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// So many places, each held by one subject at a time.
pub(crate) struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

/// A place, which is given back when this is dropped.
pub(crate) struct Slot(Arc<Slots>);

impl Slots {
    pub(crate) fn new(count: usize) -> Arc<Self> {
        Arc::new(Self {
            free: Mutex::new(count),
            freed: Condvar::new(),
        })
    }

    /// Waits until a place is free.
    pub(crate) fn take(self: &Arc<Self>) -> Slot {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let free = self.freed.wait_while(free, |free| *free == 0);
        *free.unwrap_or_else(PoisonError::into_inner) -= 1;
        Slot(Arc::clone(self))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}

#[test]
fn no_more_hold_a_slot_than_there_are() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    let (slots, holders) = (Slots::new(2), AtomicUsize::new(0));
    let work = || {
        for _ in 0..100 {
            let _slot = slots.take();
            assert!(holders.fetch_add(1, SeqCst) < 2);
            std::thread::yield_now();
            holders.fetch_sub(1, SeqCst);
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(work)));
}
