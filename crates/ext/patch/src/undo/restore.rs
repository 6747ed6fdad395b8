//! Compares a turn's notes with the files as they are, and puts back what it replaced.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    Action, Environment, EnvironmentError, Environments, FileAttributes, FileChange, FileKind, ThreadContext,
    ToolInvocation, Verdict, off_worker_if, users_own_call,
};

use super::report::{UndoError, Undone};
use super::store::{Before, Entry, Store, Tree, TurnFolder, digest};

/// No edit leaves a larger file.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// What becomes of a turn that cannot be undone whole.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    AllOrNothing,
    Partly,
}

pub(super) async fn last_turn(
    store: &Store,
    thread: &ThreadContext,
    extent: Extent,
) -> Result<Undone, UndoError> {
    let store = store.clone();
    let (folder, index, earlier) =
        off_worker_if(true, move || store.last()).await?.ok_or(UndoError::Nothing)?;
    if let Some(gap) = index.gap {
        if extent == Extent::AllOrNothing {
            return Err(UndoError::NotKept(gap));
        }
        off_worker_if(true, move || folder.remove()).await?;
        return Ok(Undone { spared: vec![format!("all of its files ({gap})")], ..Undone::new(earlier) });
    }
    let (call, environments) = (users_own_call(thread, "undo"), thread.capabilities().get::<Environments>());
    let default = environments.as_ref().and_then(|all| all.infos().into_iter().next()).map(|info| info.id);
    let mut check = Check { call: &call, folder: &folder, undone: Undone::new(earlier), changed: Vec::new() };
    let mut commits = Vec::new();
    for (id, tree) in &index.environments {
        let environment = environments.as_ref().and_then(|all| all.get(id));
        let environment =
            environment.ok_or_else(|| UndoError::Failed(format!("the environment `{id}` is gone")))?;
        environment.ready().await.map_err(failed)?;
        let prefix = if default.as_ref() == Some(id) { String::new() } else { format!("{id}:") };
        let changes = check.tree(&*environment, &prefix, tree).await?;
        commits.push((earlier_attributes(tree, &changes), changes, environment, prefix));
    }
    let Check { mut undone, changed, .. } = check;
    if !changed.is_empty() && extent == Extent::AllOrNothing {
        return Err(UndoError::Changed(changed));
    }
    let spared: HashSet<_> = changed.iter().collect();
    [&mut undone.restored, &mut undone.removed]
        .into_iter()
        .for_each(|names| names.retain(|name| !spared.contains(name)));
    undone.spared = changed;
    for (done, (attributes, changes, environment, prefix)) in commits.into_iter().enumerate() {
        environment.commit_restoring(&call, changes, attributes.clone()).await.map_err(
            |error| match done {
                0 => failed(error),
                _ => UndoError::Partly { environment: environment.info().id, cause: error.to_string() },
            },
        )?;
        for (path, earlier) in attributes {
            if environment
                .attributes(&path)
                .await
                .is_ok_and(|now| now.is_some_and(|now| !has_all(&now, &earlier)))
            {
                undone.altered.push(name(&*environment, &prefix, &path));
            }
        }
    }
    // If it stays, the next undo finds the files as they were, and changes nothing.
    _ = off_worker_if(true, move || folder.remove()).await;
    Ok(undone)
}

/// Those of the files that these changes make anew.
fn earlier_attributes(tree: &Tree, changes: &[FileChange]) -> BTreeMap<PathBuf, FileAttributes> {
    let restored = changes.iter().filter(|change| matches!(change, FileChange::Restore { .. }));
    let earlier = |path: &Path| match &tree.files.get(path)?.before {
        Before::File { attributes, .. } => Some((path.to_owned(), attributes.clone()?)),
        _ => None,
    };
    restored.flat_map(FileChange::paths).filter_map(earlier).collect()
}

fn has_all(now: &FileAttributes, earlier: &FileAttributes) -> bool {
    now.mode == earlier.mode
        && (earlier.owner.is_none() || now.owner == earlier.owner)
        && earlier.extended.iter().all(|(name, value)| now.extended.get(name) == Some(value))
}

fn name(environment: &dyn Environment, prefix: &str, path: &Path) -> String {
    let path = path.strip_prefix(environment.cwd()).unwrap_or(path);
    toolyard_text::revealed(&format!("{prefix}{}", path.display())).to_string()
}

fn failed(error: EnvironmentError) -> UndoError {
    UndoError::Failed(error.to_string())
}

struct Check<'a> {
    call: &'a ToolInvocation,
    folder: &'a TurnFolder,
    undone: Undone,
    changed: Vec<String>,
}

impl Check<'_> {
    async fn tree(
        &mut self,
        environment: &dyn Environment,
        prefix: &str,
        tree: &Tree,
    ) -> Result<Vec<FileChange>, UndoError> {
        let name = |path: &Path| name(environment, prefix, path);
        let mut changes = Vec::new();
        for (path, entry) in &tree.files {
            changes.extend(self.file(environment, path, entry, name(path)).await?);
        }
        // Another machine says where paths lead only when it judges.
        let verdict = environment.judge(self.call, Action::FileChanges(&changes)).await;
        // Nobody is asked, so a link that has appeared since must not lead a write elsewhere.
        let is_direct =
            |change: &FileChange| change.paths().into_iter().all(|path| environment.resolve(path) == *path);
        let (mut changes, diverted): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_direct);
        self.changed.extend(diverted.iter().flat_map(FileChange::paths).map(name));
        self.changed.dedup();
        let verdict = if diverted.is_empty() {
            verdict
        } else {
            environment.judge(self.call, Action::FileChanges(&changes)).await
        };
        if let Verdict::Deny(reason) = verdict {
            return Err(UndoError::Failed(reason));
        }
        changes.extend(tree.new_folders.iter().map(|path| FileChange::Prune { path: path.clone() }));
        Ok(changes)
    }

    async fn file(
        &mut self,
        environment: &dyn Environment,
        path: &Path,
        entry: &Entry,
        name: String,
    ) -> Result<Vec<FileChange>, UndoError> {
        let (before, attributes) = match &entry.before {
            Before::Unkept => {
                self.undone.unkept.push(name);
                return Ok(Vec::new());
            }
            Before::Absent => (None, None),
            Before::File { digest, attributes } => (Some(digest.clone()), attributes.as_ref()),
        };
        let found = environment.metadata(path).await.map_err(failed)?;
        let now = match found {
            None => None,
            Some(found) if found.kind == FileKind::File && !found.is_link && found.len <= MAX_FILE_BYTES => {
                Some(environment.read(path, found.len).await.map_err(failed)?)
            }
            Some(_) => {
                self.changed.push(name);
                return Ok(Vec::new());
            }
        };
        let (present, now) = off_worker_if(true, move || (now.as_deref().map(digest), now)).await;
        let needs_attributes = entry.is_replaced
            && now.is_some()
            && environment.attributes(path).await.ok().flatten().as_ref() != attributes;
        if present == before && !(needs_attributes && present == entry.after) {
            return Ok(Vec::new());
        }
        if present != entry.after || entry.is_interleaved {
            self.changed.push(name);
            return Ok(Vec::new());
        }
        let path = path.to_owned();
        let Some(before) = before else {
            self.undone.removed.push(name);
            return Ok(vec![FileChange::Delete { path, old: now }]);
        };
        let folder = self.folder.clone();
        let new = off_worker_if(true, move || folder.content(&before)).await?;
        self.undone.restored.push(name);
        Ok(match (now, attributes.map(|attributes| attributes.mode & 0o777)) {
            (Some(old), Some(mode)) if needs_attributes => {
                vec![
                    FileChange::Delete { path: path.clone(), old: Some(old) },
                    FileChange::Restore { path, new, mode },
                ]
            }
            (Some(old), _) => vec![FileChange::Update { path, old, new }],
            (None, Some(mode)) => vec![FileChange::Restore { path, new, mode }],
            (None, None) => vec![FileChange::Create { path, new }],
        })
    }
}
