//! The black-box driver, its Hermes recipe, and templates for new adapters. Outside the stable API.

pub mod hermes;
pub mod template;

use std::{ffi::OsString, process::ExitCode};

/// The first argument with which a program must hand the rest to [`main`].
pub const ENTRY: &str = "__black-box";

/// Runs a black-box adapter.
pub fn main(_args: Vec<OsString>) -> ExitCode {
    ExitCode::FAILURE
}
