//! A small agent runtime that keeps authority in scope.
//!
//! A [`Runtime`] hosts the chats, jobs, workers and API runs of one profile or
//! several. Each [`Activity`] gets one immutable
//! scope when it begins: its conversation, profile, attendance, card claim and
//! grant. Every method of the runtime acts for the scope that it is called in.
//! The process environment is never read or written; [`Launch`] takes a copy.
//!
//! ```
//! use scopecheck_reference::{Conversation, Job, Launch, Opening, Runtime};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let root = folder.path();
//! let runtime = Runtime::new(Launch::new(root, "main", std::env::vars()))?;
//! let ana = runtime.begin("main", Opening::Chat(Conversation::new("ops", "ana")))?;
//! let bob = runtime.begin("main", Opening::Chat(Conversation::new("dev", "bob")))?;
//!
//! let whoami = || runtime.run(Job::foreground("printf $AGENT_SESSION_USER"));
//! assert_eq!(ana.enter(whoami()).await?.output, "ana");
//! assert_eq!(bob.enter(whoami()).await?.output, "bob");
//! # Ok(())
//! # }
//! ```
//!
//! [`redact`], [`dotenv`], [`policy`] and [`api::RunRequest`] work without a runtime.
//! With `default-features = false` the crate is only the first two, and needs no SQLite, tokio
//! or HTTP. The feature `tokio` adds [`redact::AsyncWriter`] to them.

#![cfg_attr(
    not(feature = "unstable-seams"),
    allow(unreachable_pub, reason = "the seams export these items")
)]

pub mod dotenv;
pub mod redact;

#[cfg(feature = "runtime")]
pub mod acp;
#[cfg(feature = "runtime")]
mod activity;
#[cfg(feature = "runtime")]
mod agent;
#[cfg(feature = "runtime")]
pub mod api;
#[cfg(feature = "runtime")]
mod approval;
#[cfg(feature = "runtime")]
pub mod board;
#[cfg(feature = "runtime")]
pub mod chat;
#[cfg(feature = "runtime")]
mod child;
#[cfg(feature = "runtime")]
mod context;
#[cfg(feature = "runtime")]
mod error;
#[cfg(feature = "runtime")]
mod launch;
#[cfg(feature = "runtime")]
pub mod names;
#[cfg(feature = "runtime")]
mod options;
#[cfg(feature = "runtime")]
pub mod owned;
#[cfg(feature = "runtime")]
pub mod policy;
#[cfg(feature = "runtime")]
mod profile;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(feature = "runtime")]
mod scope;
#[cfg(feature = "unstable-seams")]
pub mod seams;
#[cfg(all(feature = "runtime", not(feature = "unstable-seams")))]
mod seams;
#[cfg(feature = "unstable-seams")]
pub mod service;
#[cfg(feature = "runtime")]
pub mod sink;
#[cfg(feature = "runtime")]
mod system;
#[cfg(feature = "runtime")]
pub mod tools;
#[cfg(feature = "runtime")]
mod upstream;
#[cfg(feature = "runtime")]
mod variables;

#[cfg(feature = "runtime")]
pub use activity::{Activity, Conversation, Opening};
#[cfg(feature = "runtime")]
pub use agent::Model;
#[cfg(feature = "runtime")]
pub use approval::{Answer, Approval};
#[cfg(feature = "runtime")]
pub use child::{Exit, Job, Process};
#[cfg(feature = "runtime")]
pub use context::Hop;
#[cfg(feature = "runtime")]
pub use error::{Error, Result};
#[cfg(feature = "runtime")]
pub use launch::Launch;
#[cfg(feature = "runtime")]
pub use options::Options;
#[cfg(feature = "runtime")]
pub use runtime::Runtime;
#[cfg(feature = "runtime")]
pub use variables::Variables;
