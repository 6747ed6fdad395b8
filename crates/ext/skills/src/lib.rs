//! Toolyard tools that list and read Agent Skills: folders with a `SKILL.md`.
//!
//! The model sees each skill's name and description, and reads the rest when a task calls for it.
//!
//! ```
//! use toolyard_skills::{SKILLS, Skills};
//! use toolyard_testkit::{Probe, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! std::fs::create_dir(folder.path().join("tea"))?;
//! std::fs::write(folder.path().join("tea/SKILL.md"), "---\nname: tea\ndescription: Brew tea.\n---\nBoil water.")?;
//!
//! let probe = Probe::new(Probe::agent().extension(Skills::new([folder.path()])).feature(SKILLS, true));
//! assert!(probe.call("skills.list", json!({})).await.text().contains("Brew tea."));
//! # Ok(()) }
//! ```

mod extension;
mod files;
mod front_matter;
mod library;
mod tools;

pub use extension::{SKILLS, Skills};
