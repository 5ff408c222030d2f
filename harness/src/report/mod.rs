//! Results, and the forms in which they are shown.

pub(crate) mod escape;
mod group;
#[allow(missing_docs, reason = "only the binary sees these items")]
pub(crate) mod record;
mod result;
pub(crate) mod terminal;

pub(crate) use result::Judgement;
pub use result::{CheckResult, Evidence, Mark, Moment, Report, Verdict};
