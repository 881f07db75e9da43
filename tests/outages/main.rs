//! What `cargo test` leaves out because it needs more than Rust: PostgreSQL's `initdb`, `faketime` and `prlimit`.

#[path = "../it/harness/mod.rs"]
mod harness;
#[path = "../../src/sandbox/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use a part of it")]
mod sandbox;

mod clocks;
mod database;
mod freezing;
mod moving;
