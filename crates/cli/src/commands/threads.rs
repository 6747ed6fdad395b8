//! `toolyard threads`

use clap::Subcommand;
use toolyard::LogError;
use toolyard::threads::{ThreadFilter, Threads};

use crate::failure::Failure;
use crate::options::Options;
use crate::{saved, terminal};

#[derive(Subcommand)]
pub(crate) enum ThreadsCommand {
    /// List this folder's threads, the latest first
    List {
        /// List those of every folder, and those that have none
        #[arg(long)]
        all: bool,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print all that was said and done in a thread, and what waits
    Show {
        /// The thread's id, or `last`
        id: String,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Copy a thread's finished turns, and print the copy's id
    Fork {
        /// The thread's id, or `last`
        id: String,
        /// Copy only the first N
        #[arg(long, value_name = "N")]
        turns: Option<usize>,
    },
    /// Take back the patches and file edits of the last turn that has any left
    Undo {
        /// The thread's id, or `last`
        id: String,
        /// Leave the files that were changed since, and undo the rest
        #[arg(long)]
        partly: bool,
    },
    /// Copy the threads in the home folder into the database of [thread_store]
    Import,
    /// Delete a thread, with those of its child agents
    Delete {
        /// The thread's id, or `last`
        id: String,
    },
}

impl ThreadsCommand {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let threads = options.config()?.threads()?;
        let find = async |choice: String| saved::id(&threads, &choice, options).await;
        match self {
            Self::List { all, json } => list(&threads, options, all, json).await,
            Self::Show { id, json } => {
                let transcript = threads.transcript(&find(id).await?).await.map_err(saved::failure)?;
                terminal::delivered(match json {
                    true => terminal::print_json(&transcript),
                    false => terminal::print(&terminal::threads::show(&transcript)),
                })
            }
            Self::Fork { id, turns } => {
                let copy = threads.fork(&find(id).await?, turns).await;
                terminal::delivered(terminal::print(&format!("{}\n", copy.map_err(saved::failure)?)))
            }
            Self::Undo { id, partly } => undo(&threads, &find(id).await?, partly, options).await,
            Self::Import => import(&threads, options).await,
            Self::Delete { id } => {
                let id = find(id).await?;
                threads.delete(&id).await.map_err(saved::failure)?;
                terminal::note(&format!("Deleted thread {id}."));
                Ok(())
            }
        }
    }
}

async fn list(threads: &Threads, options: &Options, all: bool, json: bool) -> Result<(), Failure> {
    let filter =
        if all { ThreadFilter::roots() } else { ThreadFilter::roots().with_folder(options.folder()?) };
    let listed = threads.find(&filter).await.map_err(saved::failure)?;
    if json {
        return terminal::delivered(terminal::print_json(&listed));
    }
    if listed.is_empty() {
        let elsewhere = threads.find(&ThreadFilter::roots().with_limit(1)).await.map_err(saved::failure)?;
        terminal::note(match elsewhere.len() {
            0 => "There is no thread yet.",
            _ => "This folder has no thread. --all lists those of every folder.",
        });
        return Ok(());
    }
    terminal::delivered(terminal::print(&terminal::threads::list(&listed)))
}

/// In the thread's own folder and under its restrictions. Resuming it keeps other processes from running it meanwhile.
async fn undo(threads: &Threads, id: &str, is_partial: bool, options: &Options) -> Result<(), Failure> {
    let (summary, mut options) = (threads.summary(id).await.map_err(saved::failure)?, options.clone());
    options.directory = options.directory.or(summary.folder.map(Into::into));
    let host = options.load(&options.config()?.late_model().resuming(summary.restrictions))?;
    host.closing(async {
        let thread = host.agent().resume(id).await.map_err(saved::failure)?;
        let undone = saved::undo(&host, &thread, is_partial, "--partly").await;
        let closed = thread.close().await.map_err(saved::failure);
        let undone = undone?;
        terminal::delivered(terminal::print(&format!("{undone}\n"))).and(closed)
    })
    .await
}

/// The oldest first, so that lists keep their order. One that fails does not stop the rest.
async fn import(threads: &Threads, options: &Options) -> Result<(), Failure> {
    if !threads.store().is_remote() {
        return Err(Failure::Usage("there is no database to import into; set `thread_store.url_env`".into()));
    }
    let files = Threads::new(options.config()?.file_store());
    let (mut copied, mut known, mut failed) = (0, 0, 0);
    for thread in files.list().await.map_err(saved::failure)?.iter().rev() {
        match threads.import(&files, &thread.id).await {
            Ok(()) => copied += 1,
            Err(LogError::Exists(_)) => known += 1,
            Err(error @ LogError::Unavailable(_)) => return Err(saved::failure(error)),
            Err(error) => {
                terminal::warning(&error.to_string());
                failed += 1;
            }
        }
    }
    terminal::note(&format!("Threads copied: {copied}. Already there: {known}. The files stay."));
    if failed == 0 { Ok(()) } else { Err(Failure::Failed(format!("threads not copied: {failed}"))) }
}
