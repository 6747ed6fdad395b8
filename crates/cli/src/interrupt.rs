//! Ctrl-C: the first cancels the work, and the second ends the process.

use toolyard::CancellationToken;

use crate::failure::Failure;

/// Takes over Ctrl-C, and gives the token that the first one cancels.
pub(crate) fn watch() -> Result<CancellationToken, Failure> {
    // Unlike `tokio::signal::ctrl_c`, these listen from now on, and miss nothing between two waits.
    #[cfg(unix)]
    let signals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
    #[cfg(windows)]
    let signals = tokio::signal::windows::ctrl_c();
    let mut signals =
        signals.map_err(|error| Failure::Failed(format!("cannot listen for Ctrl-C: {error}")))?;

    let interrupted = CancellationToken::new();
    let token = interrupted.clone();
    // A task of its own, which prints nothing, so that it works while the main thread is blocked on a full pipe.
    tokio::spawn(async move {
        if signals.recv().await.is_some() {
            token.cancel();
        }
        if signals.recv().await.is_some() {
            std::process::exit(Failure::Interrupted.status().into());
        }
    });
    Ok(interrupted)
}
