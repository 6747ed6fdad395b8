//! `apply_patch`: edits that apply whole or not at all, with streamed previews and the turn's unified diff.
//!
//! It reaches files only through an [`Environment`](toolyard_extension_api::Environment), which decides what may be
//! written. It also lends a [`PatchEngine`](toolyard_extension_api::PatchEngine), for a shell that is given a patch.
//!
//! ```
//! use toolyard_agent::{Agent, BuildError};
//! use toolyard_extension_api::{Environment, Environments, ModelClient};
//! use toolyard_patch::Patch;
//!
//! fn editor(model: impl ModelClient, machine: impl Environment) -> Result<Agent, BuildError> {
//!     Agent::builder(model).extension(Environments::of(machine)).extension(Patch::new()).build()
//! }
//! ```

mod diff;
mod edit;
mod engine;
mod extension;
mod matching;
mod nearest;
mod parser;
mod preview;
mod staging;
mod syntax;
mod tool;

pub use extension::Patch;
#[doc(hidden)]
pub use parser::parse_pieces;
