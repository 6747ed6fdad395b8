//! `toolyard threads`

use clap::Subcommand;
use toolyard::Threads;

use crate::args::Options;
use crate::failure::Failure;
use crate::{config, saved, terminal};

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
    /// Delete a thread, with those of its child agents
    Delete {
        /// The thread's id, or `last`
        id: String,
    },
}

impl ThreadsCommand {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let threads = Threads::new(saved::store(&config::home()?));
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
    let mut listed = threads.list().await.map_err(saved::failure)?;
    listed.retain(|thread| thread.parent.is_none());
    let everywhere = listed.len();
    if !all {
        let folder = saved::folder(options)?;
        listed.retain(|thread| thread.folder.as_deref() == Some(&folder.to_string_lossy()));
    }
    if json {
        return terminal::delivered(terminal::print_json(&listed));
    }
    if listed.is_empty() {
        terminal::note(match everywhere {
            0 => "There is no thread yet.",
            _ => "This folder has no thread. --all lists those of every folder.",
        });
        return Ok(());
    }
    terminal::delivered(terminal::print(&terminal::threads::list(&listed)))
}
