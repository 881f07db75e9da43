mod approval;
mod delivery;
mod failure;
mod history;
mod json;
mod keys;
mod principal;
mod relay;
mod sandbox;
mod server;
mod settings;
mod slack;
mod store;
mod text;
mod time;
mod webhook;

fn main() {}
