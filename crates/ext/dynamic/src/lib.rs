//! Tools that a Toolyard host's client declares and answers.
//!
//! The agent has one [`DynamicTools`]. Each thread gets its own [`Declarations`], and a [`DynamicClient`] that
//! carries the calls to whoever declared them.
//!
//! ```
//! use std::sync::Arc;
//!
//! use toolyard_agent::Agent;
//! use toolyard_dynamic::{Declarations, DynamicAnswer, DynamicClient, DynamicTools};
//! use toolyard_extension_api::serde_json::Value;
//! use toolyard_extension_api::{ToolError, ToolInvocation, async_trait, json};
//! use toolyard_testkit::{Reply, ScriptedModel};
//!
//! struct Editor;
//!
//! #[async_trait]
//! impl DynamicClient for Editor {
//!     async fn call(&self, _call: &ToolInvocation, _arguments: Value) -> Result<DynamicAnswer, ToolError> {
//!         Ok(DynamicAnswer::text("src/main.rs"))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let model = ScriptedModel::new([Reply::call("open_file", json!({})), Reply::text("The main file.")]);
//! let agent = Agent::builder(model.clone()).extension(DynamicTools::new()).build()?;
//!
//! let declarations = Declarations::from_json(&json!([
//!     {"type": "function", "name": "open_file", "description": "Name the open file.", "inputSchema": {"type": "object"}}
//! ]))?;
//! let thread = agent.thread_options().data(declarations).capability::<dyn DynamicClient>(Arc::new(Editor)).start();
//! thread.run("What am I looking at?").await?;
//! assert_eq!(model.request(1).output("call_1"), "src/main.rs");
//! # Ok(())
//! # }
//! ```

mod answer;
mod client;
mod declarations;
mod extension;
mod json;
mod rules;
mod saved;
mod tool;

pub use answer::DynamicAnswer;
pub use client::DynamicClient;
pub use declarations::Declarations;
pub use extension::DynamicTools;
pub use rules::DeclarationError;
