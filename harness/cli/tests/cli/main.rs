//! The `scopecheck` command, run as a user runs it.

mod backends;
mod baseline;
mod broken;
mod cleanup;
mod gate;
mod generated;
mod guides;
mod headline;
mod identity;
mod init;
mod install;
mod journal;
mod judging;
mod keys;
mod recipes;
mod released;
mod reports;
mod results;
mod schedules;
mod services;
mod strategy;
mod suite;
mod support;
mod turns;
mod usage;
