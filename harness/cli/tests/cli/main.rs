//! The `scopecheck` command, run as a user runs it.

mod backends;
mod baseline;
mod broken;
mod cleanup;
mod generated;
mod headline;
mod init;
mod readme;
mod reports;
mod schedules;
mod suite;
mod support;
mod usage;
