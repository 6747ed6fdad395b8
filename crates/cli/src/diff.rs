//! A change to a file, for whoever is asked to approve it.

use std::time::Duration;

use similar::TextDiff;
use toolyard_text::decode_lossy;

/// Past this, a diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_millis(200);

/// The hunks of a unified diff.
pub(crate) fn diff(old: &[u8], new: &[u8]) -> String {
    let (old, new) = (decode_lossy(old), decode_lossy(new));
    let hunks = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new).unified_diff().to_string();
    // A line that ends in a lone CR gets a row of its own too.
    hunks.replace("\r\n", "\r").replace('\r', "\r\n")
}
