//! Toolyard tools that list and read Agent Skills: folders with a `SKILL.md`.
//!
//! The model sees each skill's name and description, and reads the rest when a task calls for it.
//!
//! ```
//! use toolyard_agent::{Agent, AgentBuilder};
//! use toolyard_extension_api::ModelClient;
//! use toolyard_skills::{SKILLS, Skills};
//!
//! fn agent(model: impl ModelClient) -> AgentBuilder {
//!     Agent::builder(model).extension(Skills::new(["skills"])).feature(SKILLS, true)
//! }
//! ```

mod extension;
mod files;
mod front_matter;
mod library;
mod tools;

pub use extension::{SKILLS, Skills};
