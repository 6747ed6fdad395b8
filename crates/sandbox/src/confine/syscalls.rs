//! The seccomp filter: what Landlock does not stop.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, BpfProgramRef, SeccompAction, SeccompCmpArgLen, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// What other layers hold, or a grant allows.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub(super) internet: bool,
    pub(super) unix: bool,
    /// Changing modes, owners and attributes.
    pub(super) metadata: bool,
}

/// io_uring opens sockets without a system call, and keyrings hold the user's secrets.
const ALWAYS: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
];

/// From this call on, numbers are the same on every architecture.
const SYS_FCHMODAT2: c_long = 452;

/// The calls that set a mode, each with the index of that argument.
const CHMOD: &[(c_long, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, 1),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, 1),
    (libc::SYS_mknodat, 2),
];

/// Those that do so if their flags make a file, each with the index of the flags. The mode follows.
const OPEN: &[(c_long, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
    (libc::SYS_openat, 2),
];

/// Changes to modes, owners and attributes. A filter cannot see paths, so it stops all of them or none.
const METADATA: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_FCHMODAT2,
    463, // setxattrat
    466, // removexattrat
];

const SOCKET_TYPE_MASK: u64 = 0xf;

/// The shortest filter, which only shows that filters can be applied.
pub(super) const ALLOW_ALL: BpfProgramRef<'static> =
    &[instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ALLOW)];

pub(super) fn filter(open: Open) -> Result<&'static BpfProgram, &'static BackendError> {
    static FILTERS: [OnceLock<Result<BpfProgram, BackendError>>; 8] = [const { OnceLock::new() }; 8];
    let index = [open.internet, open.unix, open.metadata]
        .into_iter()
        .fold(0, |bits, bit| 2 * bits + usize::from(bit));
    FILTERS[index].get_or_init(|| compile(open)).as_ref()
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "the types depend on the target")]
fn compile(open: Open) -> Result<BpfProgram, BackendError> {
    let metadata = if open.metadata { &[] } else { METADATA };
    // A call with no rules is always denied; otherwise it is denied if any rule matches.
    let mut denied: BTreeMap<c_long, _> =
        ALWAYS.iter().chain(metadata).map(|&call| (call, Vec::new())).collect();

    // Landlock does not govern modes, and a set-ID program would lend its owner's rights outside the sandbox.
    for &(call, mode) in CHMOD {
        let sets = |bit: libc::mode_t| rule([(mode, MaskedEq(bit.into()), bit.cast_signed())]);
        denied.entry(call).or_insert(vec![sets(libc::S_ISUID)?, sets(libc::S_ISGID)?]);
    }

    for &(call, flags) in OPEN {
        let has = |index, bits: c_int| (index, MaskedEq(bits.cast_unsigned().into()), bits);
        let makes = [libc::O_CREAT, libc::O_TMPFILE].into_iter().flat_map(|makes| {
            [libc::S_ISUID, libc::S_ISGID]
                .map(|bit| rule([has(flags, makes), has(flags + 1, bit.cast_signed())]))
        });
        denied.insert(call, makes.collect::<Result<_, _>>()?);
    }

    // Other families, such as that of a virtual machine's host, belong to no namespace.
    let internet = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().filter(|_| open.internet);
    let families: Vec<_> =
        internet.chain(open.unix.then_some(libc::AF_UNIX)).map(|family| (0, Ne, family)).collect();
    denied.insert(libc::SYS_socket, if families.is_empty() { Vec::new() } else { vec![rule(families)?] });
    let mut pairs = vec![rule([(0, Ne, libc::AF_UNIX)])?];
    if !open.unix {
        // One of a datagram pair can send to any address, and a raw Unix socket is a datagram socket.
        let of_type = |kind| rule([(1, MaskedEq(SOCKET_TYPE_MASK), kind)]);
        pairs.extend([of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]);
    }
    denied.insert(libc::SYS_socketpair, pairs);
    // These type into a terminal.
    let typing = vec![rule([(1, Eq, libc::TIOCSTI as c_int)])?, rule([(1, Eq, libc::TIOCLINUX as c_int)])?];
    denied.insert(libc::SYS_ioctl, typing);

    let denied = denied.into_iter().map(|(call, rules)| (i64::from(call), rules)).collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok([unknown_calls(), filter.try_into()?].concat())
}

/// Matches when every one of these comparisons of an argument holds.
fn rule(all: impl IntoIterator<Item = (u8, SeccompCmpOp, c_int)>) -> Result<SeccompRule, BackendError> {
    let condition = |(index, op, value): (u8, SeccompCmpOp, c_int)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value.cast_unsigned().into())
    };
    SeccompRule::new(all.into_iter().map(condition).collect::<Result<_, _>>()?)
}

/// The x32 calls pass seccompiler's check of the architecture, under numbers that no rule names, and `openat2` has its
/// mode where no filter can read it. Programs that try either fall back if it seems not to exist.
fn unknown_calls() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, 0, libc::SYS_openat2 as u32),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 0, 1, X32_BIT),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

const fn instruction(code: u32, jt: u8, jf: u8, k: u32) -> seccompiler::sock_filter {
    seccompiler::sock_filter { code: code as u16, jt, jf, k }
}
