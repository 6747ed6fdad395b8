//! What a coding agent is told: a [base](CODING_AGENT) on how to work in a repository, and the user's and the
//! project's [`AGENTS.md` files](InstructionFiles). What it is told of each tool comes from that tool's extension.
//!
//! ```
//! use toolyard_instructions::{CODING_AGENT, InstructionFiles};
//! # use toolyard_agent::Agent;
//! # let model = toolyard_testkit::ScriptedModel::default();
//!
//! let agent = Agent::builder(model)
//!     .instructions(CODING_AGENT)
//!     .extension(toolyard_sandbox::LocalEnvironment::new(".")?)
//!     .extension(InstructionFiles::new())
//!     .build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The base and the tools' guidance are instructions, which are the same in every folder and step so that caches
//! hit. The files, the folder, the sandbox and plan mode are told in messages. `Defaults` has neither the base nor
//! the files.

mod extension;
mod find;
mod reading;

pub use extension::InstructionFiles;
pub use reading::{InstructionFile, Reading};

/// Standing instructions for an agent that works in a repository. They name no tool and no folder.
pub const CODING_AGENT: &str = include_str!("base.md").trim_ascii_end();
