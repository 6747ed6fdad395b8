//! Where journals are kept, and the settling of those whose process has died.

use std::env;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolyard_extension_api::EnvironmentError;

use super::journal::Folder;
use super::record::{Progress, Unreadable};
use super::settle::{Outcome, Settled, settle};
use crate::system;

/// How many of a commit's paths a message names.
const MAX_NAMED: usize = 10;

/// An environment's folder of journals. Clones share one recovery.
#[derive(Clone, Debug)]
pub(crate) struct Journals {
    folder: PathBuf,
    recovered: Arc<OnceLock<Vec<String>>>,
}

impl Default for Journals {
    fn default() -> Self {
        Self { folder: default_journal_dir(), recovered: Arc::default() }
    }
}

impl Journals {
    /// In `folder`, or in the default one if the user cannot write there.
    pub(crate) fn at(folder: PathBuf) -> Self {
        match writable_part(&folder) {
            Some(_) => Self { folder, recovered: Arc::default() },
            None => Self::default(),
        }
    }

    /// It may not exist yet. Whoever can write in it can have any of the user's files changed.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Settles the dead journals, the first time, and says what became of each.
    pub(crate) fn recover(&self) -> &[String] {
        self.recovered.get_or_init(|| {
            let notes = recover_all(&self.folder).unwrap_or_else(|error| {
                vec![format!(
                    "cannot look for interrupted file changes in {}: {error}",
                    self.folder.display()
                )]
            });
            notes.iter().for_each(|note| tracing::info!("{note}"));
            notes
        })
    }

    /// Waits until the recovery has run.
    pub(crate) async fn ready(&self) -> Result<(), EnvironmentError> {
        if self.recovered.get().is_some() {
            return Ok(());
        }
        let journals = self.clone();
        super::blocking(move || {
            journals.recover();
            Ok(())
        })
        .await
    }
}

/// In the user's state folder, or in the temporary one for a user who has none to write in.
fn default_journal_dir() -> PathBuf {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    // Under `sudo` the variables may name somebody else's home.
    let own = |path: &Path| path.metadata().is_ok_and(|found| system::is_the_users(&found));
    (state.into_iter().chain(env::home_dir().map(|home| home.join(".local/state"))))
        .map(|state| state.join("toolyard/journal"))
        .find(|folder| folder.is_absolute() && writable_part(folder).is_some_and(own))
        .unwrap_or_else(|| env::temp_dir().join(system::name_for_user("toolyard-journal")))
}

/// As much of the path as exists, if that is a folder in which the user can write.
fn writable_part(path: &Path) -> Option<&Path> {
    let part = path.ancestors().find(|part| part.exists())?;
    (part.is_dir() && system::may_write_in(part)).then_some(part)
}

fn recover_all(path: &Path) -> io::Result<Vec<String>> {
    let folder = match Folder::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        folder => folder?,
    };
    let note = |name: &OsStr| {
        recover(&folder, name).unwrap_or_else(|error| {
            let journal = path.join(name);
            Some(format!("the interrupted file changes in {} were not recovered: {error}", journal.display()))
        })
    };
    Ok(folder.list()?.iter().filter_map(|name| note(name)).collect())
}

fn recover(folder: &Folder<'_>, name: &OsStr) -> io::Result<Option<String>> {
    let Some(mut journal) = folder.adopt(name)? else { return Ok(None) };
    let bytes = journal.read()?;
    let (progress, ends) = Progress::decode(&bytes).map_err(|why| {
        io::Error::other(match why {
            Unreadable::OtherVersion => "that journal is for a newer version of Toolyard",
            Unreadable::Damaged => "that journal is damaged, and can be deleted",
        })
    })?;
    journal.ends = ends;
    let Settled { outcome, litter } = settle(journal, &progress)?;
    if progress.outline.paths.is_empty() {
        return Ok(None);
    }
    let (fate, kept) = match outcome {
        Outcome::Whole => ("finished", Vec::new()),
        Outcome::Undone => ("undone", Vec::new()),
        Outcome::Left(kept) => {
            ("left as it is, perhaps partly made, because its files have changed since", kept)
        }
    };
    let summary = format!("an interrupted change to {} was {fate}", list(progress.outline.paths));
    Ok(Some([vec![summary], kept, litter].concat().join("; ")))
}

fn list(mut paths: Vec<&Path>) -> String {
    paths.sort();
    paths.dedup();
    let mut named: Vec<_> = paths.iter().take(MAX_NAMED).map(|path| path.display().to_string()).collect();
    named.extend((paths.len() > MAX_NAMED).then(|| format!("and {} more", paths.len() - MAX_NAMED)));
    named.join(", ")
}
