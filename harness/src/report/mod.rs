//! Results, and the forms in which they are shown.
//!
//! Each layer uses only those before it: results; findings; the record of a run and the merging
//! of records; the summary that all reporters share; the reporters.

pub(crate) mod compare;
pub(crate) mod escape;
mod facts;
pub(crate) mod findings;
pub(crate) mod group;
pub(crate) mod html;
pub(crate) mod junit;
pub(crate) mod markdown;
pub(crate) mod merge;
pub(crate) mod record;
mod result;
#[cfg(test)]
pub(crate) mod sample;
pub(crate) mod shard;
pub(crate) mod standing;
mod summary;
pub(crate) mod terminal;

pub(crate) use facts::{Asset, Facts, PLAIN_SECRET, Symptom, VENDOR_SECRET};
pub(crate) use result::Sender;
pub(crate) use result::{ByDesign, IdParts, Judgement};
pub use result::{CheckResult, Evidence, Mark, Moment, Report, Verdict};
