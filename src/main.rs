mod approval;
mod failure;
mod json;
mod sandbox;
mod slack;
mod text;
mod time;

fn main() {}
