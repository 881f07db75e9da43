//! Reads values from the settings file and the environment, for whichever part of the relay owns them.

mod environment;
mod file;
pub mod values;
mod watch;

pub use self::environment::Environment;
pub use self::file::{File, Setting};
pub use self::watch::FileWatcher;
