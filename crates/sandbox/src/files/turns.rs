//! Makes commits take turns if they could touch the same file or folder. Others do not wait for each other.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use toolyard_base::lock;

use crate::system::Inode;

/// Of all environments, since their folders may overlap.
static HELD: Mutex<Vec<Arc<Footprint>>> = Mutex::new(Vec::new());
static RELEASED: Condvar = Condvar::new();

/// Held from the last check to the last write, so that of two commits from the same content one is found stale.
pub(super) struct Turn(Arc<Footprint>);

impl Turn {
    /// Blocks until no other commit could touch these resolved paths. All are taken at once, so none can deadlock.
    pub(super) fn take(paths: &[&Path]) -> Self {
        loop {
            let footprint = Arc::new(Footprint::of(paths));
            let held = lock(&HELD);
            let free = RELEASED.wait_while(held, |held| held.iter().any(|other| other.meets(&footprint)));
            free.unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&footprint));
            let turn = Self(footprint);
            // The commit before may have replaced a file, or taken back a folder.
            if *turn.0 == Footprint::of(paths) {
                return turn;
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&HELD).retain(|other| !Arc::ptr_eq(other, &self.0));
        RELEASED.notify_all();
    }
}

#[derive(PartialEq)]
struct Footprint {
    /// Each file, or the first folder that would be made for it, since a failure removes that again.
    trees: Vec<PathBuf>,
    /// Hard links give one file several paths.
    inodes: Vec<(u64, u64)>,
}

impl Footprint {
    fn of(paths: &[&Path]) -> Self {
        let tree = |path: &&Path| {
            let top = path.ancestors().skip(1).take_while(|folder| !folder.exists()).last().unwrap_or(path);
            // Some file systems ignore case.
            PathBuf::from(top.to_string_lossy().to_lowercase())
        };
        let found = paths.iter().filter_map(|path| Inode::at(path).ok());
        Self {
            trees: paths.iter().map(tree).collect(),
            inodes: found.map(|found| (found.device, found.number)).collect(),
        }
    }

    fn meets(&self, other: &Self) -> bool {
        let overlaps =
            |tree: &PathBuf| other.trees.iter().any(|it| it.starts_with(tree) || tree.starts_with(it));
        self.inodes.iter().any(|inode| other.inodes.contains(inode)) || self.trees.iter().any(overlaps)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Nothing public can hold a commit still while another is tried.
    #[test]
    fn only_commits_that_could_touch_the_same_place_wait() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        ["a", "b"].into_iter().for_each(|name| fs::write(at(name), "").unwrap());
        fs::hard_link(at("a"), at("twin")).unwrap();
        for (first, second, waits) in [
            ("a", "a", true),
            ("a", "twin", true),
            ("new/x", "new/deep/y", true),
            ("new", "new/x", true),
            ("a", "b", false),
            ("new", "newer", false),
            ("new/x", "other/x", false),
        ] {
            let turn = Turn::take(&[&at(first)]);
            assert_eq!(turn.0.meets(&Footprint::of(&[&at(second)])), waits, "{first}, {second}");
            if !waits {
                drop(Turn::take(&[&at(second)]));
            }
        }
    }
}
