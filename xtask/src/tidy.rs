//! The workspace's rules that the compiler does not check.

mod circles;
mod edges;
mod layout;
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
    ]
    .concat();
    ensure!(faults.is_empty(), "the workspace is not tidy:\n  {}", faults.join("\n  "));
    println!("tidy: {} crates pass", metadata.members().count());
    Ok(())
}
