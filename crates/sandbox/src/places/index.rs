//! The paths in a Git index.

use std::path::Path;

use crate::system::path_of;

const GITLINK: u32 = 0o160_000;
/// Times, device, inode, mode, owner, group and size.
const STAT_BYTES: usize = 40;

/// Calls `each` with every path, and whether it is another repository. It stops at what it cannot read.
pub(super) fn read(index: &[u8], hash_bytes: usize, mut each: impl FnMut(&Path, bool)) -> Option<()> {
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    let (version, count) = (number(index.strip_prefix(b"DIRC")?, 0)?, number(index, 8)?);
    let (mut entry, mut name) = (index.get(12..)?, Vec::new());
    for _ in 0..count {
        let flags = STAT_BYTES + hash_bytes;
        let is_extended = entry.get(flags)? & 0x40 != 0;
        let mut at = flags + if is_extended { 4 } else { 2 };
        // Version 4 gives how much of the last name to take off, and then the new end.
        let mut dropped = usize::MAX;
        if version == 4 {
            dropped = 0;
            while let Some(&byte) = entry.get(at) {
                at += 1;
                dropped = dropped.checked_mul(128)? | usize::from(byte & 0x7f);
                if byte < 0x80 {
                    break;
                }
                dropped = dropped.checked_add(1)?;
            }
        }
        let end = entry.get(at..)?.split(|byte| *byte == 0).next()?;
        name.truncate(name.len().saturating_sub(dropped));
        name.extend_from_slice(end);
        each(path_of(&name)?, number(entry, 24)? & 0o170_000 == GITLINK);
        let length = at + end.len() + 1;
        entry = entry.get(if version == 4 { length } else { length.next_multiple_of(8) }..)?;
    }
    Some(())
}
