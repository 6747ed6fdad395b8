//! The facade, a real client and the default extensions, against a loopback server.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod apis;
mod bytes_sent;
mod claude;
mod closed_loop;
mod code_mode;
mod compatibility;
mod defaults;
mod host_rules;
#[cfg(target_os = "linux")]
mod machine;
mod plan_matrix;
mod recovery;
mod sources;
mod stored;
mod support;
#[cfg(unix)]
mod untrusted;
