//! What the `scopecheck` binary shares with this crate. Outside the stable API.

pub use crate::{file::write_atomically, words::nearest};
