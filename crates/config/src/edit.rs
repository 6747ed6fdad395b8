//! Adds a table to the configuration's file, or takes one out. Every other byte stays.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::{Table, Value};
use toml_edit::{Document, InlineTable, Item};

use crate::config::Config;
use crate::error::ConfigError;
use crate::layers;

const MAX_LINKS: usize = 40;

pub(crate) struct EditedFile {
    /// With its links followed, so that they stay links.
    path: PathBuf,
    /// The byte-order mark, which tells the encoding.
    mark: &'static [u8],
    document: Document<String>,
    /// On the folder, since the file itself is replaced.
    _lock: Option<File>,
}

impl EditedFile {
    pub(crate) fn open(config: &Config) -> Result<Self, ConfigError> {
        let mut path = std::path::absolute(config.path()).unwrap_or_else(|_| config.path());
        for _ in 0..MAX_LINKS {
            let Ok(target) = fs::read_link(&path) else { break };
            path = folder(&path).join(target);
        }
        if config.file.is_none() {
            fs::create_dir_all(folder(&path)).map_err(|error| failure(&path, error))?;
        }
        let lock = File::open(folder(&path)).ok().filter(|folder| folder.lock().is_ok());
        // It has the better words for a file that cannot be read.
        layers::read(config)?;
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| failure(&path, error))?,
        };
        let marks: [&'static [u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
        let mark = marks.into_iter().find(|mark| bytes.starts_with(mark)).unwrap_or_default();
        let text = toolyard_text::decode_unicode(&bytes).map_err(|error| failure(&path, error))?;
        let document = Document::parse(text.into_owned())
            .map_err(|_| failure(&path, "it is not plain TOML; edit it by hand"))?;
        Ok(Self { path, mark, document, _lock: lock })
    }

    pub(crate) fn has(&self, parent: &str, name: &str) -> bool {
        self.document.get(parent).and_then(|parent| parent.get(name)).is_some()
    }

    /// `name` and the keys must need no quotes.
    pub(crate) fn add(self, parent: &str, name: &str, fields: &[(String, Value)]) -> Result<(), ConfigError> {
        let table = Value::from(Table::from_iter(fields.iter().cloned()));
        let inline = table.to_string().parse().map_err(|error| failure(&self.path, error))?;
        let text =
            self.changed_inline(parent, |parent| _ = parent.insert(name, inline)).unwrap_or_else(|| {
                let text = self.document.raw();
                let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
                let gap = end.repeat(
                    usize::from(!text.is_empty()) + usize::from(!text.is_empty() && !text.ends_with('\n')),
                );
                let lines: String =
                    fields.iter().map(|(key, value)| format!("{key} = {value}{end}")).collect();
                format!("{text}{gap}[{parent}.{name}]{end}{lines}")
            });
        self.save(text, parent, |parent| _ = parent.insert(name.into(), table))
    }

    pub(crate) fn remove(self, parent: &str, name: &str) -> Result<(), ConfigError> {
        let text = self.changed_inline(parent, |parent| _ = parent.remove(name)).unwrap_or_else(|| {
            let mut spans = Vec::new();
            self.document
                .get(parent)
                .and_then(|parent| parent.get(name))
                .inspect(|item| collect_spans(item, &mut spans));
            without_lines(self.document.raw(), &spans)
        });
        self.save(text, parent, |parent| _ = parent.remove(name))
    }

    /// The new text, if `parent` is written in braces, so that no line is one entry's alone.
    fn changed_inline(&self, parent: &str, change: impl FnOnce(&mut InlineTable)) -> Option<String> {
        let span = self.document.get(parent)?.as_inline_table()?.span()?;
        let mut text = self.document.raw().to_owned();
        let mut value: toml_edit::Value = text.get(span.clone())?.parse().ok()?;
        change(value.as_inline_table_mut()?);
        text.replace_range(span, &value.to_string());
        Some(text)
    }

    /// Writes `text` only if it means the old text with exactly this change.
    fn save(self, text: String, parent: &str, change: impl FnOnce(&mut Table)) -> Result<(), ConfigError> {
        let parts = |text: &str| {
            let mut rest: Table = text.parse().ok()?;
            let inner = rest.remove(parent).map_or(Ok(Table::new()), Value::try_into).ok()?;
            Some((inner, rest))
        };
        let meant = parts(self.document.raw()).map(|(mut inner, rest)| {
            change(&mut inner);
            (inner, rest)
        });
        if meant.is_none() || parts(&text) != meant {
            return Err(failure(
                &self.path,
                format!("its `{parent}` is not written in a form that can be changed; edit it by hand"),
            ));
        }
        let bytes: Vec<u8> = match self.mark {
            b"\xff\xfe" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            b"\xfe\xff" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        };
        replace(&self.path, &[self.mark, &bytes].concat()).map_err(|error| failure(&self.path, error))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> ConfigError {
    ConfigError::new(format!("cannot change {}: {cause}", path.display()))
}

/// Where its headers and values start and end. A header counts by its start alone.
fn collect_spans(item: &Item, spans: &mut Vec<Range<usize>>) {
    let tables: Vec<_> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter().collect(),
        _ => return spans.extend(item.span()),
    };
    for table in tables {
        let header = table.span().filter(|_| !table.is_implicit() && !table.is_dotted());
        spans.extend(header.map(|span| span.start..span.start + 1));
        table.iter().for_each(|(_, item)| collect_spans(item, spans));
    }
}

/// Also takes the blank line before them, if another or the end would follow it.
fn without_lines(text: &str, spans: &[Range<usize>]) -> String {
    let (mut kept, mut start, mut is_after_cut) = (Vec::<&str>::new(), 0, false);
    for line in text.split_inclusive('\n').chain([""]) {
        let end = start + line.len();
        let is_cut = spans.iter().any(|span| span.start < end && start < span.end);
        if !is_cut {
            if is_after_cut && line.trim().is_empty() {
                kept.pop_if(|last| last.trim().is_empty());
            }
            kept.push(line);
        }
        (start, is_after_cut) = (end, is_cut);
    }
    kept.concat()
}

/// In one step. A new file is private, since it may come to hold keys.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder(path))?;
    if let Ok(old) = path.metadata() {
        if old.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root can, and only root would otherwise take the file from its owner.
            _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
