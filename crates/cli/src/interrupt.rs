//! Ctrl-C, SIGTERM and SIGHUP: the first cancels the work, and the second ends the process.

use std::io;
use std::sync::{Arc, Mutex};

use toolyard::CancellationToken;
use toolyard_base::lock;

use crate::failure::Failure;

/// Takes over these signals, and gives the token that the first one cancels.
pub(crate) fn watch() -> Result<CancellationToken, Failure> {
    let mut signals = listen()?;
    let interrupted = CancellationToken::new();
    let token = interrupted.clone();
    // A task of its own, which prints nothing, so that it works while the main thread is blocked on a full pipe.
    tokio::spawn(async move {
        if signals.next().await.is_some() {
            token.cancel();
        }
        if signals.insisted().await.is_some() {
            std::process::exit(Failure::Interrupted.status().into());
        }
    });
    Ok(interrupted)
}

/// Gives up, at the first signal, work that needs no clean-up of its own.
pub(crate) async fn guard<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    watch()?.run_until_cancelled(work).await.ok_or(Failure::Interrupted)
}

/// The signals of a conversation, in which Ctrl-C cancels only the piece of work at hand.
#[derive(Clone, Default)]
pub(crate) struct Conversation {
    /// Fires at any other signal.
    pub(crate) ended: CancellationToken,
    work: Arc<Mutex<Option<CancellationToken>>>,
}

impl Conversation {
    pub(crate) fn watch() -> Result<Self, Failure> {
        let (mut signals, conversation) = (listen()?, Self::default());
        let own = conversation.clone();
        tokio::spawn(async move {
            while let Some(signal) = signals.next().await {
                let work = lock(&own.work).clone();
                match (signal, work) {
                    (Signal::Interrupt, Some(work)) if !work.is_cancelled() => work.cancel(),
                    (Signal::Interrupt, None) => {}
                    (Signal::Interrupt, Some(_)) => std::process::exit(Failure::Interrupted.status().into()),
                    (Signal::End, _) => break,
                }
            }
            own.ended.cancel();
            if signals.insisted().await.is_some() {
                std::process::exit(Failure::Interrupted.status().into());
            }
        });
        Ok(conversation)
    }

    /// Runs `work` with the token that Ctrl-C cancels. A second one, before it has stopped, ends the process.
    pub(crate) async fn run<T>(&self, work: impl AsyncFnOnce(CancellationToken) -> T) -> T {
        let set = |token| *lock(&self.work) = token;
        let token = self.ended.child_token();
        set(Some(token.clone()));
        let result = work(token).await;
        set(None);
        result
    }

    /// [`Self::run`], for work that needs no clean-up of its own.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.run(async |token| token.run_until_cancelled(work).await).await.ok_or(Failure::Interrupted)
    }
}

enum Signal {
    Interrupt,
    #[cfg_attr(not(unix), allow(dead_code, reason = "only Ctrl-C is heard"))]
    End,
}

fn listen() -> Result<Signals, Failure> {
    Signals::listen().map_err(|error| Failure::Failed(format!("cannot listen for Ctrl-C: {error}")))
}

// Unlike `tokio::signal::ctrl_c`, these listen from the start, and miss nothing between two waits.
#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    hangup: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
        })
    }

    async fn next(&mut self) -> Option<Signal> {
        tokio::select! {
            signal = self.interrupt.recv() => signal.map(|()| Signal::Interrupt),
            signal = self.terminate.recv() => signal.map(|()| Signal::End),
            signal = self.hangup.recv() => signal.map(|()| Signal::End),
        }
    }

    /// A closing terminal sends SIGHUP twice, which must not cut the clean-up short.
    async fn insisted(&mut self) -> Option<()> {
        tokio::select! {
            signal = self.interrupt.recv() => signal,
            signal = self.terminate.recv() => signal,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Option<Signal> {
        self.0.recv().await.map(|()| Signal::Interrupt)
    }

    async fn insisted(&mut self) -> Option<()> {
        self.0.recv().await
    }
}
