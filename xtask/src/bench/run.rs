//! One turn of one program, in a new home.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::model::{Model, Turn};
use super::program::Program;
use super::workload::{Call, Workload};

const PATIENCE: Duration = Duration::from_secs(600);

pub(super) struct Sample {
    pub(super) start: Duration,
    pub(super) steps: Vec<Duration>,
    pub(super) peak_kib: u32,
}

/// Fails unless every call succeeded, the thread was logged and the program ended well.
pub(super) fn once(program: &Program, workload: Workload, calls: Vec<Call>) -> Result<Sample> {
    let root = tempfile::tempdir().context("cannot make a temporary folder")?;
    let [home, work, stdout, stderr] =
        ["home", "work", "stdout", "stderr"].map(|name| root.path().join(name));
    let model = Model::start(&calls)?;
    let mut config = program.config(&model.base_url());
    config.extend(workload.config()?);
    crate::write(&home.join("config.toml"), &config.to_string())?;
    fs::create_dir(&work)?;

    let mut command = program.command(&home);
    command
        .current_dir(work)
        .stdin(Stdio::null())
        .stdout(File::create(stdout)?)
        .stderr(File::create(&stderr)?);
    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let watched = Running { child, deadline: started + PATIENCE }.watch(&model);
    let (turn, peak_kib) = watched.map_err(|error| {
        anyhow!(
            "{error:#}; its standard error is {:?}",
            fs::read_to_string(&stderr).unwrap_or_default().trim()
        )
    })?;

    workload.check(&calls, &turn.last_request)?;
    ensure!(has_entries(&home.join(program.log_folder())), "it wrote no thread log");
    Ok(Sample { start: turn.first_request - started, steps: turn.steps, peak_kib })
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

struct Running {
    child: Child,
    deadline: Instant,
}

impl Running {
    fn watch(mut self, model: &Model) -> Result<(Turn, u32)> {
        let mut turn = loop {
            if let Ok(turn) = model.ending.recv_timeout(Duration::from_millis(100)) {
                break turn?;
            }
            if let Some(status) = self.status()? {
                bail!("it ended with {status} before its last request");
            }
        };
        let mut peak_kib = self::peak_kib(self.child.id()).context("cannot read its peak memory in /proc")?;
        turn.finish()?;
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
pub(crate) fn peak_kib(process: u32) -> Option<u32> {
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
