//! `toolyard run`

use std::path::{Path, PathBuf};

use clap::Args;
use toolyard::{FileStore, LogError, Thread, TurnError};

use crate::args::{Options, text_or_stdin};
use crate::failure::Failure;
use crate::host::{self, Host, Model};
use crate::terminal::{self, Transcript};
use crate::{config, interrupt};

#[derive(Args)]
pub(crate) struct Run {
    /// What to ask. `-` reads it from standard input
    prompt: String,
    /// Print the turn's events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Continue the thread with this id, or with `last` the one that was written last
    #[arg(long, value_name = "ID|last")]
    resume: Option<String>,
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Text,
    Json,
}

impl Run {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let model = Model::of_script(self.script.as_deref())?;
        let home = config::home()?;
        let threads = home.join("threads");
        let host = host::load_with_store(options, &home, model, Some(FileStore::new(&threads)))?;
        let prompt = text_or_stdin(self.prompt)?;
        if prompt.trim().is_empty() {
            return Err(Failure::Usage(
                "the prompt is empty; give one, as in `toolyard run \"Hello\"`".into(),
            ));
        }
        let format = if self.json { Format::Json } else { Format::Text };
        let resumed = self.resume.map(|choice| thread_id(choice, &threads)).transpose()?;
        host.closing(async {
            let thread = interrupt::guard(open(&host, resumed.as_deref())).await??;
            // Before the turn, so that a run which is killed has told it. Events carry it themselves.
            if matches!(format, Format::Text) {
                terminal::note(&format!("thread: {}", thread.id()));
            }
            turn(&thread, prompt, format).await
        })
        .await
    }
}

fn thread_id(choice: String, threads: &Path) -> Result<String, Failure> {
    if choice != "last" {
        return Ok(choice);
    }
    FileStore::new(threads).last().map_err(unresumable)?.ok_or_else(|| {
        Failure::Usage(format!(
            "there is no thread in `{}` yet; leave out --resume to start one",
            threads.display()
        ))
    })
}

async fn open(host: &Host, resumed: Option<&str>) -> Result<Thread, Failure> {
    let options = host.thread_options().await;
    match resumed {
        Some(id) => options.resume(id).await.map_err(unresumable),
        None => Ok(options.start()),
    }
}

fn unresumable(error: LogError) -> Failure {
    match error {
        LogError::NotFound(_) | LogError::InvalidId(_) => {
            Failure::Usage(format!("{error}; --resume takes the id that `run` printed, or `last`"))
        }
        _ => Failure::Failed(error.to_string()),
    }
}

/// Runs a turn to its end. A cancelled turn is waited for too, so that its tools can clean up.
pub(super) async fn turn(thread: &Thread, prompt: String, format: Format) -> Result<(), Failure> {
    let interrupted = interrupt::watch()?;
    let mut turn = thread.start(prompt);
    let (cancel, on_interrupt) = (turn.cancellation(), interrupted.clone());
    tokio::spawn(async move {
        on_interrupt.cancelled().await;
        cancel.cancel();
    });

    let mut transcript = Transcript::default();
    let mut printed = Ok(());
    while let Some(event) = turn.next_event().await {
        let _floor = terminal::ask::floor().await;
        let shown = match format {
            Format::Text => transcript.show(&event),
            Format::Json => terminal::print_json(&event),
        };
        if shown.is_err() {
            turn.cancel();
        }
        printed = printed.and(shown);
    }
    let result = turn.finish().await;

    if interrupted.is_cancelled() {
        return Err(Failure::Interrupted);
    }
    let unread = printed.is_err();
    terminal::delivered(printed)?;
    let message = match result {
        Ok(_) => return Ok(()),
        Err(TurnError::Cancelled) if unread => "standard output was closed, so the turn was cancelled".into(),
        Err(TurnError::StepLimit { limit: steps, .. }) => {
            format!("the turn reached its limit of {steps} steps; raise `limits.max_steps`")
        }
        Err(error) => error.to_string(),
    };
    Err(Failure::Failed(message))
}
