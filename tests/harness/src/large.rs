//! Objects that are as large as a request allows, in the shapes that cost most, as compact JSON text.

use serde_json::Value;
use tokio::process::Command;

use super::{Process, Ran};

/// On the heap and the threads' stacks. Past it, an allocation fails and the relay dies.
pub const MEMORY_CAP: usize = 384 << 20;
const SIZE: usize = 500_000;

pub async fn cap_memory(process: &Process) {
    let (pid, cap) = (process.pid().to_string(), format!("--data={MEMORY_CAP}"));
    Ran::of(Command::new("prlimit").args(["--pid", &pid, &cap])).await.ok();
}

pub fn dense() -> String {
    nested(1)
}

pub fn deep() -> String {
    nested(60)
}

fn nested(levels: usize) -> String {
    format!(r#"{{"zeros":{}{}0{}}}"#, "[".repeat(levels), "0,".repeat(SIZE / 2), "]".repeat(levels))
}

/// The keys come in falling order, so that all have to be sorted.
pub fn many_keys() -> String {
    let entries: Vec<String> = (0..SIZE / 10).rev().map(|key| format!(r#""{key:05}":0"#)).collect();
    format!("{{{}}}", entries.join(","))
}

pub fn long_string() -> String {
    format!(r#"{{"text":"{}"}}"#, "a".repeat(SIZE))
}

pub fn escapes() -> String {
    format!(r#"{{"text":"{}"}}"#, r#"\u0001\n\""#.repeat(SIZE / 10))
}

/// Adds a field to an object that has some already.
pub fn with(object: Value, key: &str, json: &str) -> String {
    format!(r#"{},"{key}":{json}}}"#, object.to_string().strip_suffix('}').unwrap())
}
