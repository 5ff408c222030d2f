//! What the `scopecheck` binary shares with this crate. Outside the stable API.

pub use crate::{
    baseline::{Baseline, SavedCases},
    engine::{
        doctor::{Health, doctor},
        sweep::{LARGEST_DOCUMENT, requests_for},
        witness::answer_as_tool_server,
    },
    family::flow::flow_table,
    file::{Problem, read_text, write_atomically},
    process::end_as,
    report::{
        escape::{inert_json, one_line, printable},
        html::html,
        junit::junit,
        markdown::markdown,
        merge::{Column, compare, merge},
        record::{Record, Status},
        shard::Shard,
        terminal::{Detail, conclusion, overview, side_by_side},
    },
    role::ALL as ROLES,
    scenario::Skip,
    schema::{protocol_schema, report_schema, scenario_schema},
    words::nearest,
};

/// The folder that this crate was built from, which a new Rust adapter can depend on.
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
