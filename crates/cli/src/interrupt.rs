//! Ctrl-C, SIGTERM and SIGHUP: the first cancels the work, and the second ends the process.

use std::io;

use toolyard::CancellationToken;

use crate::failure::Failure;

/// Takes over these signals, and gives the token that the first one cancels.
pub(crate) fn watch() -> Result<CancellationToken, Failure> {
    let mut signals =
        Signals::listen().map_err(|error| Failure::Failed(format!("cannot listen for Ctrl-C: {error}")))?;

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

    async fn next(&mut self) -> Option<()> {
        tokio::select! {
            signal = self.interrupt.recv() => signal,
            signal = self.terminate.recv() => signal,
            signal = self.hangup.recv() => signal,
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

    async fn next(&mut self) -> Option<()> {
        self.0.recv().await
    }

    async fn insisted(&mut self) -> Option<()> {
        self.next().await
    }
}
