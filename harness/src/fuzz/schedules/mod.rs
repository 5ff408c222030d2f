//! Generated schedules of overlapping activities.

use std::io;

use super::{Options, Progress};
use crate::{Subject, report::Report};

pub(super) fn search(
    _subject: &Subject,
    _options: &Options,
    _progress: &(dyn Fn(Progress) + Sync),
) -> io::Result<Report> {
    Err(io::Error::other("not built yet"))
}
