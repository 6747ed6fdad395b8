//! Carries out a plan: stages every new file and swaps them in, each only after the journal has said so.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use toolyard_extension_api::FileAttributes;

use super::attributes;
use super::errors::at;
use super::journal::{Folder, Journal, unwritable};
use super::place::{self, Place};
use super::plan::{Kind, Step};
use super::record::{Action, Ending, Names, Outline, Progress, digest};
use super::settle::{Outcome, Settled, overwrite, settle};
use crate::system::Inode;

const UNCHANGED: &str = "No file was changed.";

pub(super) fn run(steps: &[Step<'_>], journals: &Path) -> io::Result<()> {
    let failed =
        |error: io::Error, outcome: &str| io::Error::new(error.kind(), format!("{error}. {outcome}"));
    let unjournaled = |error| failed(unwritable(journals)(error), UNCHANGED);
    let folder = Folder::make(journals).map_err(unjournaled)?;
    let mut journal = folder.begin().map_err(unjournaled)?;
    let mut progress = Progress { outline: outline(steps), ..Progress::default() };
    let applied = apply(steps, &mut journal, &mut progress);
    let trouble = match settle(journal, &progress) {
        Ok(Settled { outcome: Outcome::Left(kept), litter }) => {
            [vec!["something else changed one of the files meanwhile".to_owned()], kept, litter].concat()
        }
        Ok(Settled { litter, .. }) => litter,
        Err(error) => vec![format!("{error}; the next start tries again")],
    }
    .join("; ");
    match applied {
        Ok(()) if trouble.is_empty() => {}
        Ok(()) => tracing::warn!(trouble, "a commit could not tidy up"),
        Err(error) if trouble.is_empty() => return Err(failed(error, UNCHANGED)),
        Err(error) => {
            return Err(failed(
                error,
                &format!("Undoing the other changes failed too; tell the user: {trouble}"),
            ));
        }
    }
    Ok(())
}

fn outline<'a>(steps: &'a [Step<'_>]) -> Outline<'a> {
    let paths: Vec<_> = steps.iter().map(|step| step.path.as_path()).collect();
    let missing = |file: &&'a Path| file.ancestors().skip(1).take_while(|folder| !folder.exists());
    let folders: BTreeSet<_> = paths.iter().flat_map(missing).collect();
    Outline { id: fastrand::u64(..), folders: folders.into_iter().collect(), paths }
}

fn apply<'a>(steps: &[Step<'a>], journal: &mut Journal<'_>, progress: &mut Progress<'a>) -> io::Result<()> {
    let names = progress.outline.names();
    journal.append(&progress.outline.encode())?;
    for folder in &progress.outline.folders {
        Place::of(folder).and_then(|place| place.make_folder()).map_err(at(folder))?;
    }
    let stage = |(step, names): (&Step<'a>, &Names<'_>)| {
        stage(&step.kind, &names.staged, steps.len() == 1).map_err(at(names.path))
    };
    let actions = steps.iter().zip(&names).map(stage).collect::<io::Result<Vec<_>>>()?;

    // One rename is whole or absent by itself.
    journal.ordered = matches!(actions[..], [Action::Overwrite { .. }] | [_, _, ..]);
    journal.append(&Action::encode(&actions))?;
    for (action, names) in actions.into_iter().zip(&names) {
        install(action, names, || progress.actions.push(action)).map_err(at(names.path))?;
    }
    if journal.ordered {
        place::sync_folders(&progress.outline);
    }
    journal.append(&Ending::Whole.encode())?;
    progress.ending = Some(Ending::Whole);
    Ok(())
}

/// Prepares a step without changing its file, and decides how it is done.
fn stage<'a>(kind: &Kind<'a>, staged: &Path, alone: bool) -> io::Result<Action<'a>> {
    let staged = Place::of(staged)?;
    Ok(match *kind {
        Kind::Remove { old } => Action::Remove { old: old.map(digest) },
        Kind::Create { new, like: None } => {
            let file = write_new(&staged, new, 0o666)?;
            // Alone, it takes the place of nothing that a power cut could lose.
            if !alone {
                file.sync_all()?;
            }
            Action::Create { new: digest(new) }
        }
        Kind::Create { new, like: Some(ref like) } => {
            write_like(&staged, new, like)?.map_err(|error| {
                let message = format!("{error}; update the file where it is, and move it with a command");
                io::Error::new(error.kind(), message)
            })?;
            Action::Create { new: digest(new) }
        }
        Kind::Restore { new, ref like } => {
            let file = write_new(&staged, new, 0o600)?;
            attributes::give_permitted(like, &file)?;
            file.sync_all()?;
            Action::Create { new: digest(new) }
        }
        Kind::Update { old, new, ref found, ref like } => {
            let in_place = Action::Overwrite { inode: found.number, old, new };
            // On Windows only that keeps its access list and its other streams.
            if kind.is_shared() || cfg!(windows) {
                return Ok(in_place);
            }
            match write_like(&staged, new, like) {
                Ok(Ok(())) => Action::Replace { old: digest(old), new: digest(new) },
                Ok(Err(_)) => staged.remove().map(|()| in_place)?,
                // The file is writable, though its folder is not.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => in_place,
                Err(error) => return Err(error),
            }
        }
    })
}

fn write_new(place: &Place<'_>, content: &[u8], mode: u16) -> io::Result<File> {
    let mut file = place.create(mode)?;
    file.write_all(content)?;
    Ok(file)
}

/// Writes the successor of a file. The inner error says why it cannot have that file's attributes.
fn write_like(place: &Place<'_>, content: &[u8], like: &FileAttributes) -> io::Result<io::Result<()>> {
    // The content of a private file must not be readable on its way.
    let file = write_new(place, content, 0o600)?;
    let given = attributes::give(like, &file);
    if given.is_ok() {
        // The old content is about to go, so the new must survive a power cut.
        file.sync_all()?;
    }
    Ok(given)
}

/// Calls `begun` as soon as there is something to undo.
fn install(action: Action<'_>, names: &Names<'_>, begun: impl FnOnce()) -> io::Result<()> {
    let place = Place::of(names.path)?;
    match action {
        Action::Create { .. } => Place::of(&names.staged)?.publish(&place).map(|()| begun()),
        Action::Remove { .. } => place.rename(&Place::of(&names.backup)?).map(|()| begun()),
        Action::Replace { .. } => {
            let aside = Place::of(&names.backup)?;
            // With a link, a reader never finds the file missing.
            place.link(&aside).or_else(|_| place.rename(&aside))?;
            begun();
            Place::of(&names.staged)?.rename(&place)
        }
        Action::Overwrite { inode, new, .. } => {
            let file = place.open_to_write()?;
            if Inode::of(&file)?.number != inode {
                return Err(io::Error::other("another file took its place"));
            }
            begun();
            overwrite(&file, new)
        }
    }
}
