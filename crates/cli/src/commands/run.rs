//! `toolyard run`

mod answers;
mod prompt;
mod resume;
mod schema;

use std::path::PathBuf;

use clap::Args;
use toolyard::approvals::OpenQuestion;
use toolyard::threads::{ThreadStatus, TurnInput};
use toolyard::{Schema, Thread, TurnError};
use toolyard_config::Host;

use self::answers::Given;
use self::resume::Resumed;
use crate::failure::Failure;
use crate::options::{Options, with_script_at};
use crate::terminal::{self, Format, ResumeCommand};
use crate::turn::{ChildWork, follow};
use crate::{interrupt, saved};

#[derive(Args)]
pub(crate) struct Run {
    /// What to ask. Piped input is added to it, and `-` reads all of it from there. Without one, --resume goes on with the unfinished turn
    #[arg(required_unless_present_any = ["resume", "Given"], conflicts_with = "Given")]
    prompt: Option<String>,
    /// Print the turn's events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Continue the thread with this id, or with `last` the latest one of this folder
    #[arg(long, value_name = "ID|last")]
    resume: Option<String>,
    /// Where a person would be asked, save the thread, say what waits, and exit with 3
    #[arg(long)]
    suspend: bool,
    #[command(flatten)]
    answers: Given,
    /// Print only an answer that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Play this script in place of a model
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

/// One stretch of a turn: from its prompt, or from where it had stopped.
struct Job {
    prompt: Option<String>,
    schema: Option<Schema>,
    answers: Given,
    format: Format,
    /// Whether questions are left open.
    waits: bool,
    again: ResumeCommand,
}

impl Run {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let schema = self.output_schema.as_deref().map(schema::read).transpose()?;
        let (again, mut options) = (self.again(options), options.clone());
        let mut resumed = None;
        if let Some(choice) = &self.resume {
            let threads = options.config()?.threads()?;
            resumed = Some(Resumed::find(&threads, choice, self.prompt.is_none(), &mut options).await?);
        }

        let children = ChildWork::default();
        let stored = resumed.as_ref().map(|thread| thread.summary.restrictions.clone()).unwrap_or_default();
        let host =
            options.load(&with_script_at(options.config()?, self.script.as_deref())?.resuming(stored))?;
        if let Some((path, schema)) = self.output_schema.as_deref().zip(schema.as_ref()) {
            schema::compile(path, schema, host.limits())?;
        }
        // The stand-in for a missing terminal would refuse a question that is open already.
        let stays_open = resumed.iter().flat_map(|thread| &thread.open).any(|it| !self.answers.covers(it));
        let job = Job {
            prompt: prompt::read(self.prompt, host.max_stdin_bytes()).await?,
            schema,
            answers: self.answers,
            format: if self.json { Format::Json } else { Format::Text },
            waits: self.suspend || stays_open && !terminal::ask::is_attended(),
            again,
        };
        host.closing(async {
            let thread = interrupt::guard(open(&host, resumed.as_ref(), job.waits, &children)).await??;
            children.leave_out(thread.id());
            let notes = resumed.map(|thread| thread.notes(&host)).unwrap_or_default();
            let result = job.run(&thread, &notes, &children).await;
            let closed = thread.close().await.map_err(saved::failure);
            result.and(closed)
        })
        .await
    }

    /// The options that a later run has to repeat. The thread remembers its folder and its schema.
    fn again(&self, options: &Options) -> ResumeCommand {
        let absolute =
            |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone()).display().to_string();
        let named = [
            ("--config", options.config.as_ref().map(absolute)),
            ("--provider", options.provider.clone()),
            ("--model", options.model.clone()),
            ("--script", self.script.as_ref().map(absolute)),
        ];
        let named = named.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
        let keys = options.overrides.iter().map(|assignment| ["-c".to_owned(), assignment.clone()]);
        let flags = [("--suspend", self.suspend), ("--json", self.json)];
        let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned());
        ResumeCommand::with_options(flags.chain(named.chain(keys).flatten()))
    }
}

async fn open(
    host: &Host,
    resumed: Option<&Resumed>,
    waits: bool,
    children: &ChildWork,
) -> Result<Thread, Failure> {
    let options = host.thread_options().await?.wait_for_answers(waits);
    let options = options.on_event(children.listener()).pace(children.clone());
    match resumed {
        Some(thread) => options.resume(&thread.summary.id).await.map_err(saved::failure),
        None => Ok(options.start()),
    }
}

impl Job {
    async fn run(self, thread: &Thread, notes: &[String], children: &ChildWork) -> Result<(), Failure> {
        let again = self.again.of(thread.id(), &thread.context().secrets());
        let schema = match self.prompt {
            Some(_) => self.schema,
            None => {
                let schema = schema::of_turn(thread, self.schema)?;
                self.answers.give(thread).await?;
                check_unfinished(thread)?;
                // Another run may have left a question since the log was first read.
                if !self.waits && !terminal::ask::is_attended() && !thread.questions().is_empty() {
                    return Err(left_open(&thread.questions(), &again));
                }
                schema
            }
        };
        // Before the turn, so that a run which is killed has told it. Events carry it themselves.
        if self.format == Format::Text {
            terminal::note(&format!("thread: {}", thread.id()));
        }
        notes.iter().for_each(|note| terminal::note(note));

        let start = || match (self.prompt, &schema) {
            (Some(prompt), Some(schema)) => {
                thread.start(TurnInput::from(prompt).with_output_schema(schema.clone()))
            }
            (Some(prompt), None) => thread.start(prompt),
            (None, _) => thread.go_on(),
        };
        match follow(thread, start, self.format, schema.as_ref(), children, interrupt::watch()?).await?.result
        {
            Ok(()) => Ok(()),
            Err(TurnError::Waiting(questions)) => Err(left_open(&questions, &again)),
            Err(error) => Err(Failure::Failed(match toolyard_config::explain_limit(&error.to_string()) {
                Some(limit) => format!("{limit}, and go on with `{}`", again.without_limit(&limit)),
                None => error.to_string(),
            })),
        }
    }
}

fn left_open(questions: &[OpenQuestion], again: &ResumeCommand) -> Failure {
    terminal::tell(&terminal::waiting(questions, again));
    Failure::Told(3)
}

fn check_unfinished(thread: &Thread) -> Result<(), Failure> {
    match thread.summary().status {
        ThreadStatus::Completed | ThreadStatus::New => Err(Failure::Usage(format!(
            "there is nothing to go on with: thread {} has no unfinished turn; give a prompt to start another",
            thread.id()
        ))),
        _ => Ok(()),
    }
}
