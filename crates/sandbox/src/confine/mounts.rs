//! A view as mounts. Unlike Landlock, they can except part of a folder, and they stop `chmod` and `touch` too.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree};

use crate::places::{Rule, Scratch, View};

/// Each folder before what is in it.
pub(super) struct Mounts(Vec<Bind>);

struct Bind {
    source: CString,
    target: CString,
    /// The folders on the way to the target, if it lies in a cover or a private folder, where it has to be made.
    to_make: Option<Vec<CString>>,
    is_folder: bool,
    kind: Kind,
    /// A number in the child's table, which the host must not close. Only the child sets it, so it never waits.
    tree: OnceLock<i32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Writable,
    ReadOnly,
    /// Read-only once its exceptions have their places.
    Cover,
}

impl Mounts {
    pub(super) fn new<'a>(
        view: &'a View,
        caches: impl Iterator<Item = &'a Path>,
        scratch: &Scratch,
    ) -> io::Result<Self> {
        let mut rules: BTreeMap<&Path, (&Rule, bool)> = BTreeMap::new();
        let caches =
            caches.filter(|cache| *view.rule(cache) == Rule::ReadOnly).map(|cache| (cache, &Rule::Writable));
        for (path, rule) in caches.chain(view.rules()) {
            let around = path.parent().map_or(&Rule::ReadOnly, |parent| view.rule(parent));
            // There is nothing to mount on, or it is out of sight already.
            let is_needless =
                *rule == Rule::Hidden && matches!(around, Rule::Private(_)) && !has_exception(view, path);
            let Some(found) = path.symlink_metadata().ok().filter(|_| !is_needless) else { continue };
            rules.insert(path, (rule, found.is_dir()));
            if *around == Rule::Writable {
                // A mount point cannot be renamed, but a folder above it could be, and another put in its place.
                for folder in
                    path.ancestors().skip(1).take_while(|folder| *view.rule(folder) == Rule::Writable)
                {
                    rules.entry(folder).or_insert((&Rule::Writable, true));
                }
            }
        }
        let binds = rules.into_iter().map(|(path, (rule, is_folder))| {
            let cover = |name| scratch.covers().join(name);
            let (source, kind) = match rule {
                Rule::Writable => (path.to_owned(), Kind::Writable),
                Rule::ReadOnly => (path.to_owned(), Kind::ReadOnly),
                Rule::Private(folder) => (folder.clone(), Kind::Writable),
                Rule::Hidden if !is_folder => (cover("file"), Kind::Cover),
                Rule::Hidden if has_exception(view, path) => (cover("frame"), Kind::Cover),
                Rule::Hidden => (cover("folder"), Kind::Cover),
            };
            let is_covered =
                path.parent().is_some_and(|it| matches!(view.rule(it), Rule::Hidden | Rule::Private(_)));
            let names = || path.iter().map(|name| c_path(name.as_ref())).collect::<io::Result<_>>();
            let to_make = is_covered.then(names).transpose()?;
            Ok(Bind {
                source: c_path(&source)?,
                target: c_path(path)?,
                to_make,
                is_folder,
                kind,
                tree: OnceLock::new(),
            })
        });
        binds.collect::<io::Result<_>>().map(Self)
    }

    /// It only makes system calls. A path that has become a link fails it: a running command may have made that.
    #[expect(unsafe_code)]
    pub(super) fn apply(&self) -> Result<()> {
        // Copied first, while they are still writable and uncovered.
        for bind in &self.0 {
            let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
            let flags = flags | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
            let tree = open_tree(open(CWD, &bind.source)?, c"", flags)?;
            if bind.kind == Kind::ReadOnly {
                make_read_only(tree.as_fd(), libc::AT_RECURSIVE)?;
            }
            let _ = bind.tree.set(std::os::fd::IntoRawFd::into_raw_fd(tree));
        }
        // Mounting on the root would change nothing.
        if !self.0.first().is_some_and(|bind| &*bind.target == c"/" && bind.kind == Kind::Writable) {
            make_read_only(open(CWD, c"/")?.as_fd(), libc::AT_RECURSIVE)?;
        }
        // SAFETY: they stay open until `exec`.
        let trees = || {
            self.0
                .iter()
                .filter_map(|bind| Some((bind, unsafe { BorrowedFd::borrow_raw(*bind.tree.get()?) })))
        };
        for (bind, tree) in trees().filter(|(bind, _)| &*bind.target != c"/") {
            let target = match (open(CWD, &bind.target), &bind.to_make) {
                (Err(Errno::NOENT), Some(names)) => make(names, bind.is_folder)?,
                (target, _) => target?,
            };
            let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
            move_mount(tree, c"", target, c"", flags)?;
        }
        trees()
            .filter(|(bind, _)| bind.kind == Kind::Cover)
            .try_for_each(|(_, tree)| make_read_only(tree, 0))?;
        // The first process shares the host's memory, and so would show its command line.
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC | MountFlags::RDONLY;
        mount(c"proc", c"/proc", c"proc", flags, Some(c"hidepid=ptraceable"))
    }
}

fn has_exception(view: &View, hidden: &Path) -> bool {
    view.rules().any(|(path, _)| path != hidden && path.starts_with(hidden))
}

/// A link at the end stands for itself.
fn open(from: BorrowedFd<'_>, path: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat2(from, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// Makes what is missing of a path, whose first name is `/`.
fn make(names: &[CString], is_folder: bool) -> Result<OwnedFd> {
    let mut place = open(CWD, c"/")?;
    for (index, name) in names.iter().enumerate().skip(1) {
        // Whether it is there now shows in opening it.
        let _ = if is_folder || index + 1 < names.len() {
            rustix::fs::mkdirat(&place, &**name, Mode::RWXU)
        } else {
            rustix::fs::mknodat(&place, &**name, rustix::fs::FileType::RegularFile, Mode::RUSR, 0)
        };
        place = open(place.as_fd(), name)?;
    }
    Ok(place)
}

#[expect(unsafe_code)]
fn make_read_only(tree: BorrowedFd<'_>, flags: libc::c_int) -> Result<()> {
    let attributes =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: it reads an empty string and a structure of that size.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size,
        )
    })
}

/// For a call that `rustix` lacks.
pub(super) fn check(result: libc::c_long) -> Result<()> {
    if result < 0 {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(())
    }
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
