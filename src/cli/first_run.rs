//! Keeps a command that was run without the relay's settings from making a second, empty database.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Result, bail};

use crate::settings::{DEFAULT_DATA_DIR, Settings};
use crate::store::{SQLITE_FILE, create_private_folder};

const NOTE_FILE: &str = "database-elsewhere.txt";
const NOTE: &str = "The relay that uses this folder keeps its data where SIGNOFF_DATABASE_URL says.\n\
    While this file is here, `signoff token create` makes no database in the folder.\n";

/// Leaves a note in the data folder if the database is not there, for commands that cannot see the relay's
/// environment.
pub fn note_database_elsewhere(settings: &Settings) {
    let folder = &settings.data_dir;
    let is_in_use = folder.exists() || folder.as_os_str() != DEFAULT_DATA_DIR;
    if settings.database_url.is_none() || !is_in_use || usual_database(settings).exists() {
        return;
    }
    // With the database elsewhere, the folder need not be writable.
    if let Err(error) =
        create_private_folder(folder).and_then(|()| Ok(fs::write(folder.join(NOTE_FILE), NOTE)?))
    {
        tracing::debug!(%error, "cannot leave a note in the data folder");
    }
}

/// Fails if a new database would be made although the relay probably has another. Otherwise returns the file
/// that will be made, if any.
pub fn check_new_database(settings: &Settings) -> Result<Option<PathBuf>> {
    let file = usual_database(settings);
    if settings.database_url.is_some() || file.exists() {
        return Ok(None);
    }
    let note = settings.data_dir.join(NOTE_FILE);
    let sign = if note.exists() {
        format!("{} says that the relay uses SIGNOFF_DATABASE_URL, which is not set here", note.display())
    } else if env::var_os("SUDO_USER").is_some() && settings.given_platforms().next().is_none() {
        "sudo does not pass on the relay's environment".to_owned()
    } else {
        return Ok(Some(file));
    };
    bail!(
        "there is no database at {0}, and none was made, because {sign}. Run this with the relay's settings \
         and secrets, as deploy/signoff-admin does. If you do want a new database there, start the relay \
         first, or set SIGNOFF_DATABASE_URL=sqlite:{0}",
        file.display()
    )
}

fn usual_database(settings: &Settings) -> PathBuf {
    settings.data_dir.join(SQLITE_FILE)
}
