//! `toolyard serve`: JSON-RPC on standard input and output.

mod access;
mod events;
mod input;
mod lanes;
mod message;
mod methods;
mod outbox;
mod params;
mod peer;
mod requests;
mod thread;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use clap::Args;
use toolyard::Restrictions;

use self::input::Line;
use self::lanes::Lanes;
use self::message::{Incoming, RpcError};
use self::methods::{Server, is_method};
use self::outbox::Outbox;
use self::peer::Peer;
use crate::args::Options;
use crate::failure::Failure;
use crate::host::{self, Host, Keeping, Model};
use crate::{config, interrupt};

/// How long the exit waits for a client that has stopped reading.
const LAST_READ: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Serve {
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl Serve {
    pub(crate) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let (model, home) = (Model::of_script(self.script.as_deref())?, config::home()?);
        let outbox = Outbox::open().map_err(no_thread)?;
        let keeping = Keeping {
            pace: Some(Arc::new(outbox.clone())),
            has_client: true,
            stored: Restrictions::default(),
        };
        let host = host::load_keeping(options, &home, model, keeping)?;
        outbox.limit_to(host.rpc.backlog_bytes);
        let result = host.closing(serve(&host, options, &outbox)).await;
        if outbox.drain(LAST_READ).await {
            return result;
        }
        result.and(Err(Failure::Failed(
            "the client stopped reading, so the last messages were not sent".into(),
        )))
    }
}

async fn serve(host: &Host, options: &Options, outbox: &Outbox) -> Result<(), Failure> {
    let interrupted = interrupt::watch()?;
    interrupt::guard(host.check_guards()).await??;
    let server = Server::new(host, &options.overrides, Peer::new(outbox.clone()));
    let result = tokio::select! {
        result = handle_all(&server, host.rpc.line_bytes, outbox) => result,
        reason = outbox.broken() => Err(Failure::Failed(format!("cannot write standard output: {reason}"))),
        () = interrupted.cancelled() => Err(Failure::Interrupted),
    };
    server.close().await;
    result
}

async fn handle_all(server: &Server<'_>, max_line_bytes: usize, outbox: &Outbox) -> Result<(), Failure> {
    let mut input = input::open(max_line_bytes).map_err(no_thread)?;
    let mut lanes = Lanes::new(max_line_bytes);
    let mut next = async || {
        let line = input.recv().await?;
        outbox.room_for_reply().await;
        Some(line)
    };
    while let Some(line) = lanes.until(next()).await {
        let Line { message, bytes } =
            line.map_err(|error| Failure::Failed(format!("cannot read standard input: {error}")))?;
        let thread = message.thread();
        match message {
            Incoming::Request { id, .. } if lanes.is_crowded(thread.as_deref(), bytes) => {
                let error = RpcError::invalid(
                    "too many requests wait for this thread; send it again after their replies",
                );
                server.handle(Incoming::Malformed { id, error }).await;
            }
            message => lanes.push(thread, bytes, server.handle(message)),
        }
    }
    lanes.finish().await;
    Ok(())
}

fn no_thread(error: std::io::Error) -> Failure {
    Failure::Failed(format!("cannot start a thread: {error}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
