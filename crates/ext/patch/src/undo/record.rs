//! Notes what a commit is about to replace.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{Environment, FileAttributes, FileChange};

use super::store::{Before, Entry, Index, Store, TurnFolder, digest};

const MAX_TURN_BYTES: u64 = 64 << 20;

/// What only the environment knows of a commit's paths.
pub(super) struct Seen {
    environment_id: String,
    places: HashMap<PathBuf, Place>,
    new_folders: BTreeSet<PathBuf>,
}

struct Place {
    resolved: PathBuf,
    attributes: Option<FileAttributes>,
    /// Whether the link itself changes, and not the file that it leads to.
    is_link: bool,
}

pub(super) async fn look(environment: &dyn Environment, changes: &[FileChange]) -> Seen {
    let (mut places, mut new_folders, mut asked) = (HashMap::new(), BTreeSet::new(), HashSet::new());
    for change in changes {
        for path in change.paths() {
            let found = environment.metadata(path).await.ok().flatten();
            let is_link =
                found.is_some_and(|found| found.is_link) && !matches!(change, FileChange::Update { .. });
            let resolved = if is_link { path.to_owned() } else { environment.resolve(path) };
            for folder in resolved.ancestors().skip(1).filter(|_| found.is_none()) {
                if !asked.insert(folder.to_owned()) || !matches!(environment.metadata(folder).await, Ok(None))
                {
                    break;
                }
                new_folders.insert(folder.to_owned());
            }
            let attributes = match found.filter(|_| !is_link) {
                Some(found) => {
                    environment.attributes(path).await.unwrap_or_else(|_| found.mode.map(FileAttributes::new))
                }
                None => None,
            };
            places.insert(path.to_owned(), Place { resolved, attributes, is_link });
        }
    }
    Seen { environment_id: environment.info().id, places, new_folders }
}

/// A note whose commit may yet fail.
pub(super) struct Noted {
    folder: TurnFolder,
    earlier: Option<Index>,
    added: Vec<String>,
}

impl Noted {
    pub(super) fn confirm(self, store: &Store) -> io::Result<()> {
        if self.earlier.is_none() { store.drop_oldest() } else { Ok(()) }
    }

    pub(super) fn withdraw(self) -> io::Result<()> {
        let Some(earlier) = &self.earlier else { return self.folder.remove() };
        self.folder.set_index(earlier)?;
        self.added.iter().try_for_each(|name| self.folder.remove_file(name))
    }
}

pub(super) fn note(store: &Store, turn: &str, seen: &Seen, changes: &[FileChange]) -> io::Result<Noted> {
    // An index that cannot be read is another turn's.
    let mut noted = match store.last().ok().flatten().filter(|(_, index, _)| index.turn == turn) {
        Some((folder, index, _)) => Noted { folder, earlier: Some(index), added: Vec::new() },
        None => Noted { folder: store.begin()?, earlier: None, added: Vec::new() },
    };
    let mut index = noted.earlier.clone().unwrap_or_else(|| Index::new(turn));
    if index.gap.is_none()
        && let Err(error) =
            extend(&mut index, &mut noted, seen, changes).and_then(|()| noted.folder.set_index(&index))
    {
        noted.folder.set_index(&{
            let mut index = Index::new(turn);
            index.gap = Some(error.to_string());
            index
        })?;
    }
    Ok(noted)
}

/// What happens at one path.
enum Step<'a> {
    /// With the content, if that was read.
    Remove(Option<&'a [u8]>),
    Update(&'a [u8], &'a [u8]),
    Fill(&'a [u8]),
}

fn steps(change: &FileChange) -> Vec<(&Path, Step<'_>)> {
    match change {
        FileChange::Create { path, new } => vec![(path, Step::Fill(new))],
        FileChange::Update { path, old, new } => vec![(path, Step::Update(old, new))],
        FileChange::Move { path, to, old, new } => {
            vec![(path, Step::Remove(Some(old))), (to, Step::Fill(new))]
        }
        FileChange::Delete { path, old } => vec![(path, Step::Remove(old.as_deref()))],
        _ => Vec::new(),
    }
}

fn extend(index: &mut Index, noted: &mut Noted, seen: &Seen, changes: &[FileChange]) -> io::Result<()> {
    let entries = index.environments.values().flat_map(|tree| tree.files.values());
    let kept = entries.filter_map(|entry| match &entry.before {
        Before::File { digest, .. } => Some(digest.clone()),
        _ => None,
    });
    let mut kept: HashSet<_> = kept.collect();
    let tree = index.environments.entry(seen.environment_id.clone()).or_default();
    tree.new_folders.extend(seen.new_folders.iter().cloned());

    let mut steps: Vec<_> = changes.iter().flat_map(steps).collect();
    steps.sort_by_key(|(_, step)| matches!(step, Step::Fill(_)));
    for (path, step) in steps {
        let place = &seen.places[path];
        let (old, after) = match step {
            Step::Remove(old) => (old.filter(|_| !place.is_link), None),
            Step::Update(old, new) => (Some(old), Some(digest(new))),
            Step::Fill(new) => (None, Some(digest(new))),
        };
        if let Some(entry) = tree.files.get_mut(&place.resolved) {
            let is_unread = matches!(step, Step::Remove(_)) && old.is_none();
            entry.is_interleaved |= is_unread || entry.after != old.map(digest);
            entry.is_replaced |= matches!(step, Step::Fill(_));
            entry.after = after;
            continue;
        }
        let before = match (old, step) {
            (None, Step::Fill(_)) => Before::Absent,
            (None, _) => Before::Unkept,
            (Some(old), _) => {
                let digest = digest(old);
                let is_new = kept.insert(digest.clone());
                let extended = place.attributes.iter().flat_map(|attributes| attributes.extended.values());
                index.bytes +=
                    (extended.map(Vec::len).sum::<usize>() + if is_new { old.len() } else { 0 }) as u64;
                if index.bytes > MAX_TURN_BYTES {
                    let limit = MAX_TURN_BYTES >> 20;
                    return Err(io::Error::other(format!(
                        "the files had more than the limit of {limit} MiB"
                    )));
                }
                if is_new {
                    noted.folder.write(&digest, old)?;
                    noted.added.push(digest.clone());
                }
                Before::File { digest, attributes: place.attributes.clone() }
            }
        };
        tree.files.insert(
            place.resolved.clone(),
            Entry { before, after, is_replaced: false, is_interleaved: false },
        );
    }
    Ok(())
}
