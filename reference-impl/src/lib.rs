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

#![cfg_attr(
    not(feature = "unstable-seams"),
    allow(unreachable_pub, reason = "the seams export these items")
)]

mod activity;
pub mod api;
mod approval;
pub mod board;
mod child;
mod context;
pub mod dotenv;
mod error;
mod launch;
pub mod names;
pub mod policy;
mod profile;
pub mod redact;
mod runtime;
mod scope;
#[cfg(feature = "unstable-seams")]
pub mod seams;
#[cfg(not(feature = "unstable-seams"))]
mod seams;
pub mod sink;
mod system;
mod upstream;
mod variables;

pub use activity::{Activity, Conversation, Opening};
pub use approval::Approval;
pub use child::{Exit, Job, Process};
pub use context::Hop;
pub use error::{Error, Result};
pub use launch::Launch;
pub use runtime::Runtime;
pub use variables::Variables;
