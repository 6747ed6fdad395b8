//! Reading files, and changing them all or not at all.

mod attributes;
mod errors;
mod journal;
mod look_alikes;
#[cfg_attr(windows, path = "files/place/windows.rs")]
mod place;
mod plan;
mod record;
mod recovery;
mod search;
mod settle;
mod transaction;
mod turns;
mod visible_paths;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    Action, CancellationToken, Concern, EnvironmentError, FileAttributes, FileChange, FileHits, FileKind,
    FileMetadata, FileQuery, ToolInvocation,
};

use self::errors::require_regular;
use self::place::Place;
pub(crate) use self::recovery::Journals;
pub(crate) use self::visible_paths::VisiblePaths;
use crate::policy::{Policy, Write};
use crate::system;

pub(crate) async fn metadata(
    visible_paths: VisiblePaths,
    path: &Path,
) -> Result<Option<FileMetadata>, EnvironmentError> {
    let path = path.to_owned();
    blocking(move || {
        system::check_spelling(&path)?;
        let (name, path) =
            match visible_paths.name(&path).and_then(|name| Ok((name, visible_paths.file(&path)?))) {
                Ok(both) => both,
                // A loop of links, or a file where a folder should be.
                Err(EnvironmentError::Io(_)) => (path.clone(), path),
                Err(refusal) => return Err(refusal),
            };
        // A link that leads nowhere is still something.
        let found = match fs::metadata(&path).or_else(|_| fs::symlink_metadata(&name)) {
            Ok(found) => found,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        let kind = match found.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Directory,
            _ => FileKind::Other,
        };
        let mut metadata = FileMetadata::new(kind, found.len());
        (metadata.is_link, metadata.mode) = (name.is_symlink(), Some(system::mode(&found) & 0o777));
        Ok(Some(metadata))
    })
    .await
}

pub(crate) async fn attributes(
    visible_paths: VisiblePaths,
    path: &Path,
) -> Result<FileAttributes, EnvironmentError> {
    let path = path.to_owned();
    blocking(move || Ok(attributes::of(&open_regular(&visible_paths.file(&path)?)?.0)?)).await
}

pub(crate) async fn read(
    visible_paths: VisiblePaths,
    path: &Path,
    max_bytes: u64,
) -> Result<Vec<u8>, EnvironmentError> {
    let path = path.to_owned();
    blocking(move || {
        let (file, found) = open_regular(&visible_paths.file(&path)?)?;
        let mut content = Vec::new();
        if found.len() <= max_bytes {
            file.take(max_bytes.saturating_add(1)).read_to_end(&mut content)?;
        }
        if found.len().max(content.len() as u64) > max_bytes {
            let message = format!("the file is larger than the limit of {max_bytes} bytes");
            return Err(io::Error::new(ErrorKind::FileTooLarge, message).into());
        }
        Ok(content)
    })
    .await
}

pub(crate) async fn look_alikes(
    visible_paths: VisiblePaths,
    path: &Path,
) -> Result<Vec<PathBuf>, EnvironmentError> {
    let path = path.to_owned();
    blocking(move || Ok(look_alikes::find(&visible_paths, &path))).await
}

pub(crate) async fn search(
    visible_paths: VisiblePaths,
    query: FileQuery,
) -> Result<FileHits, EnvironmentError> {
    let stop = CancellationToken::new();
    let _on_drop = stop.clone().drop_guard();
    blocking(move || search::run(&visible_paths, &query, &stop)).await
}

pub(crate) async fn commit(
    policy: &Policy,
    visible_paths: VisiblePaths,
    journals: &Journals,
    call: &ToolInvocation,
    changes: Vec<FileChange>,
    earlier: BTreeMap<PathBuf, FileAttributes>,
) -> Result<(), EnvironmentError> {
    if changes.is_empty() {
        return Ok(());
    }
    let shown = changes;
    let (changes, writes) = locate(&visible_paths, &shown).await?;
    policy
        .enforce(call, Action::FileChanges(&shown), policy.judge_writes(&writes, visible_paths.0.as_ref())?)
        .await?;

    let paths = shown.iter().flat_map(FileChange::paths).zip(changes.iter().flat_map(FileChange::paths));
    let located = paths.filter_map(|(shown, path)| Some((path.to_owned(), earlier.get(shown)?.clone())));
    let mut earlier: BTreeMap<_, _> = located.collect();
    earlier.values_mut().for_each(|like| attributes::disarm(like, visible_paths.0.is_some()));

    let journals = journals.clone();
    let cancellation = call.cancellation().clone();
    blocking(move || {
        let _turn = turns::Turn::take(&writes.iter().map(|write| &*write.path).collect::<Vec<_>>());
        let steps = plan::plan(&changes, &earlier)?;
        if plan::writes(&steps) != writes {
            return Err(EnvironmentError::Refused(
                "write rejected: a link changed where one of its paths leads. Check the paths, and send it again."
                    .into(),
            ));
        }
        if cancellation.is_cancelled() {
            return Err(EnvironmentError::Refused(
                "write rejected: the call was cancelled, and no file was changed.".into(),
            ));
        }
        transaction::run(&steps, journals.folder())?;
        for folder in plan::emptied(&changes, &steps) {
            // One that holds anything stays.
            _ = Place::of(&folder).and_then(|place| place.remove_folder());
        }
        Ok(())
    })
    .await
}

/// Runs `work` off the async threads. It goes on to its end if the future is dropped.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, EnvironmentError> + Send + 'static,
) -> Result<T, EnvironmentError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| io::Error::other("the file operation was cut short"))?
}

fn open_regular(path: &Path) -> io::Result<(File, fs::Metadata)> {
    // Opening a device can have effects, so look first; and look again, in case of a swap.
    require_regular(&fs::metadata(path)?)?;
    let file = Place::of(path)?.open_to_read()?;
    let found = file.metadata()?;
    require_regular(&found)?;
    Ok((file, found))
}

/// What must be approved before these changes are committed.
pub(crate) async fn judge(
    policy: &Policy,
    visible_paths: VisiblePaths,
    changes: &[FileChange],
) -> Result<Option<Concern>, EnvironmentError> {
    if changes.is_empty() {
        return Ok(None);
    }
    match locate(&visible_paths, changes).await {
        Ok((_, writes)) => policy.judge_writes(&writes, visible_paths.0.as_ref()),
        // A fault is no refusal. The commit judges again, and reports it.
        Err(EnvironmentError::Io(_)) => Ok(None),
        Err(refusal) => Err(refusal),
    }
}

/// The changes with the paths that this process has for them, and the places that they would write.
async fn locate(
    visible_paths: &VisiblePaths,
    shown: &[FileChange],
) -> Result<(Vec<FileChange>, Vec<Write>), EnvironmentError> {
    let changes = shown.iter().map(|change| visible_paths.change(change)).collect::<Result<Vec<_>, _>>()?;
    blocking(move || {
        let writes = plan::writes(&plan::plan(&changes, &BTreeMap::new())?);
        Ok((changes, writes))
    })
    .await
}
