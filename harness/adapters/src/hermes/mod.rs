//! The recipe for Hermes Agent.

use std::path::Path;

use scopecheck_harness::Subject;

/// The Hermes that is installed in `venv`, as served by `program`.
///
/// The error says why there is no Hermes there, or why the system forbids the sandbox.
pub fn subject(_program: &Path, _venv: &Path, _sandbox: bool) -> Result<Subject, String> {
    Err("not built yet".to_owned())
}
