//! The unified diff of a turn: from each file as its first patch found it, to what its last patch left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use toolyard_text::{CONTEXT_LINES, Changes, decode_lossy, with_line_feeds};

use crate::encoding::is_binary;
use crate::lines::MAX_BYTES;
use crate::staging::{Content, Transition};

/// After this long, the rest of the diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// What a turn's patches have changed, by the prefix that their environment's paths get.
#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<String, Tree>);

#[derive(Default)]
struct Tree {
    root: PathBuf,
    files: BTreeMap<PathBuf, Transition>,
    /// For each file that has not been patched since, the path that it was compared with, and the result.
    compared: HashMap<PathBuf, (PathBuf, Comparison)>,
}

enum Comparison {
    /// Git can apply these hunks.
    Exact(String),
    /// A diff is UTF-8, and these lines are not, so their hunks are only to be read.
    Comment(String),
}

impl Ledger {
    pub(crate) fn record(&mut self, prefix: String, root: PathBuf, mut patch: Vec<(PathBuf, Transition)>) {
        let tree = self.0.entry(prefix).or_insert_with(|| Tree { root, ..Tree::default() });
        for (_, file) in &mut patch {
            if let Some(earlier) = file.origin.as_ref().and_then(|origin| tree.files.get(origin)) {
                file.origin.clone_from(&earlier.origin);
            }
        }
        for (path, mut file) in patch {
            tree.compared.remove(&path);
            if let Some(earlier) = tree.files.remove(&path) {
                file.before = earlier.before;
            }
            tree.files.insert(path, file);
        }
    }

    pub(crate) fn files(&self) -> usize {
        self.0.values().map(|tree| tree.files.len()).sum()
    }

    pub(crate) fn render(&mut self) -> String {
        let deadline = Instant::now() + PATIENCE;
        // Git skips text before the first header, but would reject a whole diff for a binary entry without data.
        let (mut notes, mut diff) = (String::new(), String::new());
        for (prefix, Tree { root, files, compared }) in &mut self.0 {
            let source = |path: &Path| files.get(path)?.renamed_from(|origin| files.get(origin));
            let moved: HashSet<_> = files.keys().filter_map(|path| Some(source(path)?.0)).collect();
            for (path, file) in files.iter().filter(|(path, _)| !moved.contains(path.as_path())) {
                let (from, Transition { before, .. }) = source(path).unwrap_or((path, file));
                let (old_name, new_name) = (relative(prefix, root, from), relative(prefix, root, path));
                let entry = Entry { old_name, new_name, before, after: &file.after };
                if *before == file.after {
                    diff.extend((from != path).then(|| entry.header()));
                    continue;
                }
                if compared.get(path).is_none_or(|(earlier, _)| earlier != from) {
                    compared.insert(path.clone(), (from.to_owned(), compare(before, &file.after, deadline)));
                }
                match &compared[path].1 {
                    Comparison::Exact(hunks) if hunks.is_empty() => diff += &entry.header(),
                    Comparison::Exact(hunks) => diff.extend([&*entry.header(), &entry.file_lines(), hunks]),
                    Comparison::Comment(hunks) => {
                        let (old, new) = entry.labels();
                        notes += &format!("Binary files {old} and {new} differ\n{hunks}");
                    }
                }
            }
        }
        notes + &diff
    }
}

struct Entry<'a> {
    old_name: String,
    new_name: String,
    before: &'a Content,
    after: &'a Content,
}

impl Entry<'_> {
    fn header(&self) -> String {
        let (old, new) = (&self.old_name, &self.new_name);
        let detail = match (self.before, self.after) {
            (Content::Absent, _) => "new file mode 100644\n".into(),
            (_, Content::Absent) => "deleted file mode 100644\n".into(),
            _ if old != new => format!("rename from {}\nrename to {}\n", quote("", old), quote("", new)),
            _ => String::new(),
        };
        format!("diff --git {} {}\n{detail}", quote("a/", old), quote("b/", new))
    }

    fn labels(&self) -> (String, String) {
        let label = |side, name, content: &Content| match content {
            Content::Absent => "/dev/null".into(),
            _ => quote(side, name),
        };
        (label("a/", &self.old_name, self.before), label("b/", &self.new_name, self.after))
    }

    fn file_lines(&self) -> String {
        let (old, new) = self.labels();
        // A tab marks the end of a name that holds a space.
        let end = |label: &str| if label.contains(' ') { "\t" } else { "" };
        format!("--- {old}{}\n+++ {new}{}\n", end(&old), end(&new))
    }
}

fn compare(old: &Content, new: &Content, deadline: Instant) -> Comparison {
    let (Some(old), Some(new)) = (text(old), text(new)) else { return Comparison::Comment(String::new()) };
    let changes = Changes::new(old, new, deadline);
    // Less context may leave out the lines that are not UTF-8.
    let mut exact =
        (1..=CONTEXT_LINES).rev().filter_map(|lines| String::from_utf8(changes.hunks(lines)).ok());
    let is_wide = |bytes: &[u8]| bytes.contains(&0) && str::from_utf8(bytes).is_err();
    if !is_wide(old)
        && !is_wide(new)
        && let Some(hunks) = exact.next()
    {
        return Comparison::Exact(hunks);
    }
    let [old, new] = [old, new].map(|bytes| with_line_feeds(&decode_lossy(bytes)));
    let hunks = Changes::new(old.as_bytes(), new.as_bytes(), deadline).hunks(CONTEXT_LINES);
    Comparison::Comment(String::from_utf8_lossy(&hunks).lines().map(|line| format!("# {line}\n")).collect())
}

fn text(content: &Content) -> Option<&[u8]> {
    match content {
        Content::Absent => Some(b""),
        Content::Bytes(bytes) if bytes.len() <= MAX_BYTES && !is_binary(bytes) => Some(bytes),
        Content::Bytes(_) | Content::Unread(_) => None,
    }
}

fn relative(prefix: &str, root: &Path, path: &Path) -> String {
    let shared = root.iter().zip(path).take_while(|(one, other)| one == other).count();
    let up = root.iter().skip(shared).map(|_| "..".into());
    let parts: Vec<_> = up.chain(path.iter().skip(shared).map(|part| part.to_string_lossy())).collect();
    format!("{prefix}{}", parts.join("/"))
}

/// A name as Git writes it: in C quotes if it holds a quote, a backslash or a control character.
fn quote(side: &str, name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        match character {
            '"' | '\\' => escaped.extend(['\\', character]),
            _ if character.is_ascii_control() => escaped += &format!("\\{:03o}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    if escaped == name { format!("{side}{name}") } else { format!("\"{side}{escaped}\"") }
}
