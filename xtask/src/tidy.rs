//! The workspace's rules that the compiler does not check.

mod circles;
mod edges;
mod layout;
mod licences;
mod paths;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::metadata::Metadata;

pub(crate) fn run(root: &Path) -> Result<()> {
    let metadata = Metadata::read(root)?;
    let faults = [
        edges::faults(&metadata),
        circles::faults(root)?,
        layout::stray_entries(root)?,
        layout::aborting_profiles(root)?,
        licences::faults(&metadata),
    ]
    .concat();
    ensure!(faults.is_empty(), "the workspace is not tidy:\n  {}", faults.join("\n  "));
    println!(
        "tidy: {} crates and {} dependencies pass",
        metadata.members().count(),
        metadata.others().count()
    );
    Ok(())
}
