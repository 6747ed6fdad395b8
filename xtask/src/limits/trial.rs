//! The program in a new home, under a memory cap.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;
use toml::{Table, toml};
use toolyard_testkit::{Reply, ScriptedServer};

/// Only a hang takes this long, even in a debug build.
pub(super) const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    /// At the limit, or as near as can be arranged.
    Within,
    Over,
}

pub(super) struct Trial<'a> {
    program: &'a Path,
    root: TempDir,
    cap_mib: usize,
    pub(super) side: Side,
    /// Servers and feature switches. It never sets a limit.
    pub(super) config: Table,
    /// Of the latest run.
    pub(super) time: Duration,
    pub(super) peak_kib: u32,
}

pub(super) struct Printed {
    pub(super) stdout: String,
    pub(super) stderr: String,
}

/// A turn that reached the model's answer.
pub(super) struct Turn {
    /// What the model read of each call.
    pub(super) outputs: Vec<String>,
    pub(super) stderr: String,
}

impl<'a> Trial<'a> {
    pub(super) fn new(program: &'a Path, side: Side, cap_mib: usize) -> Result<Self> {
        let root = tempfile::tempdir().context("cannot make a temporary folder")?;
        fs::create_dir(root.path().join("work"))?;
        Ok(Self { program, root, cap_mib, side, config: Table::new(), time: Duration::ZERO, peak_kib: 0 })
    }

    pub(super) fn pick<T>(&self, within: T, over: T) -> T {
        if self.side == Side::Within { within } else { over }
    }

    /// The limit itself, or one more.
    pub(super) fn size(&self, limit: usize) -> usize {
        self.pick(limit, limit + 1)
    }

    /// A file in the working folder.
    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    /// Checks that `text` holds `success` within the limit and `refusal` over it, and never both.
    pub(super) fn judge(&self, tried: &str, text: &str, success: &str, refusal: &str) -> Result<String> {
        let (wanted, unwanted) = self.pick((success, refusal), (refusal, success));
        holds(text, wanted)?;
        ensure!(!text.contains(unwanted), "{unwanted:?} is in {:?}", excerpt(text));
        Ok(format!("{tried}: {}", self.pick("works", "refused")))
    }

    pub(super) fn use_model(&mut self, base_url: String) {
        self.config.extend(toml! {
            model = "scripted"
            model_provider = "scripted"
            [model_providers.scripted]
            base_url = base_url
            native_tools = true
        });
    }

    /// A turn with these replies and then an answer, which it must reach.
    pub(super) fn turn(&mut self, replies: impl IntoIterator<Item = Reply>) -> Result<Turn> {
        let model = ScriptedServer::responses(replies.into_iter().chain([Reply::text("Done.")]))?;
        self.use_model(model.base_url());
        let Printed { stdout, stderr } = self.run(&["run", "Go."], "", 0)?;
        holds(&stdout, "Done.")?;
        Ok(Turn { outputs: model.last_request().outputs(), stderr })
    }

    /// What the model reads of one call, in a turn that goes on after it.
    pub(super) fn call(&mut self, call: Reply) -> Result<String> {
        Ok(self.turn([call])?.outputs.concat())
    }

    /// The program in its home, under these options of `ulimit`.
    pub(super) fn command(&self, ulimit: &str, arguments: &[&str]) -> Result<Command> {
        let [home, work] = ["home", "work"].map(|name| self.root.path().join(name));
        crate::write(&home.join("config.toml"), &self.config.to_string())?;
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit $0 && exec "$@""#, ulimit]);
        command.arg(self.program).args(arguments).current_dir(work).env_clear();
        command.envs([("HOME", &home), ("TOOLYARD_HOME", &home)]).env("PATH", "/usr/bin:/bin");
        Ok(command)
    }

    /// Runs the program, which must end with this status.
    pub(super) fn run(&mut self, arguments: &[&str], input: &str, status: i32) -> Result<Printed> {
        let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| self.root.path().join(name));
        crate::write(&stdin, input)?;
        // RLIMIT_DATA counts private writable memory, and not the address space that an allocator only reserves.
        let mut command = self.command(&format!("-d {}", self.cap_mib * 1024), arguments)?;
        command.stdin(File::open(stdin)?).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);

        let started = Instant::now();
        let mut child = command.spawn().context("cannot run `sh`")?;
        self.peak_kib = 0;
        let ended = loop {
            self.peak_kib = self.peak_kib.max(crate::bench::peak_kib(child.id()).unwrap_or_default());
            self.time = started.elapsed();
            if let Some(ended) = child.try_wait()? {
                break ended;
            }
            if self.time > PATIENCE {
                child.kill()?;
                child.wait()?;
                bail!("it had not ended after {PATIENCE:?}");
            }
            thread::sleep(Duration::from_millis(1));
        };
        let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
        ensure!(ended.code() == Some(status), "it ended with {ended}, not {status}: {:?}", excerpt(&stderr));
        Ok(Printed { stdout, stderr })
    }
}

pub(super) fn holds(text: &str, part: &str) -> Result<()> {
    ensure!(text.contains(part), "{part:?} is not in {:?}", excerpt(text));
    Ok(())
}

/// The JSON text of `value` at exactly `bytes`, by stretching the one `~` in it.
pub(super) fn stretch(value: &Value, bytes: usize) -> String {
    let text = value.to_string();
    text.replacen('~', &"x".repeat(bytes + 1 - text.len()), 1)
}

fn excerpt(text: &str) -> String {
    const END: usize = 400;
    if text.len() <= 2 * END {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(END), text.floor_char_boundary(text.len() - END));
    format!("{}…{}", &text[..head], &text[tail..])
}
