//! Results, and the forms in which they are shown.

pub(crate) mod compare;
pub(crate) mod escape;
pub(crate) mod group;
pub(crate) mod html;
pub(crate) mod junit;
pub(crate) mod merge;
pub(crate) mod record;
mod result;
#[cfg(test)]
pub(crate) mod sample;
pub(crate) mod shard;
pub(crate) mod terminal;

#[allow(unused_imports, reason = "for the judge")]
pub(crate) use result::{Asset, Facts, Source, Symptom};
pub(crate) use result::{ByDesign, Judgement};
pub use result::{CheckResult, Evidence, Mark, Moment, Report, Verdict};
