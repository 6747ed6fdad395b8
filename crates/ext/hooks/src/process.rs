//! Runs one hook's command.

use std::io;
use std::path::Path;
use std::process::Output;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use toolyard_process::Program;

use crate::program;
use crate::settings::Settings;

/// Waits until the command has exited and its output has ended, since a process that it started may still answer.
///
/// Dropping the future ends all that it has started.
pub(crate) async fn run(script: &str, cwd: &Path, input: &[u8], settings: &Settings) -> io::Result<Output> {
    finish(program::of(script, cwd, &settings.withheld), input, settings).await
}

pub(crate) async fn finish(program: Program, input: &[u8], settings: &Settings) -> io::Result<Output> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let child = program
        .spawn([stdin.0.into(), stdout.1.into(), stderr.1.into()])
        .map_err(|error| io::Error::other(format!("it could not start: {error}")))?;

    let mut stdin = pipe::Sender::from_owned_fd(stdin.1.into())?;
    let feed = async move {
        // A hook need not read its input.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        std::future::pending().await
    };
    let limit = settings.max_output_bytes;
    let finish = async { tokio::try_join!(read(stdout.0, limit), read(stderr.0, limit), child.exited()) };
    let (stdout, stderr, status) = tokio::select! {
        output = finish => output?,
        never = feed => never,
    };
    // Hooks often leave work in the background, such as a notification.
    child.release();
    Ok(Output { status, stdout, stderr })
}

async fn read(pipe: io::PipeReader, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?.take((limit as u64).saturating_add(1));
    if pipe.read_to_end(&mut bytes).await? > limit {
        return Err(io::Error::other(format!("it wrote more than the limit of {limit} bytes")));
    }
    Ok(bytes)
}
