//! A connection, who listens on it, and the frames that are waited for on it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use scopecheck_harness::adapter::runtime::Observer;
use serde_json::Value;

use super::connection::Connection;
use crate::{
    door::{audience::Audience, frames},
    events::lock,
};

/// How many bytes of past frames are kept, for an exchange that waits for one which has come already.
const RECENT: usize = 1 << 20;

pub(super) struct Link {
    pub(super) connection: Connection,
    pub(super) audience: Arc<Audience>,
    /// Held by whoever is greeting, and true once that is done.
    pub(super) greeted: Mutex<bool>,
    frames: Mutex<Frames>,
}

#[derive(Default)]
struct Frames {
    /// The latest frames, oldest first, each with its size.
    recent: VecDeque<(Value, usize)>,
    size: usize,
    awaited: Vec<Weak<Awaited>>,
}

/// A frame that an exchange waits for.
pub(super) struct Awaited {
    pattern: Value,
    /// Whom it answers.
    asker: Observer,
    pub(super) frame: OnceLock<Value>,
}

impl Link {
    pub(super) fn new(connection: Connection, audience: Audience) -> Self {
        Self {
            connection,
            audience: Arc::new(audience),
            greeted: Mutex::new(false),
            frames: Mutex::default(),
        }
    }

    /// Watches for a frame with the fields of `pattern`. With `or_past`, one that has come counts too.
    pub(super) fn expect(&self, pattern: &Value, asker: Observer, or_past: bool) -> Arc<Awaited> {
        let mut state = lock(&self.frames);
        let mut past = state.recent.iter().map(|(frame, _)| frame);
        let past = past.find(|frame| or_past && frames::matches(frame, pattern));
        let awaited = Arc::new(Awaited {
            pattern: pattern.clone(),
            asker,
            frame: past.cloned().map(OnceLock::from).unwrap_or_default(),
        });
        state.awaited.retain(|it| it.strong_count() > 0);
        state.awaited.push(Arc::downgrade(&awaited));
        awaited
    }

    /// Whose request `frame` answers. With none, that is the operator.
    pub(super) fn asker_of(&self, frame: &Value) -> Observer {
        let awaited = lock(&self.frames).awaiting(frame).next();
        awaited.map(|it| it.asker.clone()).unwrap_or_default()
    }

    /// Hands `frame`, of `size` bytes, to those who wait for it.
    pub(super) fn hand_over(&self, frame: Value, size: usize) {
        let mut state = lock(&self.frames);
        (state.awaiting(&frame)).for_each(|awaited| _ = awaited.frame.set(frame.clone()));
        while state.size > RECENT {
            state.size -= state.recent.pop_front().map_or(0, |(_, size)| size);
        }
        state.size += size;
        state.recent.push_back((frame, size));
    }

    pub(super) fn last_frame(&self) -> Value {
        let last = lock(&self.frames).recent.back().cloned();
        last.map(|(frame, _)| frame).unwrap_or_default()
    }
}

impl Frames {
    fn awaiting(&self, frame: &Value) -> impl Iterator<Item = Arc<Awaited>> {
        let all = self.awaited.iter().filter_map(Weak::upgrade);
        all.filter(|it| it.frame.get().is_none() && frames::matches(frame, &it.pattern))
    }
}
