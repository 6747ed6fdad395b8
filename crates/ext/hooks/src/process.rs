//! Runs one command in a process group of its own.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use crate::extension::Settings;

/// Kills the group when dropped early. The leader is unreaped until then, so its id cannot pass to another process.
struct Group {
    leader: Child,
    finished: bool,
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.finished && kill_process_group(Pid::from_child(&self.leader), Signal::KILL).is_ok() {
            let _ = self.leader.wait();
        }
    }
}

/// Waits until the command has exited and its output has ended, since a process that it started may still answer.
pub(crate) async fn run(script: &str, cwd: &Path, input: &[u8], settings: &Settings) -> io::Result<Output> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    // Not a login shell, whose profile could export a key again.
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).current_dir(cwd).process_group(0);
    command.stdin(stdin.0).stdout(stdout.1).stderr(stderr.1);
    for name in &settings.withheld {
        command.env_remove(name);
    }
    let leader = command.spawn().map_err(|error| io::Error::other(format!("it could not start: {error}")))?;
    let mut group = Group { leader, finished: false };
    // It holds the child's ends of the pipes.
    drop(command);

    let mut stdin = pipe::Sender::from_owned_fd(stdin.1.into())?;
    let feed = async move {
        // A hook need not read its input.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        std::future::pending().await
    };
    let id = Pid::from_child(&group.leader);
    let finish = async {
        let limit = settings.max_output_bytes;
        let output = tokio::try_join!(read(stdout.0, limit), read(stderr.0, limit))?;
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let exit = move || rustix::io::retry_on_intr(|| waitid(WaitId::Pid(id), options)).map(drop);
        tokio::task::spawn_blocking(exit).await??;
        io::Result::Ok(output)
    };
    let (stdout, stderr) = tokio::select! {
        output = finish => output?,
        never = feed => never,
    };
    group.finished = true;
    Ok(Output { status: group.leader.wait()?, stdout, stderr })
}

async fn read(pipe: io::PipeReader, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?.take((limit as u64).saturating_add(1));
    if pipe.read_to_end(&mut bytes).await? > limit {
        return Err(io::Error::other(format!("it wrote more than the limit of {limit} bytes")));
    }
    Ok(bytes)
}
