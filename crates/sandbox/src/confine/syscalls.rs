//! The seccomp filter: what Landlock does not stop.

use std::collections::BTreeMap;

use libc::{c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::policy::Profile;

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

/// The calls that change a mode, each with the index of that argument.
const CHMOD: &[(c_long, u8)] = &[
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, 1),
    (libc::SYS_fchmod, 1),
    (libc::SYS_fchmodat, 2),
    (SYS_FCHMODAT2, 2),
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

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "the types depend on the target")]
pub(super) fn filter(profile: &Profile) -> Result<BpfProgram, BackendError> {
    let metadata = if profile.writable.is_empty() { METADATA } else { &[] };
    // A call with no rules is always denied; otherwise it is denied if any rule matches.
    let mut denied: BTreeMap<c_long, _> =
        ALWAYS.iter().chain(metadata).map(|&call| (call, Vec::new())).collect();

    // Landlock does not govern modes, and a set-ID program would lend its owner's rights outside the sandbox.
    for &(call, mode) in CHMOD {
        let sets = |bit: libc::mode_t| rule([(mode, MaskedEq(bit.into()), bit.cast_signed())]);
        denied.entry(call).or_insert(vec![sets(libc::S_ISUID)?, sets(libc::S_ISGID)?]);
    }

    // Unix sockets are denied even with the network: a daemon behind one acts outside the sandbox.
    let other_family = rule([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| (0, Ne, family)))?;
    denied.insert(libc::SYS_socket, if profile.network { vec![other_family] } else { Vec::new() });
    // One of a datagram pair can send to any address, and a raw Unix socket is a datagram socket.
    let of_type = |kind| rule([(1, MaskedEq(SOCKET_TYPE_MASK), kind)]);
    let pairs = vec![rule([(0, Ne, libc::AF_UNIX)])?, of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    denied.insert(libc::SYS_socketpair, pairs);
    // These type into a terminal.
    let typing = vec![rule([(1, Eq, libc::TIOCSTI as c_int)])?, rule([(1, Eq, libc::TIOCLINUX as c_int)])?];
    denied.insert(libc::SYS_ioctl, typing);

    let denied = denied.into_iter().map(|(call, rules)| (i64::from(call), rules)).collect();
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    Ok([refuse_x32(), filter.try_into()?].concat())
}

/// Matches when every one of these comparisons of an argument holds.
fn rule<const N: usize>(all: [(u8, SeccompCmpOp, c_int); N]) -> Result<SeccompRule, BackendError> {
    let condition = |(index, op, value): (u8, SeccompCmpOp, c_int)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value.cast_unsigned().into())
    };
    SeccompRule::new(all.into_iter().map(condition).collect::<Result<_, _>>()?)
}

/// The x32 calls pass seccompiler's check of the architecture, under numbers that no rule names.
fn refuse_x32() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, X32_BIT),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
