//! The local machine as an environment for Toolyard's tools: processes, terminals, files, confinement and approvals.
//!
//! ```
//! use toolyard_extension_api::{ApprovalPolicy, Environment, SandboxMode};
//! use toolyard_sandbox::LocalEnvironment;
//!
//! let local = LocalEnvironment::new(".")?
//!     .sandbox_mode(SandboxMode::ReadOnly)
//!     .approval_policy(ApprovalPolicy::Never)
//!     .withhold_variables(["DATABASE_URL"]);
//! if let Err(reason) = local.confinement() {
//!     eprintln!("commands cannot be confined here: {reason}");
//! }
//! assert_eq!(local.info().id, "local");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Add it to an agent as an extension, beside the tools that use it. It builds on Unix and confines on Linux.
//! Commands need a Tokio runtime with I/O enabled.

mod confine;
mod editors;
mod explain;
mod files;
mod launch;
mod local;
mod places;
mod policy;
mod process;
mod proxy;
mod resolve;

pub use local::LocalEnvironment;
pub use proxy::{Domain, DomainError};
