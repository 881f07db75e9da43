mod approval;
mod failure;
mod json;
mod sandbox;
mod server;
mod settings;
mod slack;
mod text;
mod time;
mod webhook;

fn main() {}
