//! What the process holds, as the kernel and the async runtime see it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use tokio::runtime::Runtime;

use super::tally::Breach;

/// How long a stalled hook's child sleeps. The fraction marks it as this run's, even once it is an orphan.
pub(super) fn sleep_marker() -> String {
    format!("600.{}", process::id())
}

pub(super) struct Holdings(BTreeSet<(Breach, String)>);

impl Holdings {
    pub(super) fn now(runtime: &Runtime) -> io::Result<Self> {
        let tasks = 0..runtime.metrics().num_alive_tasks();
        let mut held: BTreeSet<_> =
            tasks.map(|task| (Breach::LeakedTask, format!("async task {}", task + 1))).collect();
        for (id, _) in numbered("/proc/self/task")? {
            held.insert((Breach::LeakedTask, format!("thread {id}")));
        }
        // The descriptor that read the folder is closed by now, and so drops out.
        for (number, link) in numbered("/proc/self/fd")? {
            if let Ok(target) = fs::read_link(link) {
                held.insert((Breach::LeakedDescriptor, format!("{number}, {}", target.display())));
            }
        }
        for (id, folder) in numbered("/proc")? {
            if let Some(name) = name_if_ours(&folder) {
                held.insert((Breach::LeakedProcess, format!("{id}, {name}")));
            }
        }
        Ok(Self(held))
    }

    /// What is held beyond this, once clean-up has had `patience` to end.
    pub(super) fn leaks(&self, runtime: &Runtime, patience: Duration) -> io::Result<Vec<(Breach, String)>> {
        let started = Instant::now();
        loop {
            let extra: Vec<_> = Self::now(runtime)?.0.difference(&self.0).cloned().collect();
            if extra.is_empty() || started.elapsed() > patience {
                return Ok(extra);
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
}

fn numbered(folder: &str) -> io::Result<Vec<(u32, PathBuf)>> {
    let entries = fs::read_dir(folder)?.filter_map(Result::ok);
    Ok(entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()))).collect())
}

/// A child counts until it is reaped, and a hook's `sleep` until it is dead.
fn name_if_ours(process: &Path) -> Option<String> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let is_child = fields.split(' ').nth(1)?.parse() == Ok(process::id());
    let is_marked = || {
        fs::read(process.join("cmdline"))
            .is_ok_and(|line| line == format!("sleep\0{}\0", sleep_marker()).as_bytes())
    };
    (is_child || name == "sleep" && is_marked()).then(|| name.into())
}
