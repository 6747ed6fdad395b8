use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use toolyard_tools::ToolInvocation;

use super::{Environment, EnvironmentError};

/// How many files an error lists.
const LISTED: usize = 8;

/// The file that a model means by a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FoundFile {
    /// Where to read.
    pub path: PathBuf,
    /// What to tell the model, if that is not the path that it wrote.
    pub note: Option<String>,
}

/// Finds the file to read for a path that a model wrote, absolute or from the working folder.
///
/// If nothing is there, the one file whose path [looks the same](Environment::look_alikes) stands in, unless a
/// hook objects to it, and several are an error.
/// With none, the path stays as it is, so that the read reports what is wrong. Never use this for a write.
pub async fn find_file(
    call: &ToolInvocation,
    environment: &dyn Environment,
    written: &str,
) -> Result<FoundFile, EnvironmentError> {
    let path = environment.cwd().join(written);
    let is_missing = matches!(environment.metadata(&path).await, Ok(None));
    let others = if is_missing { environment.look_alikes(&path).await? } else { Vec::new() };
    let describe = |other: &PathBuf| format!("`{}`{}", other.display(), difference(&path, other));
    match &others[..] {
        [] => Ok(FoundFile { path, note: None }),
        [only] => {
            let meant = only.strip_prefix(environment.cwd()).ok().filter(|_| !Path::new(written).has_root());
            call.respell(written, &meant.unwrap_or(only).to_string_lossy())
                .await
                .map_err(EnvironmentError::Refused)?;
            let note = format!("No file has exactly that name. This is {}.", describe(only));
            Ok(FoundFile { path: only.clone(), note: Some(note) })
        }
        several => {
            let names: Vec<_> = several.iter().take(LISTED).map(describe).collect();
            let cause =
                format!("no file has exactly that name, and several look like it: {}", names.join("; "));
            Err(io::Error::new(io::ErrorKind::NotFound, cause).into())
        }
    }
}

/// The codes that only one of the two paths has, since they look the same.
fn difference(written: &Path, real: &Path) -> String {
    let unusual = |path: &Path| -> BTreeSet<_> {
        path.to_string_lossy().chars().filter(|c| !c.is_ascii() || c.is_control()).collect()
    };
    let (written, real) = (unusual(written), unusual(real));
    let codes = |one: &BTreeSet<char>, other| {
        one.difference(other).map(|&c| format!("U+{:04X}", u32::from(c))).collect::<Vec<_>>().join(", ")
    };
    match (codes(&real, &written), codes(&written, &real)) {
        (has, _) if !has.is_empty() => format!(", whose name has {has}"),
        (_, lacks) if !lacks.is_empty() => format!(", whose name has no {lacks}"),
        _ => String::new(),
    }
}
