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

/// The first command's program and arguments, as far as they are known without running anything.
pub(crate) fn leading_words(script: &str, project: &Path) -> Vec<String> {
    let Some((word, special)) = &*SYNTAX else { return Vec::new() };
    let line = script.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let (line, mut words, mut end) = (line.unwrap_or_default(), Vec::new(), 0);
    for found in word.captures_iter(line) {
        let Some(whole) = found.get(0).filter(|_| found.get(1).is_none()) else { break };
        let follows = line[end..whole.start()].trim().is_empty();
        end = whole.end();
        let text = special.replace_all(&found[2], |part: &Captures<'_>| expand(part, project));
        let is_open = line[end..].trim_start().starts_with('(') || line[end..].starts_with(['<', '>', '`']);
        if !follows || is_open || text.contains(['$', '`', '*', '?']) || text.starts_with("PATH=") {
            break;
        }
        if !words.is_empty() || !text.contains('=') {
            words.push(text.into_owned());
        }
    }
    words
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
