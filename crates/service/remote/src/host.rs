//! The host's side: an environment whose every method is a request over a link.

mod builder;
mod connection;
mod environment;
mod exchange;
mod far;
mod launch;
mod process;

pub use builder::{RemoteBuilder, RemoteError};
pub use environment::RemoteEnvironment;
