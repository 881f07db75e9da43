//! The real binary, against a stand-in for Slack. With `SIGNOFF_TEST_POSTGRES` set to a server's URL, each
//! test uses a schema of its own there instead of SQLite.

mod aap;
mod absence;
mod actionbox;
mod architecture;
mod asking;
mod blocked;
mod budgets;
mod bursts;
mod console;
mod conversations;
mod dev;
mod discord;
mod edits;
mod feed;
mod gateway;
mod grants;
mod history;
mod leavers;
mod matrix;
mod openapi;
mod operations;
mod questions;
mod quorums;
mod released;
mod reminders;
mod reviewer_tokens;
mod rules;
mod settings;
mod shell_gate;
mod shown;
mod slack;
mod sso;
mod starting;
mod suggest;
mod teams;
mod telegram;
mod tls;
mod tokens;
mod trying_rules;
mod using;
mod webhooks;

use slack_sandbox as sandbox;
