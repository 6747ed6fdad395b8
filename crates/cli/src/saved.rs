//! The saved threads, as commands name them.

use toolyard::patch::{UndoError, Undone};
use toolyard::threads::Threads;
use toolyard::{LogError, Thread};
use toolyard_config::Host;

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

/// `option` is how this command asks for an undo in part.
pub(crate) async fn undo(
    host: &Host,
    thread: &Thread,
    is_partial: bool,
    option: &str,
) -> Result<Undone, Failure> {
    let undone = if is_partial { host.undo_partly(thread).await } else { host.undo(thread).await };
    undone.map_err(|error| match error {
        UndoError::Changed(_) | UndoError::NotKept(_) => Failure::Failed(format!(
            "{error}; {option} leaves that, undoes the rest, and opens the way to earlier turns"
        )),
        error => Failure::Failed(error.to_string()),
    })
}
