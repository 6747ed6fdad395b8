//! Puts the layers together, in their order: namespaces, mounts, capabilities, Landlock, seccomp.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::thread::UnshareFlags;
use toolyard_process::{Child, Enclosure, Program};

use super::isolation::Isolation;
use super::mounts::Mounts;
use super::outlets::Outlets;
use super::restrictions::{Allowed, Restrictions};
use crate::places::{Rule, Scratch, View};

struct Confinement {
    isolated: Option<(Arc<Isolation>, Mounts)>,
    network: bool,
    restrictions: Restrictions,
}

// SAFETY: each of these only makes system calls, on what was made beforehand.
#[expect(unsafe_code)]
unsafe impl Enclosure for Confinement {
    fn join(&self) -> rustix::io::Result<()> {
        self.isolated.as_ref().map_or(Ok(()), |(isolation, _)| isolation.join(!self.network))
    }

    fn namespaces(&self) -> UnshareFlags {
        let own = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
        if self.isolated.is_some() { own } else { UnshareFlags::empty() }
    }

    fn enter(&self) -> rustix::io::Result<()> {
        self.isolated.as_ref().map_or(Ok(()), |(_, mounts)| mounts.apply())?;
        self.restrictions.enter()
    }
}

/// Starts a program that sees `view`, and has the machine's network if `network` is set.
pub(crate) fn spawn(
    program: &Program,
    stdio: [OwnedFd; 3],
    (view, network): (&View, bool),
    scratch: &Scratch,
    isolation: Option<&Arc<Isolation>>,
) -> io::Result<Child> {
    let mut allowed = Allowed { network, is_isolated: isolation.is_some(), ..Allowed::default() };
    for (path, rule) in view.rules() {
        match rule {
            Rule::Writable => allowed.writable.push(path.to_owned()),
            Rule::Private(folder) => allowed.private.push(folder.clone()),
            Rule::ReadOnly | Rule::Hidden => {}
        }
    }
    allowed.private.push(scratch.tmp());
    allowed.caches.extend(isolation.iter().flat_map(|it| it.caches()).map(|(_, folder)| folder));
    allowed.terminals.extend(isolation.map(|isolation| isolation.terminals()));
    allowed.terminals.extend(program.terminal.then(|| stdio[0].as_fd()));
    let restrictions = Restrictions::new(&allowed)
        .map_err(|reason| io::Error::other(format!("the command cannot be confined: {reason}")))?;
    let isolated = match isolation {
        Some(isolation) => {
            let caches = isolation.caches().map(|(path, _)| path);
            Some((Arc::clone(isolation), Mounts::new(view, caches, scratch)?))
        }
        None => None,
    };
    program.spawn_in(stdio, Box::new(Confinement { isolated, network, restrictions }))
}

/// Makes an environment's namespaces.
pub(crate) fn isolate(scratch: &Scratch, outlets: Option<Outlets>) -> io::Result<Arc<Isolation>> {
    static TRIED: AtomicBool = AtomicBool::new(false);
    let isolation = Arc::new(Isolation::new(scratch, outlets)?);
    // A container may allow namespaces, and still no `/proc` in them.
    if !TRIED.load(Relaxed) {
        let null = || File::open("/dev/null").map(OwnedFd::from);
        let program = Program::new("/bin/sh").args(["-c", ":"]);
        spawn(&program, [null()?, null()?, null()?], (&View::default(), false), scratch, Some(&isolation))?;
        TRIED.store(true, Relaxed);
    }
    Ok(isolation)
}
