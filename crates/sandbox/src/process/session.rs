//! The other process groups of a command's session, such as the one that `timeout` makes.

use std::collections::HashSet;
use std::fs;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

/// A process may fork during a pass. The bound keeps one that never stops from holding up the host.
const MAX_PASSES: usize = 16;

/// Kills what is in `leader`'s session but not in its group. `leader` must be unreaped, so that its id is not reused.
pub(super) fn kill_other_groups(leader: Pid) {
    // If the leader is the newest process, it has started nothing.
    let newest = fs::read_to_string("/proc/sys/kernel/ns_last_pid");
    if newest.is_ok_and(|pid| pid.trim().parse() == Ok(leader.as_raw_pid())) {
        return;
    }
    let mut seen = HashSet::new();
    for _ in 0..MAX_PASSES {
        let Ok(entries) = fs::read_dir("/proc") else { return };
        let before = seen.len();
        let pids = entries.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?));
        for pid in pids.filter(|&pid| in_other_group(pid, leader) && seen.insert(pid)) {
            // The descriptor pins the process, so after a second look the signal cannot reach a stranger.
            if let Ok(process) = pidfd_open(pid, PidfdFlags::empty())
                && in_other_group(pid, leader)
            {
                let _ = pidfd_send_signal(process, Signal::KILL);
            }
        }
        if seen.len() == before {
            return;
        }
    }
}

#[expect(unsafe_code)]
fn in_other_group(pid: Pid, leader: Pid) -> bool {
    let (pid, leader) = (pid.as_raw_pid(), leader.as_raw_pid());
    // SAFETY: both take and give integers. rustix's versions cannot return the 0 that a kernel thread has.
    unsafe { libc::getsid(pid) == leader && libc::getpgid(pid) != leader }
}
