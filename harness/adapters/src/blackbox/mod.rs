//! Drives a runtime whose code is not changed, by playing its model and its users.

mod events;

pub(crate) use events::{Event, Events, Prompt, lock};
