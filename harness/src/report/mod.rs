//! Results, and the forms in which they are shown.

mod result;

pub(crate) use result::Judgement;
pub use result::{CheckResult, Evidence, Mark, Moment, Report, Verdict};
