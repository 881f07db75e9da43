//! The append-only chain of events, and what is made from it.

mod chain;
mod event;
pub mod receipt;

pub use chain::{Head, Link, Point};
pub use event::{Event, Kind, Mark};
