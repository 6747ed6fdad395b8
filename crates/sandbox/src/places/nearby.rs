//! A bounded look around the workspace, at files that anyone may have written.

use std::fs;
use std::path::{Path, PathBuf};

use super::Home;

/// How far below the workspace the look goes, and into how many folders at each depth.
const DEPTH: usize = 2;
const MAX_FOLDERS: usize = 2000;
const MAX_TEXT_BYTES: u64 = 1 << 20;

/// The workspace and the folders that hold it, short of the home folder.
pub(super) fn above<'a>(workspace: &'a Path, home: &Home) -> impl Iterator<Item = &'a Path> {
    workspace.ancestors().take_while(move |folder| *folder == workspace || !home.is_in(folder))
}

/// The folders near the top of the workspace.
pub(super) fn below(workspace: &Path) -> Vec<PathBuf> {
    let is_searched = |folder: &PathBuf| !folder.ends_with(".git") && !folder.ends_with("node_modules");
    let (mut all, mut level) = (Vec::new(), vec![workspace.to_owned()]);
    for _ in 0..DEPTH {
        let inside = level.iter().flat_map(|folder| subfolders(folder));
        level = inside.filter(is_searched).take(MAX_FOLDERS).collect();
        all.extend_from_slice(&level);
    }
    all
}

pub(super) fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// A pipe of this name would never end.
pub(super) fn text(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_TEXT_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}
