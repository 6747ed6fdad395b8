//! The saved threads, as commands name them.

use std::path::{Path, PathBuf};

use toolyard::{LogError, Threads};

use crate::args::Options;
use crate::config;
use crate::config::store::StoreChoice;
use crate::failure::Failure;

/// Those of the configured store, for a command that has no agent yet.
pub(crate) fn threads(options: &Options, home: &Path) -> Result<Threads, Failure> {
    StoreChoice::take(&mut config::load(options, home)?, home)?.open().map(Threads::new)
}

/// The folder of `-C`, or else the current one, as a thread remembers it.
pub(crate) fn folder(options: &Options) -> Result<PathBuf, Failure> {
    let folder = options.directory.as_deref().unwrap_or(Path::new("."));
    folder.canonicalize().map_err(|error| {
        Failure::Usage(format!("cannot work in {}: {error}; -C takes a folder", folder.display()))
    })
}

/// The id itself, or for `last` that of this folder's thread that was written last.
pub(crate) async fn id(threads: &Threads, choice: &str, options: &Options) -> Result<String, Failure> {
    if choice != "last" {
        return Ok(choice.to_owned());
    }
    let folder = folder(options)?;
    threads.last_in(&folder).await.map_err(failure)?.map(|thread| thread.id).ok_or_else(|| {
        Failure::Usage(format!(
            "there is no thread of the folder {} yet; `toolyard threads list --all` has those of every folder",
            folder.display()
        ))
    })
}

pub(crate) fn failure(error: LogError) -> Failure {
    match error {
        LogError::NotFound(ref place) if place.starts_with("postgres:") => Failure::Usage(format!(
            "{error}; give an id from `toolyard threads list --all`, or bring older threads with `toolyard threads import`"
        )),
        LogError::NotFound(_) | LogError::InvalidId(_) => {
            Failure::Usage(format!("{error}; give `last`, or an id from `toolyard threads list --all`"))
        }
        LogError::TooFewTurns { finished: 0, .. } => {
            Failure::Usage(format!("{error}; let a turn finish first"))
        }
        LogError::TooFewTurns { .. } => Failure::Usage(format!("{error}; lower --turns, or leave it out")),
        _ => Failure::Failed(error.to_string()),
    }
}
