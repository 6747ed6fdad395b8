//! Reading inside one skill's folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path};

use toolyard_text::{decode, with_line_feeds};

/// The text of `resource` in `folder`, which is canonical, without a BOM and with `\n` for every line end.
pub(crate) fn read(folder: &Path, resource: &str, max_bytes: u64) -> io::Result<String> {
    let outside = || io::Error::other("it is outside the skill's folder; use a relative path with no `..`");
    // Before the disk is asked, so that the answer does not tell what exists elsewhere.
    if !Path::new(resource).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(outside());
    }
    let path = folder.join(resource).canonicalize()?;
    if !path.starts_with(folder) {
        return Err(io::Error::other("it is a link that leads outside the skill's folder"));
    }
    // Before it is opened, because opening a FIFO waits for a writer.
    let found = fs::metadata(&path)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if found.len() > max_bytes {
        return Err(io::Error::other(format!("it is over the limit of {max_bytes} bytes")));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(with_line_feeds(&decode(&bytes).map_err(io::Error::other)?.text))
}

/// The name of the folder's `SKILL.md`, in whatever letter case it has. Capitals win.
pub(crate) fn main_resource(folder: &Path) -> io::Result<String> {
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let main = names.filter(|name| name.eq_ignore_ascii_case("SKILL.md")).min();
    main.ok_or_else(|| io::Error::other("it has no SKILL.md"))
}
