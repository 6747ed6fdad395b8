//! # Keys
//!
//! - `features.memories` (boolean; false): Memories.
//! - `memories.folder` (path; `memories` in the home): An absolute path.
//! - `memories.disable_on_external_context` (boolean; true): Whether a thread that has read outside content may add
//!   no notes.
//! - `limits.max_memories_note_bytes` (integer; 16 KiB): A new note.
//! - `limits.max_memories_file_bytes` (integer; 8 MiB): A note that is read or searched.
//! - `limits.max_memories_entries` (integer; 100000): Notes and folders that a call visits.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use toolyard::Feature;
use toolyard::memories::{MEMORIES, Memories};

use super::context::{Context, Parts};
use crate::error::ConfigError;

pub(super) const FEATURES: &[Feature] = &[MEMORIES];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let keys = &mut *context.keys;
    let folder: PathBuf = keys.take("memories.folder")?.unwrap_or_else(|| context.home.join("memories"));
    if !folder.is_absolute() {
        return Err(keys.invalid(&["memories", "folder"], "expected the absolute path of a folder"));
    }
    let mut memories = Memories::new(folder);
    if let Some(bytes) = keys.take::<NonZeroUsize>("limits.max_memories_note_bytes")? {
        memories = memories.max_note_bytes(bytes.get());
    }
    if let Some(bytes) = keys.take::<NonZeroU64>("limits.max_memories_file_bytes")? {
        memories = memories.max_file_bytes(bytes.get());
    }
    if let Some(entries) = keys.take::<NonZeroUsize>("limits.max_memories_entries")? {
        memories = memories.max_entries(entries.get());
    }
    // Even with the tools off, because the thread may be resumed with them on.
    if let Some(marks) = keys.take("memories.disable_on_external_context")? {
        parts.agent = parts.agent.feature(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, marks);
    }
    parts.agent = parts.agent.extension(memories);
    Ok(parts)
}
