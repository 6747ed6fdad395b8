//! `toolyard run`

use std::path::{Path, PathBuf};

use clap::Args;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use toolyard::{Event, EventKind, FileStore, LogError, Thread, TurnError};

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
            let (sender, work) = unbounded_channel();
            let thread = interrupt::guard(open(&host, resumed.as_deref(), sender)).await??;
            // Before the turn, so that a run which is killed has told it. Events carry it themselves.
            if matches!(format, Format::Text) {
                terminal::note(&format!("thread: {}", thread.id()));
            }
            turn_with_children(&thread, prompt, format, work).await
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

/// `work` gets what the thread and its descendants do. A child's words are for its parent, and are left out.
async fn open(host: &Host, resumed: Option<&str>, work: UnboundedSender<Event>) -> Result<Thread, Failure> {
    host.check_guards().await?;
    let options = host.thread_options().await.on_event(move |event| {
        if matches!(
            event.kind,
            EventKind::CallStarted(_) | EventKind::CallFinished(_) | EventKind::HookRan(_)
        ) {
            let _ = work.send(event.clone());
        }
    });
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
    turn_with_children(thread, prompt, format, unbounded_channel().1).await
}

async fn turn_with_children(
    thread: &Thread,
    prompt: String,
    format: Format,
    mut work: UnboundedReceiver<Event>,
) -> Result<(), Failure> {
    let interrupted = interrupt::watch()?;
    let mut turn = thread.start(prompt);
    let (cancel, on_interrupt) = (turn.cancellation(), interrupted.clone());
    tokio::spawn(async move {
        on_interrupt.cancelled().await;
        cancel.cancel();
    });

    let mut transcript = Transcript::default();
    let mut printed = Ok(());
    let (mut started, mut finished) = (false, false);
    loop {
        // The turn's own events open and close the output.
        let event = tokio::select! {
            biased;
            Some(event) = work.recv(), if started && !finished => {
                if *event.thread_id == *thread.id() {
                    continue;
                }
                event
            }
            event = turn.next_event() => match event {
                Some(event) => event,
                None => break,
            },
        };
        started = true;
        finished |= matches!(event.kind, EventKind::TurnFinished(_));
        let _floor = terminal::ask::floor().await;
        let shown = match format {
            Format::Text if *event.thread_id != *thread.id() => {
                transcript.show_child(&event);
                Ok(())
            }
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
