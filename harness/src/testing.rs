//! One test for each scenario, under `cargo test` or nextest.
