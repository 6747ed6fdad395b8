//! Where a path really leads, whether or not it exists.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::system;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Whether a name has other spellings, such as `.SSH` or `GIT~1`. Rules hold only for the one on the disk.
const HAS_SPELLINGS: bool = cfg!(not(target_os = "linux"));

pub(crate) struct Resolved {
    /// Absolute, and free of `..` and symbolic links.
    pub(crate) path: PathBuf,
    /// The symbolic links on the way.
    pub(crate) links: Vec<PathBuf>,
}

/// Follows every link in an absolute path, dangling ones too.
pub(crate) fn resolve(path: &Path) -> io::Result<Resolved> {
    resolve_with(path, &Path::to_owned)
}

/// Like [`resolve`], for one who sees at each path what this process finds at `locate`'s.
pub(crate) fn resolve_with(path: &Path, locate: &dyn Fn(&Path) -> PathBuf) -> io::Result<Resolved> {
    if !path.is_absolute() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "the path is not absolute"));
    }
    let mut resolved = Resolved { path: PathBuf::new(), links: Vec::new() };
    walk(&mut resolved, path, locate)?;
    Ok(resolved)
}

/// Like [`resolve`], but a link at the end stands for itself.
pub(crate) fn resolve_parent(path: &Path) -> io::Result<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) => {
            system::check_spelling(path)?;
            let path = resolve(parent)?.path.join(name);
            let real = (HAS_SPELLINGS && !path.is_symlink()).then(|| path.canonicalize().ok()).flatten();
            match real.filter(|real| *real != path) {
                Some(real) => Err(io::Error::new(
                    ErrorKind::InvalidInput,
                    format!("its name is {}; use that", real.display()),
                )),
                None => Ok(path),
            }
        }
        None => Err(io::Error::new(ErrorKind::InvalidInput, "the path does not name a file")),
    }
}

fn walk(so_far: &mut Resolved, path: &Path, locate: &dyn Fn(&Path) -> PathBuf) -> io::Result<()> {
    system::check_spelling(path)?;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(so_far.path.pop()),
            // As in every canonical path, `\\?\` comes before the drive.
            Component::RootDir if cfg!(windows) => {
                so_far.path = so_far.path.join(component).canonicalize()?
            }
            Component::RootDir | Component::Prefix(_) => so_far.path.push(component),
            Component::Normal(name) => {
                so_far.path.push(name);
                let real = locate(&so_far.path);
                match real.symlink_metadata() {
                    Ok(found) if found.is_symlink() => {
                        if so_far.links.len() == MAX_LINKS {
                            return Err(system::too_many_links());
                        }
                        let target = real.read_link()?;
                        so_far.links.push(so_far.path.clone());
                        so_far.path.pop();
                        walk(so_far, &target, locate)?;
                    }
                    Ok(_) if HAS_SPELLINGS => so_far.path = real.canonicalize()?,
                    Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
    }
    Ok(())
}
