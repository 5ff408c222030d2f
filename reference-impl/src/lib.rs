//! A small agent runtime that keeps authority in scope.

pub mod dotenv;
pub mod redact;
