//! What the `scopecheck` binary shares with this crate. Outside the stable API.

pub use crate::{
    file::write_atomically,
    report::{
        escape::{one_line, printable},
        record::{Record, Status},
        terminal::{conclusion, rule_lines, scenario_lines},
    },
    words::nearest,
};
