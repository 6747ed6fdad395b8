//! Finds the files, and reads those that are safe to read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{Environment, FileKind};
use toolyard_text::{decode, with_line_feeds};

use crate::reading::{InstructionFile, Reading};

/// In each folder, the first that says something counts.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// A file up to this size is read, to give its start. An environment reads a file whole or not at all.
const READ_BYTES: u64 = 4 << 20;
const NO_FILE: &str = "it is not a regular file";

pub(crate) struct Search {
    limit: usize,
    files: Vec<InstructionFile>,
    /// Where each of those leads, so that one that has several names is given once.
    targets: Vec<PathBuf>,
    warnings: Vec<String>,
}

impl Search {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, files: Vec::new(), targets: Vec::new(), warnings: Vec::new() }
    }

    pub(crate) fn finish(self) -> Reading {
        Reading::new(self.files, self.warnings, self.limit)
    }

    /// It is the user's own, so it may be a link to anywhere.
    pub(crate) async fn user_file(&mut self, path: &Path) {
        let (owned, max_bytes) = (path.to_owned(), self.max_file_bytes());
        let read = tokio::task::spawn_blocking(move || read_own(&owned, max_bytes)).await;
        let found = match read.unwrap_or_else(|error| Err(io::Error::other(error))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| error.to_string()),
        };
        self.take(path, true, found);
    }

    pub(crate) async fn project(&mut self, environment: &dyn Environment) {
        if let Err(error) = environment.ready().await {
            return self.warnings.push(format!("the project's AGENTS.md files are not read: {error}"));
        }
        let folders = folders(environment).await;
        let Some(root) = folders.last().map(|root| environment.resolve(root)) else { return };
        for folder in folders.iter().rev() {
            for path in NAMES.map(|name| folder.join(name)) {
                let found = read_within(environment, &root, &path, self.max_file_bytes()).await;
                if self.take(&path, false, found) {
                    break;
                }
            }
        }
    }

    fn max_file_bytes(&self) -> u64 {
        READ_BYTES.max(self.limit as u64)
    }

    /// Says whether the file speaks for its folder.
    fn take(
        &mut self,
        path: &Path,
        is_users: bool,
        found: Result<Option<(PathBuf, Vec<u8>)>, String>,
    ) -> bool {
        let decoded =
            found.and_then(|found| found.map(|(target, bytes)| Ok((target, text_of(&bytes)?))).transpose());
        match decoded {
            Ok(Some((target, text))) if !says_nothing(&text) => {
                if !self.targets.contains(&target) {
                    self.targets.push(target);
                    self.files.push(InstructionFile::new(path, is_users, text));
                }
                true
            }
            Ok(_) => false,
            Err(why) => {
                self.warnings.push(format!("{} is not read: {why}", path.display()));
                false
            }
        }
    }
}

/// From the working folder up to the repository's root. Outside a repository, only the working folder.
async fn folders(environment: &dyn Environment) -> Vec<&Path> {
    let mut folders = Vec::new();
    for folder in environment.cwd().ancestors() {
        folders.push(folder);
        if matches!(environment.metadata(&folder.join(".git")).await, Ok(Some(_))) {
            return folders;
        }
    }
    folders.truncate(1);
    folders
}

/// Where the path leads, and the bytes there. The environment refuses what its sandbox hides.
async fn read_within(
    environment: &dyn Environment,
    root: &Path,
    path: &Path,
    max_bytes: u64,
) -> Result<Option<(PathBuf, Vec<u8>)>, String> {
    let Some(found) = environment.metadata(path).await.map_err(first_sentence)? else { return Ok(None) };
    let target = environment.resolve(path);
    if found.is_link {
        // Git's settings can hold a token. An environment that cannot resolve a link gives it back as it is.
        let is_in_project = |inside: &Path| !inside.iter().any(|name| name == ".git");
        if target == path || !target.strip_prefix(root).is_ok_and(is_in_project) {
            return Err("it is a link that does not lead to a file of the project".into());
        }
        // A cloned project could point it at the `.env` that its user fills in.
        let name = target.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if ![".md", ".mdc", ".markdown", "rules"].iter().any(|end| name.ends_with(end)) {
            return Err("it is a link to a file that is not Markdown".into());
        }
    }
    if found.kind != FileKind::File {
        return Err(NO_FILE.into());
    }
    let bytes = environment.read(&target, max_bytes).await.map_err(first_sentence)?;
    Ok(Some((target, bytes)))
}

/// The rest of an environment's refusal is advice for a model.
fn first_sentence(error: impl ToString) -> String {
    error.to_string().split(". ").next().unwrap_or_default().to_owned()
}

fn read_own(path: &Path, max_bytes: u64) -> io::Result<(PathBuf, Vec<u8>)> {
    // Opening a FIFO would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other(NO_FILE));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::other(format!("the file is larger than the limit of {max_bytes} bytes")));
    }
    Ok((path.canonicalize()?, bytes))
}

fn text_of(bytes: &[u8]) -> Result<String, String> {
    let text = decode(bytes).map_err(|fault| fault.to_string())?.text;
    if text.contains('\0') {
        return Err("it is not text".into());
    }
    Ok(with_line_feeds(&text).trim().to_owned())
}

/// Whether it is empty, or only points to its twin here or above, which is read in any case.
fn says_nothing(text: &str) -> bool {
    text.split_whitespace().all(|word| {
        let target = word.strip_prefix('@').map(|path| path.trim_start_matches(['.', '/']));
        target.is_some_and(|name| NAMES.contains(&name))
    })
}
