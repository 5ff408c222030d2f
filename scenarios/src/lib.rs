//! scopecheck's built-in scenarios, as data. `scopecheck_harness::Scenario` reads them.

/// The id and the TOML text of each scenario, in the order of their ids.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
