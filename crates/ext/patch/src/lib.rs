//! `apply_patch`: edits that apply whole or not at all, with streamed previews and the turn's unified diff.
//!
//! It reaches files only through an [`Environment`](toolyard_extension_api::Environment), which decides what may be
//! written. It also lends a [`PatchEngine`](toolyard_extension_api::PatchEngine), for a shell that is given a patch,
//! and a [`FileEditor`](toolyard_extension_api::FileEditor), for the file tools. [`Undo`] takes a turn's edits back.
//!
//! ```
//! use toolyard_patch::Patch;
//! use toolyard_sandbox::LocalEnvironment;
//! use toolyard_testkit::{Probe, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let probe = Probe::new(Probe::agent().extension(LocalEnvironment::new(&folder)?).extension(Patch::new()));
//!
//! probe.call("apply_patch", json!("*** Begin Patch\n*** Add File: a.txt\n+Hello\n*** End Patch")).await;
//! assert_eq!(std::fs::read_to_string(folder.path().join("a.txt"))?, "Hello\n");
//! # Ok(()) }
//! ```

mod diff;
mod edit;
mod editor;
mod encoding;
mod engine;
mod extension;
#[cfg(feature = "fuzzing")]
mod fuzzing;
mod indentation;
mod lines;
mod marker;
mod matching;
mod miss;
mod nearest;
mod parser;
mod preview;
mod replace;
mod staging;
mod syntax;
mod tool;
mod turn;
mod undo;
mod writer;

pub use extension::Patch;
#[cfg(feature = "fuzzing")]
pub use fuzzing::update_bytes;
#[doc(hidden)]
pub use parser::parse_pieces;
pub use undo::{Undo, UndoError, Undone};
