//! Landlock for writes, sockets, signals and tracing; seccomp for the rest; and few capabilities.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::BpfProgramRef;

use super::mounts::check;
use super::syscalls::{self, Open};

const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty"];
const NO_LANDLOCK: &str = "Landlock ABI 3 is not available: it needs Linux 6.2 or later, with Landlock enabled and its \
                           system calls allowed";

/// What root keeps: enough to work in another user's tree. Others would get round the sandbox; with `CAP_PERFMON`, for
/// one, a command could read the host's environment.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Whether Landlock can tell a command's own Unix sockets from the user's. No namespace keeps one from a socket file.
static GUARDS_SOCKETS: LazyLock<bool> = LazyLock::new(|| {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::ResolveUnix)
        .is_ok()
});

#[derive(Default)]
pub(super) struct Allowed<'a> {
    pub(super) writable: Vec<PathBuf>,
    /// Writable, and only commands make sockets in them.
    pub(super) private: Vec<PathBuf>,
    pub(super) caches: Vec<BorrowedFd<'a>>,
    pub(super) terminals: Vec<BorrowedFd<'a>>,
    /// The machine's.
    pub(super) network: bool,
    pub(super) is_isolated: bool,
}

pub(super) struct Restrictions {
    ruleset: OwnedFd,
    filter: BpfProgramRef<'static>,
}

impl Restrictions {
    pub(super) fn new(allowed: &Allowed<'_>) -> Result<Self, String> {
        // Before ABI 3, any file could be truncated.
        let required = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(ABI::V3))
            .map_err(|_| NO_LANDLOCK)?;
        let ruleset = allow(required, allowed).map_err(|error| format!("Landlock failed: {error}"))?;
        let open = Open {
            internet: allowed.network || allowed.is_isolated,
            unix: *GUARDS_SOCKETS,
            metadata: allowed.is_isolated || !allowed.writable.is_empty(),
        };
        let filter = syscalls::filter(open).map_err(|error| format!("seccomp is not available: {error}"))?;
        Ok(Self { ruleset: ruleset.ok_or(NO_LANDLOCK)?, filter })
    }

    /// Confines the calling thread for good. It only makes system calls.
    #[expect(unsafe_code)]
    pub(super) fn enter(&self) -> rustix::io::Result<()> {
        // This also keeps `exec` from giving root its capabilities back.
        rustix::thread::set_no_new_privs(true)?;
        let kept =
            if rustix::process::geteuid().is_root() { KEPT_CAPABILITIES } else { CapabilitySet::empty() };
        let mut held = capabilities(None)?;
        held.effective &= kept;
        held.permitted &= kept;
        held.inheritable &= kept;
        set_capabilities(None, held)?;
        // SAFETY: it takes an open descriptor and flags, and touches no memory.
        check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) })?;
        seccompiler::apply_filter(self.filter).or_else(|_| check(-1))
    }
}

/// Adds what newer kernels can stop, and then the exceptions.
fn allow(required: Ruleset, allowed: &Allowed<'_>) -> Result<Option<OwnedFd>, RulesetError> {
    // Abstract sockets belong to a network, and in a private one they are the commands' own.
    let shares_network = allowed.network || !allowed.is_isolated;
    let scopes =
        if shares_network { Scope::Signal | Scope::AbstractUnixSocket } else { Scope::Signal.into() };
    let mut ruleset = required
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::IoctlDev | AccessFs::ResolveUnix)?
        .scope(scopes)?
        .create()?;
    // A device node in the workspace would be a way to write to a disk.
    let files = AccessFs::from_write(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let device: BitFlags<_> = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let writable = allowed.writable.iter().map(|path| (path.as_path(), files));
    let private = allowed.private.iter().map(|path| (path.as_path(), files | AccessFs::ResolveUnix));
    for (path, access) in writable.chain(private).chain(DEVICES.map(|path| (Path::new(path), device))) {
        // The paths are canonical, so a link in one was put there since, perhaps by a command. What cannot be opened
        // stays unwritable.
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        if let Ok(place) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            ruleset = ruleset.add_rule(PathBeneath::new(place, access))?;
        }
    }
    for (places, access) in [(&allowed.caches, files), (&allowed.terminals, device)] {
        for place in places {
            ruleset = ruleset.add_rule(PathBeneath::new(place.as_fd(), access))?;
        }
    }
    Ok(ruleset.into())
}

/// Confines a thread that then ends: a kernel can have these features while a container forbids them.
///
/// The caller can work meanwhile. The closure waits for the answer.
pub(crate) fn probe() -> impl FnOnce() -> Result<(), String> {
    let thread = std::thread::Builder::new().spawn(|| {
        let real = Restrictions::new(&Allowed::default())?;
        // The kernel is slow to compile the real filter, and a container that forbids one filter forbids all.
        Restrictions { filter: syscalls::ALLOW_ALL, ..real }.enter().map_err(not_applied)
    });
    || thread.map_err(not_applied)?.join().unwrap_or_else(|_| Err(not_applied(Errno::IO)))
}

fn not_applied(error: impl Into<std::io::Error>) -> String {
    format!("Landlock and seccomp could not be applied: {}", error.into())
}
