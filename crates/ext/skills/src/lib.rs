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
//!
//! Neither tool runs anything: the model runs a skill's scripts through the shell.
//!
//! # Finding skills
//!
//! Each configured folder is a skill, or holds skills one level down. Names that start with a dot are passed over.
//! Of two skills with one name, the first wins. A skill's folder may be a symbolic link, but no path or link may
//! lead out of it.
//!
//! The folders are read at a thread's first step with the feature on, and at each `skills.list`. A thread that
//! finds no usable skill gets neither tool, and does not look again.
//!
//! # The format
//!
//! | Field | Rule |
//! |---|---|
//! | `name` | Up to 64 characters. By default, the folder's |
//! | `description` | By default, the first paragraph below the front matter, or else the title. Past 1,024 characters it is cut, with a warning |
//! | `disable-model-invocation` | Unless it is `false`, `no`, `off` or `0`, neither tool lists or reads the skill, and no later skill takes its name. It then needs no other field |
//! | Any other, such as `allowed-tools` | Has no effect, whatever it holds |
//!
//! Front matter is optional. Where it is not valid YAML, each field is read by itself, and one that is still not
//! valid is taken as written: `description: Use when: asked` works, and so does `description: Paint it #fff`. The
//! encoding, the kind of line end, blank lines or a Markdown fence at the top, and the letter case of the file's
//! name or these keys make no difference.
//!
//! A skill that cannot be used is skipped, with a warning that names its folder and the cause. The others still
//! load.

mod extension;
mod files;
mod front_matter;
mod library;
mod settings;
mod tools;

pub use extension::SKILLS;
pub use settings::Skills;
