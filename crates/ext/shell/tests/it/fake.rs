//! An environment in memory. A script is steps joined by `;`: `say TEXT`, `hex BYTES`, `lines N`, `sleep MS`,
//! `read`, `hang`, `break` and `exit CODE`. A justification takes a minute to approve.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc;
use toolyard_extension_api::*;

#[derive(Clone)]
pub(crate) struct Fake {
    pub(crate) info: Arc<Mutex<EnvironmentInfo>>,
    spawned: Arc<Mutex<Vec<(ShellCommand, CancellationToken)>>>,
}

impl Fake {
    pub(crate) fn new(id: &str) -> Self {
        crate::tags::record();
        Self { info: Arc::new(Mutex::new(EnvironmentInfo::new(id))), spawned: Arc::default() }
    }

    pub(crate) fn commands(&self) -> Vec<ShellCommand> {
        self.spawned.lock().unwrap().iter().map(|(command, _)| command.clone()).collect()
    }

    /// How many processes have been neither killed nor dropped.
    pub(crate) fn alive(&self) -> usize {
        self.spawned.lock().unwrap().iter().filter(|(_, killed)| !killed.is_cancelled()).count()
    }
}

pub(crate) async fn pass(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

#[async_trait]
impl Environment for Fake {
    fn info(&self) -> EnvironmentInfo {
        self.info.lock().unwrap().clone()
    }

    fn cwd(&self) -> &Path {
        Path::new("/project")
    }

    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        vec![("sandbox", "memory".into())]
    }

    fn secrets(&self) -> Vec<String> {
        vec!["ghp_ABCDEFGHIJKLMNOPQRST".into()]
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        match command.justification.as_deref() {
            Some("none") => return Err(EnvironmentError::Refused("the user said no".into())),
            Some(_) => call.untimed(pass(60_000)).await,
            None => {}
        }
        let ((output, events), (input, typed)) = (mpsc::channel(1), mpsc::channel(1));
        let killed = CancellationToken::new();
        tokio::spawn(killed.clone().run_until_cancelled_owned(play(command.script.clone(), output, typed)));
        self.spawned.lock().unwrap().push((command, killed.clone()));
        Ok(Box::new(Running {
            events: events.into(),
            input,
            killed,
            interrupted: false.into(),
            was_stopped: false.into(),
        }))
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        let kind = if path.ends_with("file") { FileKind::File } else { FileKind::Directory };
        Ok((!path.ends_with("missing")).then(|| FileMetadata::new(kind, 0)))
    }

    async fn read(&self, _: &Path, _: u64) -> Result<Vec<u8>, EnvironmentError> {
        Err(EnvironmentError::Refused("no files".into()))
    }

    async fn commit(&self, _: &ToolInvocation, _: Vec<FileChange>) -> Result<(), EnvironmentError> {
        Err(EnvironmentError::Refused("no files".into()))
    }
}

async fn play(
    script: String,
    events: mpsc::Sender<io::Result<ProcessEvent>>,
    mut typed: mpsc::Receiver<Vec<u8>>,
) {
    let say = async |bytes: Vec<u8>| _ = events.send(Ok(ProcessEvent::Output(bytes))).await;
    for step in script.split(';') {
        match step.split_once(' ').unwrap_or((step, "")) {
            ("say", text) => say(text.into()).await,
            ("hex", bytes) => {
                say(bytes.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()).await
            }
            ("lines", count) => {
                for line in 0..count.parse::<u32>().unwrap() {
                    say(format!("{line:07}\n").into()).await;
                }
            }
            ("sleep", ms) => pass(ms.parse().unwrap()).await,
            ("read", _) => say(typed.recv().await.unwrap_or_default()).await,
            ("hang", _) => std::future::pending().await,
            ("break", _) => _ = events.send(Err(io::Error::other("the link is down"))).await,
            ("exit", code) => _ = events.send(Ok(ProcessEvent::Exited(code.parse().unwrap()))).await,
            _ => {}
        }
    }
    _ = events.send(Ok(ProcessEvent::Exited(0))).await;
}

struct Running {
    events: tokio::sync::Mutex<mpsc::Receiver<io::Result<ProcessEvent>>>,
    input: mpsc::Sender<Vec<u8>>,
    killed: CancellationToken,
    interrupted: AtomicBool,
    was_stopped: AtomicBool,
}

#[async_trait]
impl Process for Running {
    async fn next(&self) -> io::Result<ProcessEvent> {
        let event = self.events.lock().await.recv().await;
        self.was_stopped.fetch_or(matches!(event, Some(Ok(ProcessEvent::Exited(77)))), Ordering::SeqCst);
        event.unwrap_or(Ok(ProcessEvent::Exited(if self.interrupted.load(Ordering::SeqCst) {
            130
        } else {
            137
        })))
    }

    async fn write(&self, input: &[u8]) -> io::Result<()> {
        self.input.send(input.into()).await.map_err(io::Error::other)
    }

    fn interrupt(&self) {
        self.interrupted.store(true, Ordering::SeqCst);
        self.kill();
    }

    fn kill(&self) {
        self.killed.cancel();
    }

    fn confinement_note(&self) -> Option<String> {
        self.was_stopped.load(Ordering::SeqCst).then(|| "It ran confined.".into())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
