use std::path::{Path, PathBuf};

/// Whether an entry of a search path, such as `PATH`, could lead a program that runs in `project` to the model's files.
///
/// A folder that holds the user's home is no project, since the user's own programs are in it.
pub fn leads_into_project(entry: &Path, project: &Path) -> bool {
    let project = resolved(project);
    // Each ancestor, since a link in the project that leads out of it can be pointed elsewhere.
    !entry.has_root()
        || !holds_home(&project) && entry.ancestors().any(|part| resolved(part).starts_with(&project))
}

/// Whether a folder is the user's home, or one above it.
pub fn holds_home(folder: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| resolved(&home).starts_with(resolved(folder)))
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
