//! Checks AI-agent runtimes, streaming redactors and `.env` readers for leaks.
//!
//! Implement [`adapter::Adapter`] for what you want checked, make a [`Subject`]
//! of it, and give that to a [`Runner`] or to [`fuzz::search`].

#[macro_use]
mod words;

pub mod adapter;
mod baseline;
mod component;
mod declared;
mod engine;
mod family;
mod file;
pub mod fuzz;
#[doc(hidden)]
pub mod internal;
pub mod interrupt;
pub mod oracle;
mod process;
pub mod protocol;
pub mod report;
mod role;
pub mod rules;
mod runner;
mod scenario;
mod schema;
mod slots;
mod subject;
mod sync;
pub mod testing;
mod text;

pub use file::LoadError;
pub use runner::Runner;
pub use scenario::Scenario;
pub use subject::Subject;
