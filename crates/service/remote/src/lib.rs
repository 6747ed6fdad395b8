//! A Toolyard environment on another machine, reached through any command.
//!
//! There, `toolyard environment` or a program that calls [`serve_stdio`] serves an environment on its standard input and
//! output. Here, a [`RemoteEnvironment`] runs a command that leads to it.
//!
//! ```
//! use toolyard_extension_api::{Environment, SandboxMode};
//! use toolyard_remote::{Allowance, RemoteEnvironment};
//!
//! let mut allowance = Allowance::default();
//! allowance.sandbox_mode = SandboxMode::ReadOnly;
//! let command = ["ssh", "build.example", "toolyard", "environment", "-C", "/srv/app"];
//! let build = RemoteEnvironment::builder("build", command).allowance(allowance).build()?;
//! assert_eq!(build.info().id, "build");
//! # Ok::<(), toolyard_remote::RemoteError>(())
//! ```
//!
//! Add it to an agent as an extension. It connects at its first use, and needs a Tokio runtime with I/O and time enabled.

mod allowance;
mod host;
mod link;
mod server;
mod wire;

pub use allowance::{Allowance, Gate};
pub use host::{RemoteBuilder, RemoteEnvironment, RemoteError};
pub use server::serve_stdio;
