//! The namespaces that an environment's commands share: a user, a loopback, a small `/dev`, and layers over caches.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use toolyard_process::{Enclosure, Program, aside};

use super::mounts::{c_path, check};
use super::outlets::Outlets;
use crate::places::Scratch;
use crate::proxy::Listeners;

const DEVICES: [&CStr; 6] = [c"null", c"zero", c"full", c"random", c"urandom", c"tty"];
const LINKS: [(&CStr, &CStr); 5] = [
    (c"fd", c"/proc/self/fd"),
    (c"stdin", c"/proc/self/fd/0"),
    (c"stdout", c"/proc/self/fd/1"),
    (c"stderr", c"/proc/self/fd/2"),
    (c"ptmx", c"pts/ptmx"),
];
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Debug)]
pub(crate) struct Isolation {
    namespaces: Namespaces,
    /// Its `/dev/pts`.
    terminals: OwnedFd,
    listeners: Option<Listeners>,
    caches: Vec<(PathBuf, OwnedFd)>,
}

#[derive(Debug)]
struct Namespaces {
    user: OwnedFd,
    mounts: OwnedFd,
    network: OwnedFd,
}

impl Isolation {
    pub(super) fn new(scratch: &Scratch, outlets: Option<Outlets>) -> io::Result<Self> {
        let namespaces = Namespaces::new()?;
        let furnish = || {
            namespaces.join(true)?;
            raise_loopback()?;
            make_dev()
        };
        // SAFETY: it only makes system calls.
        let terminals = unsafe { aside(furnish) }?;
        let Some(Outlets { caches, ports }) = outlets else {
            return Ok(Self { namespaces, terminals, listeners: None, caches: Vec::new() });
        };
        let forwarded =
            ports.into_iter().map(|port| namespaces.listen(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port)));
        let forwarded = forwarded.collect::<io::Result<_>>()?;
        let listeners =
            Listeners { forwarded, proxy: namespaces.listen(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0))? };
        // A cache that cannot have a layer stays read-only.
        let layered = caches.into_iter().enumerate().filter_map(|(number, cache)| {
            let folder = namespaces.layer(&cache, &scratch.layers().join(number.to_string())).ok()?;
            Some((cache, folder))
        });
        Ok(Self { caches: layered.collect(), namespaces, terminals, listeners: Some(listeners) })
    }

    pub(super) fn join(&self, network: bool) -> Result<()> {
        self.namespaces.join(network)
    }

    pub(crate) fn terminals(&self) -> BorrowedFd<'_> {
        self.terminals.as_fd()
    }

    pub(crate) fn listeners(&self) -> Option<&Listeners> {
        self.listeners.as_ref()
    }

    pub(super) fn caches(&self) -> impl Iterator<Item = (&Path, BorrowedFd<'_>)> {
        self.caches.iter().map(|(path, folder)| (path.as_path(), folder.as_fd()))
    }
}

struct Unshare;

// SAFETY: one system call.
unsafe impl Enclosure for Unshare {
    fn enter(&self) -> Result<()> {
        // SAFETY: the table of descriptors stays as it is.
        unsafe {
            rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET)
        }
    }
}

impl Namespaces {
    /// They are made for a shell, which waits. A process that shares the memory of a host that is not dumpable has no
    /// files in `/proc` that could be written.
    fn new() -> io::Result<Self> {
        let ((input, _kept_open), (mut output, ready)) = (io::pipe()?, io::pipe()?);
        let mut shell = Program::new("/bin/sh").args(["-c", "echo; read line"]);
        shell.env.clear();
        let holder =
            shell.spawn_in([input.into(), ready.try_clone()?.into(), ready.into()], Box::new(Unshare))?;
        output.read_exact(&mut [0])?;
        let file = |name: &str| format!("/proc/{}/{name}", holder.id());
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        for (map, own) in [("uid_map", user), ("gid_map", group)] {
            // Every id stays itself. Only root may map them all, and needs to, for its rights over others' files.
            let ranges = fs::read_to_string(format!("/proc/self/{map}"))?;
            let all = ranges.lines().filter_map(|range| {
                let mut numbers = range.split_whitespace();
                numbers.next().zip(numbers.nth(1)).map(|(first, count)| format!("{first} {first} {count}\n"))
            });
            if fs::write(file(map), all.collect::<String>()).is_err() {
                fs::write(file("setgroups"), "deny")?;
                fs::write(file(map), format!("{own} {own} 1"))?;
            }
        }
        let open = |name| File::open(file(name)).map(OwnedFd::from);
        Ok(Self { user: open("ns/user")?, mounts: open("ns/mnt")?, network: open("ns/net")? })
    }

    fn join(&self, network: bool) -> Result<()> {
        let mut all = [&self.user, &self.mounts].into_iter().chain(network.then_some(&self.network));
        all.try_for_each(|namespace| move_into_link_name_space(namespace.as_fd(), None))
    }

    fn listen(&self, address: SocketAddrV4) -> io::Result<TcpListener> {
        let work = || {
            self.join(true)?;
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = net::socket_with(AddressFamily::INET, SocketType::STREAM, flags, None)?;
            net::bind(&socket, &address)?;
            net::listen(&socket, 1024).map(|()| socket)
        };
        // SAFETY: it only makes system calls.
        Ok(unsafe { aside(work) }?.into())
    }

    /// Lets commands add to a cache while the real one stays as it is: other projects run what it holds.
    fn layer(&self, cache: &Path, layer: &Path) -> io::Result<OwnedFd> {
        let [upper, work] = ["upper", "work"].map(|name| layer.join(name));
        [&upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
        let plain =
            |path: &Path| path.to_str().filter(|text| !text.contains([',', ':', '\\'])).map(str::to_owned);
        let [Some(lower), Some(upper), Some(work)] = [cache, &upper, &work].map(plain) else {
            return Err(io::ErrorKind::InvalidFilename.into());
        };
        let options =
            CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
        let cache = c_path(cache)?;
        let work = || {
            self.join(false)?;
            mount(c"overlay", &*cache, c"overlay", MountFlags::empty(), Some(&*options))?;
            rustix::fs::open(&*cache, FOLDER, Mode::empty())
        };
        // SAFETY: it only makes system calls.
        Ok(unsafe { aside(work) }?)
    }
}

/// Replaces `/dev`, in which root could read a whole disk. Gives its new `pts`.
fn make_dev() -> Result<OwnedFd> {
    let old = rustix::fs::open(c"/dev", FOLDER, Mode::empty())?;
    mount(c"tmpfs", c"/dev", c"tmpfs", MountFlags::NOSUID, Some(c"mode=755"))?;
    rustix::process::chdir(c"/dev")?;
    let keep = |name: &CStr| {
        let flags =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        match open_tree(&old, name, flags) {
            Err(Errno::NOENT) => Ok(()),
            tree => move_mount(tree?, c"", CWD, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH),
        }
    };
    for name in DEVICES {
        rustix::fs::open(name, OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR)?;
        keep(name)?;
    }
    LINKS.into_iter().try_for_each(|(name, target)| rustix::fs::symlink(target, name))?;
    [c"shm", c"pts"].into_iter().try_for_each(|name| rustix::fs::mkdir(name, Mode::RWXU))?;
    keep(c"shm")?;
    mount(c"devpts", c"pts", c"devpts", MountFlags::NOSUID, Some(c"newinstance,ptmxmode=666,mode=600"))?;
    rustix::fs::open(c"pts", FOLDER, Mode::empty())
}

fn raise_loopback() -> Result<()> {
    let socket = net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: zeros are a valid request, and this call only reads it.
    check(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        (request.ifr_name[0], request.ifr_name[1]) = (b'l' as _, b'o' as _);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request).into()
    })
}
