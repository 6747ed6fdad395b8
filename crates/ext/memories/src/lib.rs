//! Toolyard tools that list, read, search and add notes in a folder.
//!
//! A thread that has read a web page or an MCP result can add no notes.
//!
//! ```
//! use toolyard_memories::{MEMORIES, Memories};
//! use toolyard_testkit::Probe;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let agent = Probe::agent().extension(Memories::new("memories")).feature(MEMORIES, true);
//! assert!(Probe::new(agent).plan().await.registered().contains(&"memories.list".into()));
//! # }
//! ```
//!
//! A new note is named `YYYY-MM-DDTHH-MM-SS-<slug>.md` by the model's own clock, is saved whole or not at all, and
//! never replaces one.
//!
//! # The folder
//!
//! Nothing touches the folder before the first call, and the first note makes it. You may add, edit and delete
//! files and subfolders in it. Their encoding and kind of line end make no difference. A search matches composed
//! and decomposed accents alike, and so with curly quotes, dashes and no-break spaces and their plain forms. It
//! names the files that it cannot read in `skipped`, and goes on.
//!
//! Paths are relative to the folder. An absolute path, `..`, a name that starts with a dot, a symbolic link and a
//! special file are refused. The tools run in the host's process, so `sandbox_mode` does not apply to them. Keep
//! the folder where commands cannot write: a command could plant a note, or swap a subfolder for a link during a
//! call.
//!
//! Answers come in pages that fit the model's output limit. A single line or match that is longer is cut like any
//! other output.
//!
//! # Outside content
//!
//! A page can tell the model to remember something, and the note would reach every later thread. So a thread is
//! marked once it gets text from outside:
//!
//! - a result or an error of `web.run`, an MCP server or a dynamic tool, or a hosted search
//! - the output of any tool with `.with_external_context()`
//! - a command that has the whole network or runs unconfined, as all do under `danger-full-access`, whether or not
//!   it connects
//! - a command's connection through the sandbox's proxy
//!
//! What other commands print does not count.
//!
//! A marked thread can still list, read and search, but `memories.add_ad_hoc_note` refuses and says why. The mark
//! is never cleared, even if the setting is turned off. It survives a resume and passes between agents.

mod add;
mod browse;
mod extension;
mod folder;
mod matcher;
mod page;
mod search;
mod settings;

pub use extension::MEMORIES;
pub use settings::Memories;
