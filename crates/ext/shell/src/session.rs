//! One running command, read in the background so that it never blocks on its output.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::task::AbortHandle;
use toolyard_base::lock;
use toolyard_extension_api::{CancellationToken, Process, ProcessEvent, TruncationPolicy};

use crate::buffer::{Buffer, Captured};

/// How long a killed command has to hand over the rest of its output.
const KILL_GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the command.
pub(crate) struct Session {
    /// The reader owns the process and drops it at its exit, which ends what it left in its group.
    process: Weak<dyn Process>,
    reader: AbortHandle,
    state: Arc<Mutex<State>>,
    ended: CancellationToken,
    pub(crate) tty: bool,
    /// Whether it was started in plan mode, and so can change nothing.
    pub(crate) is_of_plan_mode: bool,
}

struct State {
    buffer: Buffer,
    /// What was left in the buffer at the end, once that has been looked at.
    rest: Option<Captured>,
    exit: Option<io::Result<(i32, Option<String>)>>,
}

/// How a command stands.
pub(crate) enum Status {
    Running,
    /// With what the sandbox stopped, if anything.
    Exited(i32, Option<String>),
    /// The environment could not say how it ended, for this reason.
    Lost(String),
}

impl Session {
    pub(crate) fn start(process: Box<dyn Process>, tty: bool, is_of_plan_mode: bool, buffer: Buffer) -> Self {
        let owned: Arc<dyn Process> = process.into();
        let process = Arc::downgrade(&owned);
        let state = Arc::new(Mutex::new(State { buffer, rest: None, exit: None }));
        let ended = CancellationToken::new();
        // A guard, so that waiters also wake if the environment's code panics.
        let (guard, reading) = (ended.clone().drop_guard(), read(owned, Arc::clone(&state)));
        let reader = tokio::spawn(async move {
            let _guard = guard;
            reading.await;
        });
        Self { process, reader: reader.abort_handle(), state, ended, is_of_plan_mode, tty }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub(crate) async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Input for a command that has ended goes nowhere, which its status then explains.
    pub(crate) async fn write(&self, input: &[u8]) -> io::Result<()> {
        let Some(process) = self.process.upgrade() else { return Ok(()) };
        tokio::select! {
            biased;
            () = self.ended() => Ok(()),
            result = process.write(input) => result,
        }
    }

    pub(crate) fn interrupt(&self) {
        self.process.upgrade().inspect(|process| process.interrupt());
    }

    /// Ends the command's group, and waits for the last of its output.
    pub(crate) async fn stop(&self) {
        self.process.upgrade().inspect(|process| process.kill());
        if tokio::time::timeout(KILL_GRACE, self.ended()).await.is_err() {
            self.reader.abort();
            self.ended.cancel();
        }
    }

    /// The output since the last time, and how the command stood at its end.
    pub(crate) fn take(&self) -> (Captured, Status) {
        let status = self.status();
        let State { buffer, rest, .. } = &mut *lock(&self.state);
        (rest.take().unwrap_or_else(|| buffer.take(matches!(status, Status::Running))), status)
    }

    /// The unread output of a command that has ended, which stays unread.
    pub(crate) fn peek(&self) -> String {
        let State { buffer, rest, .. } = &mut *lock(&self.state);
        rest.get_or_insert_with(|| buffer.take(false)).show(TruncationPolicy::Tokens(usize::MAX)).text
    }

    pub(crate) fn status(&self) -> Status {
        let ended = self.has_ended();
        match &lock(&self.state).exit {
            Some(Ok((code, note))) => Status::Exited(*code, note.clone()),
            Some(Err(error)) => Status::Lost(error.to_string()),
            None if ended => Status::Lost("its environment stopped answering".into()),
            None => Status::Running,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The abort alone would wait for the runtime, which may never run again.
        self.process.upgrade().inspect(|process| process.kill());
        self.reader.abort();
    }
}

async fn read(process: Arc<dyn Process>, state: Arc<Mutex<State>>) {
    let exit = loop {
        match process.next().await {
            Ok(ProcessEvent::Output(bytes)) => lock(&state).buffer.push(&bytes),
            Ok(ProcessEvent::Exited(code)) => break Ok((code, process.confinement_note())),
            Ok(_) => {}
            Err(error) => break Err(error),
        }
        // A command that always has more must not starve timers and cancels.
        tokio::task::yield_now().await;
    };
    drop(process);
    lock(&state).exit = Some(exit);
}
