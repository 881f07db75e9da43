mod approval;
mod json;
mod text;
mod time;
fn main() {}
