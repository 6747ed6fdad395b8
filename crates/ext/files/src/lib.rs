//! `read_file`, `edit_file`, `write_file` and `search_files`, for models that were not trained on patches.
//!
//! They reach files only through an [`Environment`](toolyard_extension_api::Environment), and change them through the
//! patch extension, so they have its guards, its diff and its care for bytes.
//!
//! ```
//! use toolyard_files::Files;
//! use toolyard_patch::Patch;
//! use toolyard_sandbox::LocalEnvironment;
//! use toolyard_testkit::{Probe, ScriptedModel, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let model = ScriptedModel::default().edit_info(|info| info.file_tools = Some(true));
//! let agent = toolyard_agent::Agent::builder(model).extension(LocalEnvironment::new(&folder)?);
//! let probe = Probe::new(agent.extension(Patch::new()).extension(Files::new()));
//!
//! probe.call("write_file", json!({"path": "a.txt", "content": "Hello\n"})).await;
//! assert_eq!(probe.call("read_file", json!({"path": "a.txt"})).await.text(), "1\tHello\n");
//! # Ok(()) }
//! ```

mod change;
mod extension;
mod hooks;
mod known;
mod read;
mod search;
mod target;

pub use extension::Files;
