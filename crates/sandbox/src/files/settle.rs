//! Brings a commit to its end from wherever it stopped: after its last step, a failure, or the death of its process.
//!
//! What is left to do is read off the files, and undoing retraces the commit's steps, so this too may stop anywhere.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::errors::at;
use super::journal::Journal;
use super::place::{self, Place};
use super::record::{Action, Digest, Ending, Names, Progress, digest};
use crate::system;

/// A write that is cut short stops at a multiple of this.
const SECTOR: usize = 512;

pub(super) enum Outcome {
    Whole,
    Undone,
    /// Somebody changed a file meanwhile, so nothing was undone. It has a phrase for each old content that was kept.
    Left(Vec<String>),
}

pub(super) struct Settled {
    pub(super) outcome: Outcome,
    /// A phrase for each thing that could not be removed.
    pub(super) litter: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Untouched,
    /// Done, or begun.
    Applied,
    /// By somebody else.
    Changed,
}

/// On an error the journal stays, for the next start.
pub(super) fn settle(mut journal: Journal<'_>, progress: &Progress<'_>) -> io::Result<Settled> {
    let names = progress.outline.names();
    let steps: Vec<_> = names.iter().zip(&progress.actions).collect();
    let ending = match progress.ending {
        None if undo(&steps)? => None,
        None => journal.append(&Ending::Left.encode()).map(|()| Some(Ending::Left))?,
        ending => ending,
    };
    let mut files: Vec<&Path> = names.iter().map(|names| names.staged.as_path()).collect();
    let mut folders: &[&Path] = &[];
    let outcome = match ending {
        Some(Ending::Whole) => {
            files.extend(names.iter().map(|names| names.backup.as_path()));
            Outcome::Whole
        }
        Some(Ending::Left) => {
            folders = &progress.outline.folders;
            Outcome::Left(keep_old_contents(&journal, &steps)?)
        }
        None => {
            if journal.ordered && !steps.is_empty() {
                place::sync_folders(&progress.outline);
            }
            // Without its staged file, an action would pass for done.
            journal.forget_actions()?;
            folders = &progress.outline.folders;
            Outcome::Undone
        }
    };
    let mut litter: Vec<_> = (files.iter().map(|file| (file, sweep(file, Place::remove))))
        .chain(folders.iter().rev().map(|folder| (folder, sweep(folder, Place::remove_folder))))
        .filter_map(|(path, swept)| Some(format!("{} remains ({})", path.display(), swept.err()?)))
        .collect();
    litter.extend(journal.remove().err().map(|error| format!("its journal remains ({error})")));
    Ok(Settled { outcome, litter })
}

/// Undoes every action, or none and answers `false` if a file has been changed: that work may rest on the others.
fn undo(steps: &[(&Names<'_>, &Action<'_>)]) -> io::Result<bool> {
    let (mut states, mut filled) = (Vec::new(), HashSet::new());
    for (names, action) in steps.iter().rev() {
        let state = match state(names, action, filled.contains(names.path)) {
            Err(error) if place::is_absent(&error) => State::Changed,
            state => state.map_err(at(names.path))?,
        };
        match state {
            State::Changed => return Ok(false),
            State::Applied => _ = filled.insert(names.path),
            State::Untouched => {}
        }
        states.push(state);
    }
    for ((names, action), state) in steps.iter().rev().zip(states) {
        revert(names, action, state).map_err(at(names.path))?;
    }
    Ok(true)
}

/// `refilled` says that a later action has put a file at the path.
fn state(names: &Names<'_>, action: &Action<'_>, refilled: bool) -> io::Result<State> {
    let (file, staged, backup) =
        (Place::of(names.path)?, Place::of(&names.staged)?, Place::of(&names.backup)?);
    let applied_if = |ours| if ours { State::Applied } else { State::Changed };
    let (found, waiting, aside) = (file.inode()?, staged.inode()?, backup.inode()?);
    Ok(match action {
        Action::Create { .. } if found.is_none() || (waiting.is_some() && waiting != found) => {
            State::Untouched
        }
        Action::Create { new } => applied_if(holds(&file, new)?),
        Action::Replace { .. } | Action::Remove { .. } if aside.is_some() && aside == found => {
            State::Untouched
        }
        Action::Replace { old, new } if aside.is_some() => {
            let ours = if found.is_some() { holds(&file, new)? } else { waiting.is_some() };
            applied_if(ours && holds(&backup, old)?)
        }
        // Somebody has cleared the old content away.
        Action::Replace { old, new } if waiting.is_none() && old != new && holds(&file, new)? => {
            State::Changed
        }
        Action::Replace { .. } => State::Untouched,
        Action::Remove { old } if aside.is_some() => {
            applied_if((found.is_none() || refilled) && old.map_or(Ok(true), |old| holds(&backup, &old))?)
        }
        Action::Remove { .. } if found.is_none() || refilled => State::Changed,
        Action::Remove { .. } => State::Untouched,
        Action::Overwrite { inode, old, new } => match file.content()? {
            Some(content) if content == *old => State::Untouched,
            Some(content) => applied_if(found == Some(*inode) && is_between(&content, old, new)),
            None => State::Changed,
        },
    })
}

fn holds(place: &Place<'_>, expected: &Digest) -> io::Result<bool> {
    Ok(place.content()?.is_some_and(|content| digest(&content) == *expected))
}

/// Whether writing either of `old` and `new` over the other can leave `content`, if it is cut short.
fn is_between(content: &[u8], old: &[u8], new: &[u8]) -> bool {
    let over = |top: &[u8], bottom: &[u8]| [top, bottom.get(top.len()..).unwrap_or_default()].concat();
    let layers = [over(new, old), over(old, new)];
    let (length, shorter) = (content.len(), old.len().min(new.len()));
    let plausible =
        length == old.len() || length == new.len() || (length > shorter && length.is_multiple_of(SECTOR));
    plausible
        && content.chunks(SECTOR).zip((0..).step_by(SECTOR)).all(|(sector, start)| {
            layers.iter().any(|layer| layer.get(start..).is_some_and(|rest| rest.starts_with(sector)))
        })
}

fn revert(names: &Names<'_>, action: &Action<'_>, state: State) -> io::Result<()> {
    let (file, staged, backup) =
        (Place::of(names.path)?, Place::of(&names.staged)?, Place::of(&names.backup)?);
    if state == State::Applied {
        match action {
            Action::Create { .. } if staged.inode()?.is_some() => file.remove()?,
            Action::Create { .. } => file.rename(&staged)?,
            Action::Replace { .. } => backup.rename(&file)?,
            Action::Remove { .. } => backup.publish(&file)?,
            Action::Overwrite { old, .. } => overwrite(&file.open_to_write()?, old)?,
        }
    }
    // By now it is at most a second link to the file.
    sweep(&names.backup, Place::remove)
}

fn keep_old_contents(journal: &Journal<'_>, steps: &[(&Names<'_>, &Action<'_>)]) -> io::Result<Vec<String>> {
    let mut kept = Vec::new();
    for (number, (names, action)) in steps.iter().enumerate() {
        let inode = |path| Place::of(path).and_then(|place| place.inode());
        let at = match (action, inode(&names.backup)) {
            (Action::Create { .. }, _) => continue,
            (Action::Overwrite { old, .. }, _) => journal.keep(number, old)?,
            (_, Ok(None)) => continue,
            (_, Ok(aside)) if inode(names.path).is_ok_and(|found| found == aside) => {
                sweep(&names.backup, Place::remove)?;
                continue;
            }
            (_, Ok(_)) => names.backup.clone(),
            (_, Err(_)) => {
                let (path, name) =
                    (names.path.display(), names.backup.file_name().unwrap_or_default().display());
                kept.push(format!(
                    "the folder of {path} cannot be reached, and may have the old file as {name}"
                ));
                continue;
            }
        };
        kept.push(format!("the old {} is at {}", names.path.display(), at.display()));
    }
    Ok(kept)
}

/// Removes a temporary file or an empty folder, if it is there.
fn sweep<'a>(path: &'a Path, remove: fn(&Place<'a>) -> io::Result<()>) -> io::Result<()> {
    // A read-only file system refuses to remove even what it does not have.
    let removed = Place::of(path).and_then(|place| place.inode()?.map_or(Ok(()), |_| remove(&place)));
    match removed {
        Err(error) if place::is_absent(&error) || error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => removed,
    }
}

/// Changes a file's content in place, and waits for the disk.
pub(super) fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    system::write_at(file, content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}
