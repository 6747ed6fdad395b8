//! The keys in a project's `.env` files. Its programs need those files, so the keys are masked and not hidden.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use toolyard_extension_api::{looks_secret, url_password};

use super::{Home, nearby};

/// In a file's name, these say that its values are public.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];
/// A folder of data can have millions, and the first request waits for this.
const MAX_ENTRIES: usize = 2000;
/// Of all keys together, since every output is searched for them.
const MAX_BYTES: usize = 64 << 10;

pub(super) fn keys(workspace: &Path, home: &Home) -> Vec<String> {
    let above: Vec<_> = nearby::above(workspace, home).map(Path::to_owned).collect();
    let top = above.iter().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let folders = above.into_iter().take(top + 1).chain(nearby::below(workspace));
    let mut room = MAX_BYTES;
    let fits = |key: &String| room.checked_sub(key.len()).map(|left| room = left).is_some();
    folders.flat_map(|folder| in_folder(&folder)).filter(fits).collect()
}

fn in_folder(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES);
    let (mut keys, mut samples) = (BTreeSet::new(), BTreeSet::new());
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc" {
            let is_sample = name.split('.').any(|part| SAMPLES.contains(&part));
            let found = in_text(&nearby::text(&entry.path()).unwrap_or_default());
            if is_sample { &mut samples } else { &mut keys }.extend(found);
        }
    }
    &keys - &samples
}

/// As they are written, and in comments too, which a library for these files would not give.
fn in_text(mut text: &str) -> Vec<String> {
    let mut keys = Vec::new();
    while let Some((before, after)) = text.split_once('=') {
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        let name = before.trim_end().rsplit(|c| !is_name(c)).next().unwrap_or_default();
        let value;
        (value, text) = split_value(after.trim_start_matches([' ', '\t']));
        if let Some(password) = url_password(value) {
            keys.push(password);
        } else if looks_secret(name, value) && !value.starts_with("$(") && !value.starts_with("${") {
            // Single words, or a cloned project could have whole commands masked where a person reads them.
            keys.extend(value.split_whitespace());
        }
    }
    let is_path = |key: &str| key.starts_with("./") || (key.starts_with('/') && Path::new(key).exists());
    keys.into_iter().filter(|key| !is_path(key)).map(str::to_owned).collect()
}

/// A value, and what follows it. One in quotes may have several lines.
fn split_value(text: &str) -> (&str, &str) {
    let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}
