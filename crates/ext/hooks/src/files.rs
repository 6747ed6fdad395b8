//! The files that a hook's command names.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Hooks that were written for Claude Code find the project by it.
pub(crate) const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// A word with its quotes, after the `>` that makes it a place to write to.
const WORD: &str =
    r#"(>\s*)?((?:\$\(git rev-parse --show-toplevel\)|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|<>()`"'\\])+)"#;
/// What the shell replaces or removes in a word.
const SPECIAL: &str =
    r#"^~|\$\(git rev-parse --show-toplevel\)|\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}|\\(.)|["']"#;

static SYNTAX: LazyLock<Option<(Regex, Regex)>> =
    LazyLock::new(|| Regex::new(WORD).ok().zip(Regex::new(SPECIAL).ok()));

/// Those that exist, as absolute paths.
pub(crate) fn named(script: &str, project: &Path) -> Vec<PathBuf> {
    let Some((word, special)) = &*SYNTAX else { return Vec::new() };
    let (mut files, mut folder, mut after_cd) = (Vec::new(), project.to_owned(), false);
    for found in word.captures_iter(script).filter(|found| found.get(1).is_none()) {
        let text = special.replace_all(&found[2], |part: &Captures<'_>| expand(part, project));
        if std::mem::replace(&mut after_cd, text == "cd") {
            folder.push(&*text);
        }
        // A word may be an option with its value, or a script for another shell.
        let inner = text.split(|c: char| c.is_whitespace() || "=;&|".contains(c));
        let paths = inner.chain([&*text]).map(|path| folder.join(path).components().collect::<PathBuf>());
        files.extend(paths.filter(|path| path.is_file()));
    }
    files
}

fn expand(part: &Captures<'_>, project: &Path) -> String {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let group = |index| part.get(index).map(|found| found.as_str());
    match (&part[0], group(1).or(group(2))) {
        (_, Some(PROJECT_VARIABLE | "PWD")) => text(project),
        (_, Some(name)) => std::env::var(name).unwrap_or_else(|_| group(3).unwrap_or_default().into()),
        ("~", _) => text(&std::env::home_dir().unwrap_or_default()),
        (whole, _) if whole.starts_with('$') => {
            text(project.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(project))
        }
        _ => group(4).unwrap_or_default().into(),
    }
}
