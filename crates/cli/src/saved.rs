//! The saved threads, as commands name them.

use toolyard::{LogError, Threads};

use crate::failure::Failure;
use crate::options::Options;

/// The id itself, or for `last` that of this folder's thread that was written last.
pub(crate) async fn id(threads: &Threads, choice: &str, options: &Options) -> Result<String, Failure> {
    if choice != "last" {
        return Ok(choice.to_owned());
    }
    let folder = options.folder()?;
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
