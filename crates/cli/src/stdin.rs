//! Standard input as one text.

use std::io::{self, BufRead, IsTerminal, Read};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::{interrupt, terminal};

/// A parent process often leaves a pipe open that it never writes to.
const FIRST_BYTE: Duration = Duration::from_secs(3);

type Bytes = Result<Vec<u8>, Failure>;

/// The most that is read, and the key that sets it.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) bytes: usize,
    pub(crate) key: &'static str,
}

/// All of it, however long that takes: the user has asked for it with `-`.
pub(crate) async fn whole(limit: Limit) -> Bytes {
    if io::stdin().is_terminal() {
        terminal::note("Reading standard input. End it with Ctrl-D.");
    }
    let (_started, rest) = read(limit)?;
    interrupt::guard(rest).await?
}

/// What is piped or redirected to it, which may be nothing.
pub(crate) async fn piped(limit: Limit) -> Bytes {
    if io::stdin().is_terminal() {
        return Ok(Vec::new());
    }
    let (started, rest) = read(limit)?;
    interrupt::guard(async {
        if tokio::time::timeout(FIRST_BYTE, started).await.is_err() {
            terminal::warning(&format!(
                "standard input gave nothing in {} s, and is left out; redirect it from /dev/null to skip the \
                 wait, or from a file if its source is slow",
                FIRST_BYTE.as_secs()
            ));
            return Ok(Vec::new());
        }
        let mut rest = std::pin::pin!(rest);
        if let Ok(all) = tokio::time::timeout(FIRST_BYTE, &mut rest).await {
            return all;
        }
        terminal::note("Waiting for the end of standard input.");
        rest.await
    })
    .await?
}

/// Whether a pipe or a file has bytes ready. It takes none, and does not wait.
pub(crate) fn has_unread() -> bool {
    #[cfg(unix)]
    return !io::stdin().is_terminal()
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0);
    #[cfg(not(unix))]
    return false;
}

pub(crate) fn unusable(cause: impl std::fmt::Display) -> Failure {
    Failure::Usage(format!("cannot use standard input: {cause}"))
}

/// Tells when the first byte or the end has come, and then gives all. It reads on only if someone still listens.
fn read(limit: Limit) -> Result<(oneshot::Receiver<()>, impl Future<Output = Bytes>), Failure> {
    let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
    let read_all = move || {
        let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
        // A terminal has more to give after a Ctrl-D.
        let is_empty = input.fill_buf()?.is_empty();
        if start.send(()).is_ok() && !is_empty {
            input.take((limit.bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        }
        io::Result::Ok(bytes)
    };
    // A thread of its own, which unlike the runtime's does not delay the exit.
    std::thread::Builder::new().name("input".into()).spawn(move || end.send(read_all())).map_err(unusable)?;
    let rest = async move {
        let bytes = ended.await.map_err(unusable)?.map_err(unusable)?;
        if bytes.len() > limit.bytes {
            let Limit { bytes, key } = limit;
            return Err(unusable(format!(
                "it is over the limit of {bytes} bytes; send less, or raise `{key}`"
            )));
        }
        Ok(bytes)
    };
    Ok((started, rest))
}
