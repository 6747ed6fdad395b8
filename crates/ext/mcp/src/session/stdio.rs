//! A server that runs as a child process and speaks one message a line.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use toolyard_base::lock;
use toolyard_extension_api::leads_into_project;
use toolyard_process::pipe::{self, Gauge, Pipes};
use toolyard_process::{Child, Program, Signal, ending_signal};

use super::inbox::Inbox;
use super::lines;
use super::outgoing::Outgoing;
use crate::endpoint::NEUTRAL_FOLDER;
use crate::quote::SHORTEST_SECRET;

/// All that a server inherits unless `pass_env` names more.
#[cfg(unix)]
const INHERITED: [&str; 11] =
    ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
#[cfg(windows)]
const INHERITED: [&str; 15] = [
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];
const STDERR_KEPT: usize = 16 * 1024;
const STDERR_LINES_SHOWN: usize = 12;
/// How long each step of stopping may take.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Stdio {
    child: Arc<Child>,
    /// The queue, and a second handle on the pipe that it feeds.
    input: Mutex<Option<(mpsc::Sender<Outgoing>, Gauge)>>,
    written: Arc<AtomicU64>,
}

pub(super) fn secrets(env: &[(String, String)], pass_env: &[String]) -> Vec<String> {
    let passed = pass_env.iter().filter_map(|name| std::env::var(name).ok());
    // A path is no secret, and often explains a failure.
    env.iter()
        .map(|(_, value)| value.clone())
        .chain(passed)
        .filter(|value| value.len() >= SHORTEST_SECRET && !Path::new(value).is_absolute())
        .collect()
}

pub(super) fn command(
    program: &str,
    args: &[String],
    env: &[(String, String)],
    pass_env: &[String],
    cwd: Option<&Path>,
    project: &Path,
) -> Result<Program, String> {
    let names = INHERITED.into_iter().chain(pass_env.iter().map(String::as_str));
    let mut command = Program::new(program).args(args);
    command.env = names.filter_map(|name| Some((name.into(), std::env::var_os(name)?))).collect();
    let cwd = cwd.unwrap_or(Path::new(NEUTRAL_FOLDER));
    if !cwd.is_dir() {
        return Err(format!("its working directory {} is not a folder; correct `cwd`", cwd.display()));
    }
    command.cwd = Some(cwd.to_owned());
    // An active virtual environment, say, holds programs that the model can change.
    if !leads_into_project(cwd, project) {
        command.retain_path(|folder| !leads_into_project(folder, project));
    }
    Ok(command.envs(env.iter().cloned()))
}

impl Stdio {
    pub(super) fn start(
        command: Program,
        inbox: &Arc<Inbox>,
        tasks: &mut JoinSet<()>,
    ) -> Result<Self, String> {
        let program = command.name.to_string_lossy().into_owned();
        let explain = |error: io::Error| match (error.kind(), program.split_once(' ')) {
            (io::ErrorKind::NotFound, Some((first, _))) => {
                format!("the command `{first} …` was not found; put its arguments in `args`")
            }
            (io::ErrorKind::NotFound, None) => {
                format!(
                    "the command `{program}` was not found outside the project; install it, or give its full path"
                )
            }
            _ => format!("cannot run `{program}`: {error}"),
        };
        let (child, Pipes { input: stdin, output: stdout, errors: stderr, .. }) =
            command.spawn_piped().map_err(explain)?;
        let (child, gauge) = (Arc::new(child), Gauge::of(&stdin).map_err(explain)?);
        let written = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&written);
        // Senders wait for room, so a request that is given up takes its text with it.
        let (input, queue) = mpsc::channel(1);
        let (inbox, watched) = (Arc::clone(inbox), Arc::clone(&child));
        tasks.spawn(async move {
            let mut tail = Vec::new();
            let status = {
                let mut output = pin!(lines::read(stdout, &inbox).fuse());
                let mut errors = pin!(drain(stderr, &mut tail, &inbox).fuse());
                let mut input = pin!(write(stdin, queue, &count, &inbox));
                let (mut output_open, mut errors_open) = (true, true);
                loop {
                    tokio::select! {
                        () = &mut errors => errors_open = false,
                        () = &mut output => break output_open = false,
                        () = &mut input => break,
                        _ = watched.exited() => break,
                    }
                }
                // What the server wrote last is still in the pipes, and may be a reply or the reason.
                let exit = async {
                    let status = timeout(GRACE * 2, watched.exited()).await;
                    watched.kill();
                    status.ok()?.ok()
                };
                let rest = futures::future::join(
                    futures::future::OptionFuture::from(output_open.then_some(output)),
                    futures::future::OptionFuture::from(errors_open.then_some(errors)),
                );
                tokio::join!(exit, timeout(GRACE * 3, rest)).0
            };
            // A long last reply may still be being read.
            drop(inbox.turn_to_read().await);
            let mut why = match status.map(|status| (status.code(), ending_signal(status))) {
                Some((Some(code), _)) => format!("the server exited with code {code}"),
                Some((_, Some(signal))) => format!("the server was killed by signal {signal}"),
                _ => "the server closed its input or output".to_owned(),
            };
            let tail = String::from_utf8_lossy(&tail);
            let lines: Vec<_> = tail.lines().filter(|line| !line.trim().is_empty()).collect();
            if !lines.is_empty() {
                // Stack frames would crowd out the message.
                let lines: Vec<_> = lines.into_iter().filter(|line| !line.starts_with("    at ")).collect();
                let last = lines[lines.len().saturating_sub(STDERR_LINES_SHOWN)..].join("\n");
                why = format!("{why}; its stderr ended: {}", inbox.quote(&last));
            }
            inbox.close(&why);
        });
        Ok(Self { child, input: Mutex::new(Some((input, gauge))), written })
    }

    /// Whether the server has taken anything out of its input.
    pub(super) fn has_read(&self) -> bool {
        let unread = lock(&self.input).as_ref().and_then(|(_, gauge)| gauge.unread());
        unread.unwrap_or(0) < self.written.load(Relaxed)
    }

    /// Queues a message, so that a cancelled call never leaves half a line.
    /// If the input is closed, the connection's end tells the sender.
    pub(super) async fn send(&self, message: Outgoing) {
        let input = lock(&self.input).as_ref().map(|(input, _)| input.clone());
        if let Some(input) = input {
            let _ = input.send(message).await;
        }
    }

    /// Closes the server's input, then asks it to stop, then kills it.
    pub(super) async fn stop(&self) {
        lock(&self.input).take();
        if timeout(GRACE, self.child.exited()).await.is_err() {
            self.child.signal(Signal::TERM);
            let _ = timeout(GRACE, self.child.exited()).await;
        }
        self.kill();
    }

    pub(super) fn kill(&self) {
        self.child.kill();
    }
}

async fn write(
    mut stdin: pipe::Sender,
    mut queue: mpsc::Receiver<Outgoing>,
    written: &AtomicU64,
    inbox: &Inbox,
) {
    while let Some(Outgoing { json, id, .. }) = queue.recv().await {
        if id.is_some_and(|id| !inbox.set_sent(id, true)) {
            continue;
        }
        let line = format!("{json}\n");
        if stdin.write_all(line.as_bytes()).await.is_err() {
            if let Some(id) = id {
                inbox.set_sent(id, false);
            }
            return;
        }
        written.fetch_add(line.len() as u64, Relaxed);
    }
}

async fn drain(mut stderr: pipe::Receiver, tail: &mut Vec<u8>, inbox: &Inbox) {
    let mut buffer = vec![0; 8192];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tracing::debug!(text = inbox.quote(&String::from_utf8_lossy(&buffer[..count])), "MCP server stderr");
        tail.extend_from_slice(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(STDERR_KEPT));
        let text = String::from_utf8_lossy(tail);
        let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        inbox.last_stderr.send_replace(inbox.quote(last));
    }
}
