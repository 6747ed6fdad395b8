//! One turn of one program, in a new home.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::api::Api;
use super::model::{Model, Turn};
use super::program::Program;
use super::workload::{SOURCE_FILE, Script, Workload, source_text};

const PATIENCE: Duration = Duration::from_secs(600);

pub(super) struct Sample {
    pub(super) start: Duration,
    pub(super) steps: Vec<Duration>,
    pub(super) peak_kib: u32,
}

/// Where the homes go. Both sandboxes let a command write to the system's temporary folder, which may also be in memory.
pub(super) fn scratch_folder() -> Result<PathBuf> {
    let folder = PathBuf::from("/var/tmp");
    ensure!(folder.is_dir(), "the benchmark needs {}", folder.display());
    Ok(folder)
}

/// Fails unless every call succeeded, the thread was logged and the program ended well. Gives the last request too.
pub(super) fn once(program: &Program, workload: Workload, script: &Script) -> Result<(Sample, Vec<u8>)> {
    let root = tempfile::tempdir_in(scratch_folder()?).context("cannot make a temporary folder")?;
    let [home, work, stdout, stderr] =
        ["home", "work", "stdout", "stderr"].map(|name| root.path().join(name));
    let model = Model::start(workload.api(), script)?;
    let mut config = program.config(&model.base_url(), workload.api());
    config.extend(workload.config()?);
    crate::write(&home.join("config.toml"), &config.to_string())?;
    crate::write(&work.join(SOURCE_FILE), &source_text())?;

    let mut command = program.command(&home);
    command
        .args(program.turn())
        .current_dir(work)
        .stdin(Stdio::null())
        .stdout(File::create(stdout)?)
        .stderr(File::create(&stderr)?);
    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let watched = Running { child, deadline: started + PATIENCE }.watch(&model, workload.api());
    let (turn, peak_kib) = watched.map_err(|error| {
        anyhow!(
            "{error:#}; its standard error is {:?}",
            fs::read_to_string(&stderr).unwrap_or_default().trim()
        )
    })?;

    workload.check(script, &turn.last_request)?;
    ensure!(has_entries(&home.join(program.log_folder())), "it wrote no thread log");
    let steps = turn.steps[workload.untimed_steps()..].to_vec();
    Ok((Sample { start: turn.first_request - started, steps, peak_kib }, turn.last_request))
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

struct Running {
    child: Child,
    deadline: Instant,
}

impl Running {
    fn watch(mut self, model: &Model, api: Api) -> Result<(Turn, u32)> {
        let mut turn = loop {
            if let Ok(turn) = model.ending.recv_timeout(Duration::from_millis(100)) {
                break turn?;
            }
            if let Some(status) = self.status()? {
                bail!("it ended with {status} before its last request");
            }
        };
        let mut peak_kib = self::peak_kib(self.child.id()).context("cannot read its peak memory in /proc")?;
        turn.finish(api)?;
        loop {
            peak_kib = peak_kib.max(self::peak_kib(self.child.id()).unwrap_or_default());
            if let Some(status) = self.status()? {
                ensure!(status.success(), "it ended with {status}");
                return Ok((turn, peak_kib));
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn status(&mut self) -> Result<Option<ExitStatus>> {
        ensure!(Instant::now() < self.deadline, "it took over {PATIENCE:?}");
        Ok(self.child.try_wait()?)
    }
}

/// `wait4` would mix in the size of this process, from before the `exec`, and that of the MCP servers.
pub(super) fn peak_kib(process: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.split_whitespace().next()?.parse().ok()
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
