//! Landlock for files, signals and tracing; seccomp for sockets; and few capabilities.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::BpfProgram;

use super::syscalls;
use crate::policy::Profile;

const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];
const NO_LANDLOCK: &str = "Landlock ABI 3 is not available: it needs Linux 6.2 or later, with Landlock enabled and its \
                           system calls allowed";

/// What root keeps: enough to work in another user's tree. Others would get round the sandbox; with `CAP_PERFMON`, for
/// one, a command could read the host's environment.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub(crate) struct Confinement {
    ruleset: OwnedFd,
    filter: BpfProgram,
}

impl Confinement {
    pub(crate) fn new(
        profile: &Profile,
        scratch: &Path,
        terminal: Option<BorrowedFd<'_>>,
    ) -> io::Result<Self> {
        Self::build(profile, profile.writable.iter().map(PathBuf::as_path).chain([scratch]), terminal)
            .map_err(|reason| io::Error::other(format!("the command cannot be confined: {reason}")))
    }

    fn build<'a>(
        profile: &Profile,
        writable: impl IntoIterator<Item = &'a Path>,
        terminal: Option<BorrowedFd<'_>>,
    ) -> Result<Self, String> {
        // Before ABI 3, any file could be truncated.
        let required = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V3))
            .map_err(|_| NO_LANDLOCK)?;
        let ruleset =
            allow(required, writable, terminal).map_err(|error| format!("Landlock failed: {error}"))?;
        let filter =
            syscalls::filter(profile).map_err(|error| format!("seccomp is not available: {error}"))?;
        Ok(Self { ruleset: ruleset.ok_or(NO_LANDLOCK)?, filter })
    }

    /// Confines the calling thread for good. It only makes system calls, so it may run between fork and exec.
    #[expect(unsafe_code)]
    pub(crate) fn enter(&self) -> io::Result<()> {
        // This also keeps `exec` from giving root its capabilities back.
        rustix::thread::set_no_new_privs(true)?;
        let mut held = capabilities(None)?;
        held.effective &= KEPT_CAPABILITIES;
        held.permitted &= KEPT_CAPABILITIES;
        held.inheritable &= KEPT_CAPABILITIES;
        set_capabilities(None, held)?;
        // SAFETY: it takes an open descriptor and flags, and touches no memory.
        if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())
    }
}

/// Adds what newer kernels can stop, and then the exceptions.
fn allow<'a>(
    required: Ruleset,
    writable: impl IntoIterator<Item = &'a Path>,
    terminal: Option<BorrowedFd<'_>>,
) -> Result<Option<OwnedFd>, RulesetError> {
    let mut ruleset = required
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::IoctlDev)?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?;
    // A device node in the workspace would be a way to write to a disk.
    let files = AccessFs::from_write(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let device = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let devices = DEVICES.into_iter().map(|path| (Path::new(path), device));
    for (path, access) in writable.into_iter().map(|path| (path, files)).chain(devices) {
        // The paths are canonical, so a link in one was put there since, perhaps by a command. What cannot be opened
        // stays unwritable.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        if let Ok(place) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
        }
    }
    if let Some(terminal) = terminal {
        ruleset = ruleset.add_rule(PathBeneath::new(terminal, device))?;
    }
    Ok(ruleset.into())
}

/// Confines a thread that then ends: a kernel can have these features while a container forbids them.
pub(crate) fn probe() -> Result<(), String> {
    let confinement = Confinement::build(&Profile { writable: Vec::new(), network: false }, [], None)?;
    std::thread::Builder::new()
        .spawn(move || confinement.enter())
        .and_then(|thread| thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())))
        .map_err(|error| format!("Landlock and seccomp could not be applied: {error}"))
}
