//! Runs one hook's command.

use std::io;
use std::path::Path;
use std::process::Output;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use toolyard_process::Program;
use toolyard_process::pipe::{Pipes, Receiver};

use crate::program;
use crate::settings::Settings;

/// Waits until the command has exited and its output has ended, since a process that it started may still answer.
///
/// Dropping the future ends all that it has started.
pub(crate) async fn run(script: &str, cwd: &Path, input: &[u8], settings: &Settings) -> io::Result<Output> {
    finish(program::of(script, cwd, &settings.withheld), input, settings).await
}

pub(crate) async fn finish(program: Program, input: &[u8], settings: &Settings) -> io::Result<Output> {
    let (child, Pipes { input: mut stdin, output, errors, .. }) = program.spawn_piped().map_err(|error| {
        let needs_bash = cfg!(windows) && error.kind() == io::ErrorKind::NotFound;
        let mend = if needs_bash { "; hooks run in bash, so install Git for Windows" } else { "" };
        io::Error::other(format!("it could not start: {error}{mend}"))
    })?;
    let feed = async move {
        // A hook need not read its input.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        std::future::pending().await
    };
    let limit = settings.max_output_bytes;
    let finish = async { tokio::try_join!(read(output, limit), read(errors, limit), child.exited()) };
    let (stdout, stderr, status) = tokio::select! {
        output = finish => output?,
        never = feed => never,
    };
    // Hooks often leave work in the background, such as a notification.
    child.release();
    Ok(Output { status, stdout, stderr })
}

async fn read(pipe: Receiver, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut pipe = pipe.take((limit as u64).saturating_add(1));
    if pipe.read_to_end(&mut bytes).await? > limit {
        return Err(io::Error::other(format!("it wrote more than the limit of {limit} bytes")));
    }
    Ok(bytes)
}
