//! Files whose paths a reader could not tell from a given one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use toolyard_text::plain;

use super::VisiblePaths;

/// How many paths are followed at once. Two are enough to show that there is no one answer.
const MAX_PATHS: usize = 16;

/// Each is one that `visible_paths` can read by its name, so nothing hidden comes to light.
pub(super) fn find(visible_paths: &VisiblePaths, path: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for name in path {
        paths =
            paths.iter().flat_map(|folder| entries(visible_paths, folder, name)).take(MAX_PATHS).collect();
    }
    paths.retain(|found| found != path && visible_paths.file(found).is_ok_and(|file| file.is_file()));
    paths
}

/// What has this name in `folder`, or else all that has a name like it.
fn entries(visible_paths: &VisiblePaths, folder: &Path, name: &OsStr) -> Vec<PathBuf> {
    let exact = folder.join(name);
    // The way to a folder that can be read may lead through one that cannot.
    if !visible_paths.file(&exact).is_ok_and(|file| file.symlink_metadata().is_err()) {
        return vec![exact];
    }
    let (Ok(seen), Some(wanted)) = (visible_paths.file(folder), name.to_str().map(plain)) else {
        return Vec::new();
    };
    // A private folder also shows what the machine's has under other names.
    let places = BTreeSet::from([seen, folder.to_owned()]);
    let names = places.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.file_name());
    let alike: BTreeSet<_> =
        names.filter(|name| name.to_str().is_some_and(|name| plain(name) == wanted)).collect();
    alike.into_iter().map(|name| folder.join(name)).collect()
}
