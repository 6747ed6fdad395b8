//! Leaves a worker its memory, the clock and the descriptors that it has. Every other system call fails.

use std::collections::BTreeMap;
use std::io;

use libc::{c_int, c_long};
use rustix::process::{DumpableBehavior, getpid, set_dumpable_behavior};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const ALLOWED: &[c_long] = &[
    libc::SYS_read,
    libc::SYS_write,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    libc::SYS_ppoll,
    libc::SYS_sched_yield,
    libc::SYS_futex,
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_getrandom,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

pub(super) fn enter() -> io::Result<()> {
    rustix::thread::set_name(c"toolyard-cell")?;
    // A script's data is as private as the host's, and must not end up in a core file.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    seccompiler::apply_filter_all_threads(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
}

#[allow(clippy::useless_conversion, reason = "the types depend on the target")]
fn filter() -> Result<BpfProgram, BackendError> {
    let masked = |index, mask: c_int, value: c_int| {
        let compare = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, compare, value.cast_unsigned().into())
    };
    let is = |index, value| SeccompRule::new(vec![masked(index, !0, value)?]);
    let no_code = || masked(2, libc::PROT_EXEC, 0);
    // Shared memory and stacks would not count towards the limit on data.
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let counted = masked(3, private | libc::MAP_SHARED | libc::MAP_GROWSDOWN, private)?;

    let mut allowed: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    allowed.extend([
        (libc::SYS_mmap, vec![SeccompRule::new(vec![no_code()?, counted])?]),
        (libc::SYS_mprotect, vec![SeccompRule::new(vec![no_code()?])?]),
        (libc::SYS_madvise, vec![is(2, libc::MADV_DONTNEED)?, is(2, libc::MADV_FREE)?]),
        // For `abort`, by which the host knows that memory ran out.
        (libc::SYS_tgkill, vec![is(0, getpid().as_raw_pid())?]),
    ]);
    let allowed = allowed.into_iter().map(|(call, rules)| (i64::from(call), rules)).collect();
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(allowed, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::net::UnixDatagram;
    use std::process::Command;

    /// No script can try these, so a thread takes the filter.
    #[test]
    fn files_sockets_and_processes_are_refused_and_memory_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let attempts = || {
            let tries = [
                File::create(&path).map(drop),
                File::open(&path).map(drop),
                std::fs::remove_file(&path),
                UnixDatagram::unbound().map(drop),
                Command::new("true").status().map(drop),
                std::thread::Builder::new().spawn(|| ()).map(drop),
            ];
            (tries.map(|tried| tried.is_ok()), vec![1_u8; 64 << 20].len())
        };
        assert_eq!(attempts(), ([true; 6], 64 << 20));
        std::fs::write(&path, "").unwrap();
        let confined = || {
            seccompiler::apply_filter(&super::filter().unwrap()).unwrap();
            attempts()
        };
        assert_eq!(std::thread::scope(|scope| scope.spawn(confined).join().unwrap()), ([false; 6], 64 << 20));
    }
}
