//! A change to a file, for a person to read.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use toolyard_extension_api::{FileChange, Secrets};
use toolyard_text::{CONTEXT_LINES, Changes, decode_lossy};

/// Past this, a diff is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_millis(200);

/// A file's text before and after, with known secrets masked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// Where it moves to.
    pub moved_to: Option<PathBuf>,
    /// `None` for a new file.
    pub old: Option<String>,
    /// `None` for one that is deleted.
    pub new: Option<String>,
}

impl Change {
    /// `None` if any of them is of a kind that cannot be shown, and so must not be approved.
    pub fn all_of(changes: &[FileChange], secrets: &Secrets) -> Option<Vec<Self>> {
        let text = |bytes: &[u8]| Some(secrets.mask(&decode_lossy(bytes)).into_owned());
        let shown = changes.iter().map(|change| {
            let (path, moved_to, old, new) = match change {
                FileChange::Create { path, new } => (path, None, None, text(new)),
                FileChange::Delete { path, old } => {
                    (path, None, text(old.as_deref().unwrap_or_default()), None)
                }
                FileChange::Update { path, old, new } => (path, None, text(old), text(new)),
                FileChange::Move { path, to, old, new } => (path, Some(to.clone()), text(old), text(new)),
                _ => return None,
            };
            Some(Self { path: path.clone(), moved_to, old, new })
        });
        shown.collect()
    }

    /// The hunks of its unified diff.
    pub fn hunks(&self) -> String {
        // A line that ends in a lone CR gets a row of its own too, and must not look like one that ends in CRLF.
        let rows = |text: &str| text.replace('\r', "\r\r\n").replace("\r\r\n\n", "\r\n");
        let [old, new] = [&self.old, &self.new].map(|text| rows(text.as_deref().unwrap_or_default()));
        let hunks =
            Changes::new(old.as_bytes(), new.as_bytes(), Instant::now() + PATIENCE).hunks(CONTEXT_LINES);
        String::from_utf8_lossy(&hunks).replace("\r\r\n", "\r\n")
    }
}

/// What is done to which file, such as `move a to b`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match (&self.old, &self.new, &self.moved_to) {
            (None, ..) => write!(f, "create {path}"),
            (_, None, _) => write!(f, "delete {path}"),
            (.., Some(to)) => write!(f, "move {path} to {}", to.display()),
            _ => write!(f, "update {path}"),
        }
    }
}
