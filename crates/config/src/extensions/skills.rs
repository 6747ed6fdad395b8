//! # Keys
//!
//! - `features.skills` (boolean; false): Skills.
//! - `skills.folders` (list; `skills` in the home): Absolute paths.
//! - `limits.max_skills` (integer; 1000): Skills in a folder. One with more is skipped.
//! - `limits.max_skill_file_bytes` (integer; 1 MiB): A skill's file.
//! - `limits.max_skill_index_bytes` (integer; 8 KiB): Skills' descriptions in each request. `skills.list` has the
//!   rest.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use toolyard::Feature;
use toolyard::skills::{SKILLS, Skills};

use super::context::{Context, Parts};
use crate::error::ConfigError;

pub(super) const FEATURES: &[Feature] = &[SKILLS];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let keys = &mut *context.keys;
    let folders: Vec<PathBuf> =
        keys.take("skills.folders")?.unwrap_or_else(|| vec![context.home.join("skills")]);
    // A relative one would let whatever is checked out in the working directory instruct the model.
    if let Some(folder) = folders.iter().find(|folder| !folder.is_absolute()) {
        let problem = format!("{} is not an absolute path", folder.display());
        return Err(keys.invalid(&["skills", "folders"], &problem));
    }
    let mut skills = Skills::new(folders);
    if let Some(count) = keys.take::<NonZeroUsize>("limits.max_skills")? {
        skills = skills.max_skills(count.get());
    }
    if let Some(bytes) = keys.take::<NonZeroU64>("limits.max_skill_file_bytes")? {
        skills = skills.max_file_bytes(bytes.get());
    }
    if let Some(bytes) = keys.take::<NonZeroUsize>("limits.max_skill_index_bytes")? {
        skills = skills.max_index_bytes(bytes.get());
    }
    parts.agent = parts.agent.extension(skills);
    Ok(parts)
}
