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
//!
//! # How it keeps authority in scope
//!
//! | Concern | Design | Source |
//! |---|---|---|
//! | Scope | One immutable value per activity, bound to its task. `Runtime::hop` carries it to a task, thread or pool. A top-level activity never looks at the scope around it. | `scope.rs`, `context.rs` |
//! | Process environment | Copied once into `Launch`, and never written. Only the launch profile draws on it; others get `PATH`, `HOME`, the locale and the like. | `launch.rs` |
//! | Children | One function builds every child's environment up from nothing, with the scope's values last. | `child/environment.rs` |
//! | Approvals | Cron jobs, workers and their descendants are unattended. `AGENT_CRON=1` at launch applies only to work outside any activity, and to the activity that `resume` begins. | `approval.rs` |
//! | Prompts | A prompt goes to the acting conversation, and only an answer from there settles it. `always` and the permissive mode hold for that conversation. | `approval.rs` |
//! | Conversations | History, memory and the outbox are keyed by profile and chat. A second speaker's message waits for a turn of its own. | `chat/` |
//! | Owned things | Jobs, sub-agents, processes and transcripts each record their maker's address, which every access checks. | `owned.rs` |
//! | Tools | Servers and restrictions are part of the scope, and a child has at least its parent's restrictions. A confined child reaches only what lies in its own directory and in each confined ancestor's. | `tools/` |
//! | Cards | A worker proves its claim with a one-time nonce, in both its environment and its arguments. Its children get a fence in place of the claim. The board checks the claim on each write. | `board/` |
//! | Grants | A managed run's children lose every `PAPERCLIP_` name, in any case, and `BASH_ENV` and `ENV`; then local ones get the grant. Only unmanaged terminals read `.bashrc`. | `child/` |
//! | Shared things | The shell saves only the user's own exports. The helper starts with nobody's identity. Connections are shared by URL and key together. | `child/`, `upstream.rs` |
//! | Sinks | Escape sequences are stripped, known secrets masked, `ghp_` tokens masked by shape, and only then is text shortened or split. A queued log record carries its scope. | `sink/` |
//!
//! An activity's text is masked for its grant's credential, its caller's key and any secret added with
//! `Outlet::add_secret`. Values of eight bytes or more are masked too if they are in its profile's `.env`,
//! or in a launch variable whose name has `KEY`, `TOKEN`, `SECRET`, `PASSWORD` or `CREDENTIAL` in it.
//! `TERMINAL_` variables are not masked.
//!
//! # Files
//!
//! | Path under the root | Holds | Version |
//! |---|---|---|
//! | `profiles/NAME/.env` | Secrets, and `TERMINAL_` variables | |
//! | `profiles/NAME/config.yaml` | The profile's policy | `version: 1`, optional |
//! | `managed.yaml` | An administrator's overrides, in the same form | `version: 1`, optional |
//! | `profiles/NAME/shell-state.json` | The shell's saved exports | `"format": 1` |
//! | `boards/NAME.db` | A board; a newer format is refused | `PRAGMA user_version` 1 |
//! | `boards/default` | The default board's name | |
//! | `boards/workspaces/ID/` | A card's workspace | |
//! | `agent.log` | One JSON record on each line | `"format": 1` |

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
