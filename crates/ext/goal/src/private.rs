//! Keeps the database from other users. SQLite gives its journals the mode of the main file.

use std::path::Path;
use std::{fs, io};

use toolyard_base::private_file;

/// Makes an empty file, unless there is one. That one is not opened, since closing it would drop SQLite's locks.
pub(crate) fn create(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Closes a file that was made with a wider mode, and its journals.
#[cfg(unix)]
pub(crate) fn restrict(path: &Path) {
    use std::os::unix::fs::PermissionsExt;

    let Ok(path) = path.canonicalize() else { return };
    for suffix in ["", "-journal", "-wal", "-shm"] {
        let mut file = path.clone().into_os_string();
        file.push(suffix);
        if let Ok(mode) = fs::metadata(&file).map(|file| file.permissions().mode())
            && mode & 0o077 != 0
        {
            // It fails for another user's file, or where there are no modes. Goals must work there all the same.
            let _ = fs::set_permissions(&file, fs::Permissions::from_mode(mode & 0o700));
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn restrict(_path: &Path) {}
