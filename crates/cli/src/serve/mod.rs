//! `toolyard serve`: JSON-RPC on standard input and output.

mod access;
mod events;
mod input;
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
        let keeping =
            Keeping { pace: Arc::new(outbox.clone()), has_client: true, stored: Restrictions::default() };
        let host = host::load_keeping(options, &home, model, keeping)?;
        outbox.limit_to(host.rpc.backlog_bytes);
        let result = host.closing(serve(&host, &outbox)).await;
        if outbox.drain(LAST_READ).await {
            return result;
        }
        result.and(Err(Failure::Failed(
            "the client stopped reading, so the last messages were not sent".into(),
        )))
    }
}

async fn serve(host: &Host, outbox: &Outbox) -> Result<(), Failure> {
    let interrupted = interrupt::watch()?;
    interrupt::guard(host.check_guards()).await??;
    let mut input = input::open(host.rpc.line_bytes).map_err(no_thread)?;
    let mut server = Server::new(host, Peer::new(outbox.clone()));
    let messages = async {
        while let Some(message) = input.recv().await {
            let message =
                message.map_err(|error| Failure::Failed(format!("cannot read standard input: {error}")))?;
            outbox.room_for_reply().await;
            server.handle(message).await;
        }
        Ok(())
    };
    let result = tokio::select! {
        result = messages => result,
        reason = outbox.broken() => Err(Failure::Failed(format!("cannot write standard output: {reason}"))),
        () = interrupted.cancelled() => Err(Failure::Interrupted),
    };
    server.close().await;
    result
}

fn no_thread(error: std::io::Error) -> Failure {
    Failure::Failed(format!("cannot start a thread: {error}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
