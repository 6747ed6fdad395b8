//! Carries out a plan: stages every new file, swaps them in, and undoes it all on a failure.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::at;
use super::place::Place;
use super::plan::{Kind, Step};

pub(super) fn run(steps: &[Step<'_>]) -> io::Result<()> {
    let mut journal = Journal(Vec::new());
    let Err(error) = journal.apply(steps) else {
        journal.finish();
        return Ok(());
    };
    let outcome = match journal.roll_back().as_slice() {
        [] => "No file was changed.".to_owned(),
        failures => format!("Undoing the other changes failed too; tell the user: {}", failures.join("; ")),
    };
    Err(io::Error::new(error.kind(), format!("{error}. {outcome}")))
}

/// What has been done so far.
struct Journal<'a>(Vec<Done<'a>>);

enum Done<'a> {
    MadeFolder(&'a Path),
    Staged(PathBuf),
    Created(&'a Path),
    SetAside { path: &'a Path, backup: PathBuf },
    Overwrote { path: &'a Path, file: File, old: &'a [u8] },
}

impl<'a> Journal<'a> {
    fn apply(&mut self, steps: &'a [Step<'a>]) -> io::Result<()> {
        let staged: Vec<_> = steps.iter().map(|step| temporary(&step.path)).collect();
        for (step, staged) in steps.iter().zip(&staged) {
            match &step.kind {
                Kind::Create { new, like } => {
                    self.make_folders(&step.path).and_then(|()| self.stage(staged, new, like.as_ref()))
                }
                Kind::Replace { new, like } => self.stage(staged, new, Some(like)),
                Kind::Overwrite { .. } | Kind::Remove => Ok(()),
            }
            .map_err(at(&step.path))?;
        }
        steps
            .iter()
            .zip(&staged)
            .try_for_each(|(step, staged)| self.install(step, staged).map_err(at(&step.path)))
    }

    fn make_folders(&mut self, file: &'a Path) -> io::Result<()> {
        let missing: Vec<_> = file.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            let place = Place::of(folder)?;
            match rustix::fs::mkdirat(&place.folder, place.name, Mode::from_raw_mode(0o777)) {
                Ok(()) => self.0.push(Done::MadeFolder(folder)),
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn stage(&mut self, staged: &Path, content: &[u8], like: Option<&Metadata>) -> io::Result<()> {
        // The content of a private file must not be readable on its way.
        let mode = Mode::from_raw_mode(if like.is_some() { 0o600 } else { 0o666 });
        let mut file = Place::of(staged)?.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
        self.0.push(Done::Staged(staged.to_owned()));
        file.write_all(content)?;
        let Some(like) = like else { return Ok(()) };
        // Only root can give a file away. Set-id bits must not pass to another owner.
        let mut bits = 0o7777;
        if fchown(&file, Some(like.uid()), Some(like.gid())).is_err() {
            bits = if fchown(&file, None, Some(like.gid())).is_ok() { 0o3777 } else { 0o1777 };
        }
        file.set_permissions(Permissions::from_mode(like.mode() & bits))?;
        // The old content is about to go, so the new must survive a crash.
        file.sync_data()
    }

    fn install(&mut self, step: &'a Step<'a>, staged: &Path) -> io::Result<()> {
        let path = step.path.as_path();
        let place = Place::of(path)?;
        match &step.kind {
            Kind::Create { .. } => {
                Place::of(staged)?.publish(&place)?;
                self.0.push(Done::Created(path));
            }
            Kind::Replace { .. } => {
                let backup = temporary(path);
                let aside = Place::of(&backup)?;
                // With a link, a reader never finds the file missing.
                place.link(&aside).or_else(|_| place.rename(&aside))?;
                self.0.push(Done::SetAside { path, backup });
                Place::of(staged)?.rename(&place)?;
            }
            Kind::Overwrite { old, new, like } => {
                let file = place.open(OFlags::WRONLY, Mode::empty())?;
                let found = file.metadata()?;
                if (found.dev(), found.ino()) != (like.dev(), like.ino()) {
                    return Err(io::Error::other("another file took its place"));
                }
                let written = overwrite(&file, new);
                self.0.push(Done::Overwrote { path, file, old });
                written?;
            }
            Kind::Remove => {
                let backup = temporary(path);
                place.rename(&Place::of(&backup)?)?;
                self.0.push(Done::SetAside { path, backup });
            }
        }
        Ok(())
    }

    fn finish(self) {
        for done in self.0 {
            if let Done::Staged(path) | Done::SetAside { backup: path, .. } = done
                && let Err(error) = remove(&path, AtFlags::empty())
            {
                tracing::warn!(path = %path.display(), %error, "a temporary file could not be removed");
            }
        }
    }

    /// Undoes everything, and describes what it could not.
    fn roll_back(self) -> Vec<String> {
        let undo = |done: Done<'_>| {
            let (result, left) = match &done {
                Done::MadeFolder(path) => {
                    (remove(path, AtFlags::REMOVEDIR), format!("{} remains", path.display()))
                }
                Done::Staged(path) => (remove(path, AtFlags::empty()), format!("{} remains", path.display())),
                Done::Created(path) => {
                    (remove(path, AtFlags::empty()), format!("{} remains", path.display()))
                }
                Done::SetAside { path, backup } => {
                    (restore(backup, path), format!("the old {} is at {}", path.display(), backup.display()))
                }
                Done::Overwrote { path, file, old } => {
                    (overwrite(file, old), format!("{} is not restored", path.display()))
                }
            };
            result.err().map(|error| format!("{left} ({error})"))
        };
        self.0.into_iter().rev().filter_map(undo).collect()
    }
}

/// A fresh name beside `path`, so that a rename stays on one file system.
fn temporary(path: &Path) -> PathBuf {
    path.with_file_name(format!(".toolyard-{:016x}.tmp", fastrand::u64(..)))
}

fn remove(path: &Path, flags: AtFlags) -> io::Result<()> {
    Place::of(path)?.remove(flags)
}

fn restore(backup: &Path, path: &Path) -> io::Result<()> {
    let backup = Place::of(backup)?;
    backup.rename(&Place::of(path)?)?;
    // A rename between two links to one file leaves both.
    backup.remove(AtFlags::empty())
}

fn overwrite(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}
