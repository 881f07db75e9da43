//! Notices when the settings file changes, for `watch_config`.
//!
//! It compares the file's text rather than asking the system for notifications. Those follow one inode, and
//! Kubernetes updates a mounted ConfigMap by swapping a symbolic link further up the path.

use std::path::PathBuf;

use super::file::{File, read_text};

/// The file's text, or `None` if it cannot be read.
type Reading = Option<String>;

pub struct FileWatcher {
    path: PathBuf,
    latest: Reading,
    /// Whether `latest` has yet to be acted on.
    is_new: bool,
}

impl FileWatcher {
    /// Starts from the text that was loaded, so that a change during the relay's start is noticed too.
    pub fn of(file: &File) -> Option<Self> {
        Some(Self { path: file.path.clone()?, latest: Some(file.text().to_owned()), is_new: false })
    }

    /// Reads the file, and returns what `load` makes of it if it has changed.
    ///
    /// A file that is half written can be valid and lack its strictest rules. So a change counts only once
    /// the text is the same as at the previous call, both before and after `load`.
    pub fn poll<T>(&mut self, load: impl FnOnce() -> T) -> Option<T> {
        if !self.is_steady() || !self.is_new {
            return None;
        }
        let loaded = load();
        self.is_new = !self.is_steady();
        (!self.is_new).then_some(loaded)
    }

    /// Makes the next poll load the file again, even if it has not changed.
    pub fn retry(&mut self) {
        self.is_new = true;
    }

    fn is_steady(&mut self) -> bool {
        let reading = read_text(&self.path).ok();
        let is_steady = reading == self.latest;
        self.is_new |= !is_steady;
        self.latest = reading;
        is_steady
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_loaded_once_and_only_when_it_has_stopped_changing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let write = |text: &str| std::fs::write(&file, text).unwrap();
        let mut watcher = FileWatcher::of(&File::open(Some(file.path()), Vec::new()).unwrap()).unwrap();
        assert_eq!(watcher.poll(|| "unchanged"), None);

        write("a = ");
        assert_eq!(watcher.poll(|| "just changed"), None);
        assert_eq!(watcher.poll(|| write("a = 1")), None);
        assert_eq!(watcher.poll(|| "steady"), Some("steady"));
        assert_eq!(watcher.poll(|| "loaded already"), None);

        watcher.retry();
        assert_eq!(watcher.poll(|| "again"), Some("again"));
    }
}
