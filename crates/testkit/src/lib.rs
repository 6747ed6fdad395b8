//! Scripted models, probes and contract checks for testing Toolyard extensions and hosts.

mod barrier;
mod clock;
mod model;
mod pairing;
mod player;
mod reply;
mod request;
mod script;
mod server;

pub use barrier::Barrier;
pub use clock::TestClock;
pub use model::ScriptedModel;
pub use reply::{Pause, Reply};
pub use request::Request;
pub use script::{Script, ScriptError};
pub use server::ScriptedServer;
pub use toolyard_agent::*;
pub use toolyard_extension_api::json;

/// Fails the test, at the line that asked.
#[track_caller]
#[expect(clippy::panic, reason = "this is how a test fails")]
fn fail(message: impl std::fmt::Display) -> ! {
    panic!("{message}")
}
