//! `toolyard worker`

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use toolyard::serve::threads::{ThreadHost, Wish};
use toolyard::temporal::{Temporal, TemporalError};
use toolyard::threads::ThreadFilter;
use toolyard::{LogError, ThreadOptions, ToolError};
use toolyard_config::Host;

use crate::failure::Failure;
use crate::options::{Options, with_script_at};
use crate::{interrupt, saved, terminal};

#[derive(Args)]
pub(crate) struct Worker {
    /// Run the turns of this task queue
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task_queue: String,
    /// Run at most this many turns at once
    #[arg(long, value_name = "N", default_value = "200")]
    max_turns: NonZero<usize>,
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl Worker {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let host = options.load_for_client(with_script_at(options.config()?, self.script.as_deref())?)?;
        host.closing(self.work(&host)).await
    }

    async fn work(self, host: &Host) -> Result<(), Failure> {
        let stop = interrupt::watch()?;
        interrupt::guard(host.check_guards()).await??;
        let failed = |error: TemporalError| {
            Failure::Failed(format!("{error}; check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE"))
        };
        let temporal = interrupt::guard(Temporal::from_env()).await?.map_err(failed)?;
        let threads = host.agent().threads().map_err(saved::failure)?;
        if threads.store().is_remote() {
            // A wrong password is told now, and not by turns that never end.
            interrupt::guard(threads.find(&ThreadFilter::roots().with_limit(1)))
                .await?
                .map_err(saved::failure)?;
        } else {
            terminal::warning(
                "threads are in this machine's files; for workers on several, set `thread_store.url_env`",
            );
        }
        // Now, so that the first turn does not wait for MCP servers, and a warning comes at the start.
        drop(interrupt::guard(host.thread_options()).await??);
        let own = host.clone();
        terminal::note(&format!("Running the turns of `{}`.", self.task_queue));
        let worker = temporal.worker(host.agent().clone(), self.task_queue).max_turns(self.max_turns.get());
        let worker = worker.thread_options(move |id| describe(own.clone(), id));
        let worker =
            worker.on_failure(|thread, cause| terminal::warning(&format!("thread {thread}: {cause}")));
        let stop = async {
            stop.cancelled().await;
            terminal::note("Stopping once the running steps have finished. A second signal stops at once.");
        };
        worker.run_until(stop).await.map_err(failed)
    }
}

/// A thread keeps the restrictions that it last ran under, where they are stricter than the worker's.
async fn describe(host: Host, id: String) -> Result<ThreadOptions, ToolError> {
    let stored = match host.agent().threads()?.summary(&id).await {
        Ok(thread) => Some(thread),
        // Resuming it makes the thread, or fails for good.
        Err(LogError::NotFound(_) | LogError::Damaged { .. }) => None,
        Err(error) => return Err(error.into()),
    };
    let mut wish = Wish::default();
    (wish.folder, wish.is_users) = (Some(host.folder().to_owned()), true);
    Ok(host.grant(&wish, stored.as_ref()).await?.options)
}
