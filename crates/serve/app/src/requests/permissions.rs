//! Permission profiles on the wire, and whether a client's grant covers a request.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{Decision, Permissions};

pub(super) fn profile(permissions: &Permissions) -> Value {
    let list = |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect::<Value>();
    let Permissions { network, read, write, .. } = permissions;
    let has_paths = !(read.is_empty() && write.is_empty());
    json!({
        "network": network.then(|| json!({"enabled": true})),
        "fileSystem": has_paths.then(|| json!({"read": list(read), "write": list(write)})),
    })
}

#[derive(Deserialize)]
pub(super) struct Grant {
    permissions: Profile,
    scope: Option<Scope>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Scope {
    Turn,
    Session,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    network: Option<Network>,
    file_system: Option<FileSystem>,
}

/// An unknown field here or in [`FileSystem`] may narrow the grant, so it cannot be ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Network {
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct FileSystem {
    read: Option<Vec<PathBuf>>,
    write: Option<Vec<PathBuf>>,
    entries: Option<Vec<Entry>>,
    #[serde(rename = "globScanMaxDepth")]
    _depth: Option<u64>,
}

/// A pattern or an exception cannot be enforced, so it does not parse.
#[derive(Deserialize)]
struct Entry {
    path: Place,
    access: Mode,
}

#[derive(Deserialize)]
struct Place {
    #[serde(rename = "type")]
    _kind: PlaceKind,
    path: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum PlaceKind {
    Path,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Read,
    Write,
}

impl Grant {
    /// A decision is for the whole request, so a grant of a part is a refusal that says which part to ask for.
    pub(super) fn decide(self, asked: &Permissions) -> Decision {
        let FileSystem { read, write, entries, .. } = self.permissions.file_system.unwrap_or_default();
        let (mut read, mut write) = (read.unwrap_or_default(), write.unwrap_or_default());
        for Entry { path: Place { path, .. }, access } in entries.into_iter().flatten() {
            match access {
                Mode::Read => read.push(path),
                Mode::Write => write.push(path),
            }
        }
        let writable: HashSet<&Path> = write.iter().map(PathBuf::as_path).collect();
        let readable: HashSet<&Path> = read.iter().chain(&write).map(PathBuf::as_path).collect();

        let mut offered = Permissions::default();
        offered.network = self.permissions.network.is_some_and(|network| network.enabled == Some(true));
        // Only the very path counts: one that is below it by name may be a link to somewhere else.
        let covered = (offered.network || !asked.network)
            && asked.read.iter().all(|path| readable.contains(path.as_path()))
            && asked.write.iter().all(|path| writable.contains(path.as_path()));
        (offered.read, offered.write) = (read, write);
        match self.scope {
            Some(Scope::Session) if covered => Decision::AllowForThread,
            Some(Scope::Turn) | None if covered => Decision::Allow,
            _ if offered.is_empty() => Decision::Deny(String::new()),
            _ => Decision::Deny(format!(
                "Nothing was granted, because the user allowed only this: {}. If that will do, ask for just that.",
                describe(&offered)
            )),
        }
    }
}

fn describe(permissions: &Permissions) -> String {
    let network = permissions.network.then(|| "the network".to_owned());
    let read = permissions.read.iter().map(|path| format!("read {}", path.display()));
    let write = permissions.write.iter().map(|path| format!("write {}", path.display()));
    network.into_iter().chain(read).chain(write).collect::<Vec<_>>().join(", ")
}
