//! Everything Slack-shaped.

pub mod cards;
