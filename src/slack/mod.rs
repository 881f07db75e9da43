//! Everything Slack-shaped.

pub mod cards;
mod names;

pub use self::names::{NAMES, PLATFORM};
