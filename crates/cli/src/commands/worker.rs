//! `toolyard worker`

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use toolyard::temporal::{Temporal, TemporalError};
use toolyard::{LogError, Restrictions, ThreadFilter, ThreadOptions, ToolError};

use crate::args::Options;
use crate::config::restrictions::remember_guards;
use crate::failure::Failure;
use crate::host::{self, Host, Keeping, Model};
use crate::{config, interrupt, saved, terminal};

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
        let (model, home) = (Model::of_script(self.script.as_deref())?, config::home()?);
        let keeping = Keeping { pace: None, has_client: true, stored: Restrictions::default() };
        let host = Arc::new(host::load_keeping(options, &home, model, keeping)?);
        host.closing(self.work(&host, options)).await
    }

    async fn work(self, host: &Arc<Host>, options: &Options) -> Result<(), Failure> {
        let stop = interrupt::watch()?;
        interrupt::guard(host.check_guards()).await??;
        let failed = |error: TemporalError| {
            Failure::Failed(format!("{error}; check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE"))
        };
        let temporal = interrupt::guard(Temporal::from_env()).await?.map_err(failed)?;
        let threads = host.agent.threads().map_err(saved::failure)?;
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
        let (own, has_workspace) = (Arc::clone(host), host.environment_note().await.is_some());
        let overrides = options.overrides.clone();
        terminal::note(&format!("Running the turns of `{}`.", self.task_queue));
        let worker = temporal.worker(host.agent.clone(), self.task_queue).max_turns(self.max_turns.get());
        let worker =
            worker.thread_options(move |id| describe(Arc::clone(&own), id, overrides.clone(), has_workspace));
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
async fn describe(
    host: Arc<Host>,
    id: String,
    overrides: Vec<String>,
    has_workspace: bool,
) -> Result<ThreadOptions, ToolError> {
    let mut stored = match host.agent.threads()?.summary(&id).await {
        Ok(thread) => thread.restrictions,
        // Resuming it makes the thread, or fails for good.
        Err(LogError::NotFound(_) | LogError::Damaged { .. }) => Restrictions::default(),
        Err(error) => return Err(error.into()),
    };
    remember_guards(&mut stored, &overrides);
    let freedom = host.workspace.freedom.within(&stored);
    let own = (freedom != host.workspace.freedom)
        .then(|| host.workspace.recipe.make(&host.workspace.cwd, freedom))
        .transpose()?;
    let workspace = own.as_ref().map_or(&host.workspace, |(_, workspace)| workspace);
    let situation = if has_workspace { Some(workspace.situation().await) } else { None };
    let options = host
        .instructed([host.instructions.as_deref()], situation.as_deref())
        .restrictions(freedom.restrictions(stored));
    Ok(own.into_iter().fold(options, |options, (local, workspace)| {
        options.capability(Arc::new(workspace.environments(local)))
    }))
}
