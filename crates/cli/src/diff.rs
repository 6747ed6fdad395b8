//! A change to a file, for whoever is asked to approve it.

use std::time::Duration;

use similar::TextDiff;

/// Past this, a diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_millis(200);

/// The hunks of a unified diff.
pub(crate) fn diff(old: &[u8], new: &[u8]) -> String {
    let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
    TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new).unified_diff().to_string()
}
