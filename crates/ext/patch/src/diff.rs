//! The unified diff of a turn: from each file as its first patch found it, to what its last patch left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use crate::staging::{Content, Transition};

/// After this long, the rest of the diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);
const CONTEXT_LINES: usize = 3;

/// What a turn's patches have changed, by the prefix that their environment's paths get.
#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<String, Tree>);

#[derive(Default)]
struct Tree {
    root: PathBuf,
    files: BTreeMap<PathBuf, Transition>,
    /// The hunks of each file that has not been patched since they were worked out.
    hunks: HashMap<(PathBuf, PathBuf), String>,
}

impl Ledger {
    pub(crate) fn record(&mut self, prefix: String, root: PathBuf, mut patch: Vec<(PathBuf, Transition)>) {
        let tree = self.0.entry(prefix).or_insert_with(|| Tree { root, ..Tree::default() });
        for (_, file) in &mut patch {
            if let Some(earlier) = file.origin.as_ref().and_then(|origin| tree.files.get(origin)) {
                file.origin.clone_from(&earlier.origin);
            }
        }
        let touched: HashSet<_> = patch.iter().map(|(path, _)| path).collect();
        tree.hunks.retain(|(_, path), _| !touched.contains(path));
        for (path, mut file) in patch {
            if let Some(earlier) = tree.files.remove(&path) {
                file.before = earlier.before;
            }
            tree.files.insert(path, file);
        }
    }

    pub(crate) fn render(&mut self) -> String {
        let deadline = Instant::now() + PATIENCE;
        // Git skips text before the first header, but would reject a whole diff for a binary entry without data.
        let (mut notes, mut diff) = (String::new(), String::new());
        for (prefix, Tree { root, files, hunks }) in &mut self.0 {
            let source = |path: &Path| files.get(path)?.renamed_from(|origin| files.get(origin));
            let moved: HashSet<_> = files.keys().filter_map(|path| Some(source(path)?.0)).collect();
            for (path, file) in files.iter().filter(|(path, _)| !moved.contains(path.as_path())) {
                let (from, Transition { before, .. }) = source(path).unwrap_or((path, file));
                let (old_name, new_name) = (relative(prefix, root, from), relative(prefix, root, path));
                let entry = Entry { old_name, new_name, before, after: &file.after };
                match (text(before), text(&file.after)) {
                    _ if *before == file.after && from == path => {}
                    _ if *before == file.after => diff += &entry.header(),
                    (Some(old), Some(new)) => {
                        let key = (from.to_owned(), path.clone());
                        let hunks = hunks.entry(key).or_insert_with(|| compare(old, new, deadline));
                        diff += &entry.header();
                        if !hunks.is_empty() {
                            diff += &entry.file_lines();
                            diff += hunks;
                        }
                    }
                    _ => {
                        let (old, new) = entry.labels();
                        notes += &format!("Binary files {old} and {new} differ\n");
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

fn text(content: &Content) -> Option<&str> {
    match content {
        Content::Absent => Some(""),
        Content::Bytes(bytes) => str::from_utf8(bytes).ok(),
        Content::Unread(_) => None,
    }
}

/// The hunks from `old` to `new`. As in Git, only LF ends a line.
fn compare(old: &str, new: &str, deadline: Instant) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let operations = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut text = String::new();
    for group in group_diff_ops(operations, CONTEXT_LINES) {
        text += &format!("{}\n", UnifiedHunkHeader::new(&group));
        let mut write = |mark: char, lines: &[&str]| {
            for line in lines {
                text.push(mark);
                text.push_str(line);
                if !line.ends_with('\n') {
                    text.push_str("\n\\ No newline at end of file\n");
                }
            }
        };
        for operation in group {
            write(if operation.tag() == DiffTag::Equal { ' ' } else { '-' }, &old[operation.old_range()]);
            if operation.tag() != DiffTag::Equal {
                write('+', &new[operation.new_range()]);
            }
        }
    }
    text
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
