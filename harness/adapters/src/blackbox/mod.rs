//! Drives a runtime whose code is not changed, by playing its model and its users.
//!
//! Nothing here knows any one runtime. A [`Recipe`](crate::recipe::Recipe) gives its files, its
//! command, its tools and the meaning of its replies, and an [`Extension`] what data cannot say.

mod action;
mod activity;
mod adapter;
mod approval;
mod begin;
mod capabilities;
mod disturb;
mod emit;
mod end;
mod engine;
mod extension;
pub(crate) mod feed;
mod files;
mod ids;
mod log;
mod names;
mod observe;
mod outcome;
mod owned;
mod pause;
mod phase;
pub(crate) mod process;
mod services;
mod steps;
mod tools;
mod users;

pub(crate) use crate::events::{Event, Events, Prompt, fresh_id, lock};
pub(crate) use action::Caller;
pub(crate) use activity::Activity;
pub(crate) use adapter::BlackBox;
pub(crate) use capabilities::declared;
pub(crate) use engine::Engine;
pub(crate) use extension::{Extension, Life, Plain, Start};
pub(crate) use files::replace;
pub(crate) use outcome::Done;
