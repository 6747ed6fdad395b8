//! What the patch engine shares with other tools that change files.

use std::path::Path;

use async_trait::async_trait;
use toolyard_tools::{Capability, FunctionCallError, Secrets, ToolInvocation};

use crate::Environment;

/// Edits text files with a patch's care for their bytes. The patch extension lends one.
///
/// Errors are for the model.
#[async_trait]
pub trait FileEditor: Send + Sync + 'static {
    /// The size of the largest file that it takes.
    fn max_file_bytes(&self) -> u64;

    /// A file's text as an edit has to quote it: decoded, with `\n` after every line. It may take long.
    fn text(&self, bytes: &[u8]) -> Result<String, String>;

    /// The new bytes of the file that holds `old`, which is empty for a new one. It may take long.
    fn edit(&self, path: &Path, old: &[u8], edit: &TextEdit, secrets: &Secrets) -> Result<Vec<u8>, String>;

    /// Creates a file, or replaces one that still holds `old`. The change joins the turn's diff, and can be undone.
    async fn commit(
        &self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        path: &Path,
        old: Option<Vec<u8>>,
        new: Vec<u8>,
    ) -> Result<(), FunctionCallError>;
}

/// A change to a file's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TextEdit {
    /// Replaces exactly this text.
    Replace {
        /// The text to find.
        old: String,
        /// What takes its place.
        new: String,
        /// Whether it may be in several places, which are then all replaced.
        all: bool,
    },
    /// Replaces all of it.
    Write(String),
}

/// Hears of each patch that has been applied, if an extension lends one.
#[async_trait]
pub trait PatchWatcher: Send + Sync + 'static {
    /// The patch of `call` has left `content` at `path`, in place of `old`.
    ///
    /// `old` is `None` if the patch wrote all of the file, and empty if the file was moved there.
    async fn patched(
        &self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        path: &Path,
        old: Option<&[u8]>,
        content: &[u8],
    );
}

impl Capability for dyn FileEditor {}
impl Capability for dyn PatchWatcher {}
