//! The only code that touches the disk, and so the only code that must keep to the folder.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use toolyard_extension_api::ToolError;
use toolyard_text::{decode, with_line_feeds};

use crate::Memories;

/// A file or folder that was reached without a link. Its `path` is relative, with `/` between the parts.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) entry_type: Kind,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    File,
    Directory,
}

impl Kind {
    fn of(found: fs::FileType) -> Option<Self> {
        found.is_file().then_some(Self::File).or(found.is_dir().then_some(Self::Directory))
    }
}

impl Entry {
    fn child_path(&self, name: &str) -> String {
        if self.path.is_empty() { name.into() } else { format!("{}/{name}", self.path) }
    }
}

pub(crate) fn refusal(path: &str, problem: &str) -> ToolError {
    ToolError::respond(format!("path '{path}' {problem}"))
}

fn unreadable(path: &str, error: &io::Error) -> ToolError {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => refusal(path, "was not found"),
        _ => refusal(path, &format!("cannot be read: {error}")),
    }
}

impl Memories {
    /// Follows a path of the model's, one part at a time.
    pub(crate) fn find(&self, path: &str) -> Result<Entry, ToolError> {
        let mut entry = Entry { path: String::new(), entry_type: Kind::Directory };
        for part in Path::new(path).components().filter(|part| *part != Component::CurDir) {
            let Component::Normal(name) = part else {
                return Err(refusal(path, "must be relative to the memories folder, with no `..`"));
            };
            let name = name.to_string_lossy();
            if name.starts_with('.') {
                return Err(refusal(path, "is hidden, and hidden files are not memories"));
            }
            entry.path = entry.child_path(&name);
            let found =
                fs::symlink_metadata(self.on_disk(&entry)).map_err(|error| unreadable(path, &error))?;
            entry.entry_type = Kind::of(found.file_type()).ok_or_else(|| {
                refusal(path, "leads to a symbolic link or a special file, which is not opened")
            })?;
        }
        Ok(entry)
    }

    /// The files and folders directly in `folder`, in no order. `seen` counts them over a whole call.
    pub(crate) fn children(&self, folder: &Entry, seen: &mut usize) -> Result<Vec<Entry>, ToolError> {
        let failed = |error| unreadable(&folder.path, &error);
        let listing = match fs::read_dir(self.on_disk(folder)) {
            // The first note makes the folder.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.map_err(failed)?,
        };
        let mut children = Vec::new();
        for child in listing {
            let child = child.map_err(failed)?;
            *seen += 1;
            if *seen > self.max_entries {
                let problem = format!("takes the call past the limit of {} entries", self.max_entries);
                return Err(refusal(&folder.path, &format!("{problem}; name a smaller folder or a file")));
            }
            if let Some(name) = child.file_name().to_str().filter(|name| !name.starts_with('.'))
                && let Some(entry_type) = Kind::of(child.file_type().map_err(failed)?)
            {
                children.push(Entry { path: folder.child_path(name), entry_type });
            }
        }
        Ok(children)
    }

    /// The text of `file`, without a BOM and with `\n` for every line end.
    pub(crate) fn text(&self, file: &Entry) -> Result<String, ToolError> {
        let failed = |error| unreadable(&file.path, &error);
        if file.entry_type == Kind::Directory {
            return Err(refusal(&file.path, "is a folder; see what it holds with memories.list"));
        }
        let mut options = OpenOptions::new();
        // In case the file has become a link or a FIFO since it was found.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let opened = options.read(true).open(self.on_disk(file)).map_err(failed)?;
        if opened.metadata().map_err(failed)?.len() > self.max_file_bytes {
            return Err(refusal(&file.path, &format!("is over the limit of {} bytes", self.max_file_bytes)));
        }
        let mut bytes = Vec::new();
        opened.take(self.max_file_bytes).read_to_end(&mut bytes).map_err(failed)?;
        let decoded = decode(&bytes).map_err(|fault| failed(io::Error::other(fault)))?;
        Ok(with_line_feeds(&decoded.text))
    }

    /// The note appears whole or not at all, and never in place of something else, be that a dangling link.
    pub(crate) fn create(&self, name: &str, note: &str) -> io::Result<()> {
        // A file in the folder's place is `AlreadyExists` too, and must not be taken for a clash of names.
        fs::create_dir_all(&self.folder).map_err(io::Error::other)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(note.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(self.folder.join(name))?;
        Ok(())
    }

    fn on_disk(&self, entry: &Entry) -> PathBuf {
        self.folder.join(&entry.path)
    }
}
