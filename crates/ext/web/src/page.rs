//! A page as the model reads it: text in numbered lines, and numbered links.

mod clean;
mod content_type;
mod markdown;
mod view;

use encoding_rs::UTF_8;
use toolyard_extension_api::{CancellationToken, Secrets, ToolError};
use url::Url;

pub(crate) use self::content_type::ContentType;
use self::content_type::Format;

/// Longer lines are split, so that a minified file can be paged too.
const MAX_LINE_BYTES: usize = 500;
/// How far into a page a `<meta>` may declare its character set.
const META_BYTES: usize = 16 << 10;
const MAX_TARGETS: usize = 10_000;

pub(crate) struct Page {
    /// Where the redirects ended.
    pub(crate) url: Url,
    title: String,
    text: String,
    /// Where each line starts in `text`.
    starts: Vec<usize>,
    /// As written. Joining each to a long base now would multiply the page's size.
    links: Vec<String>,
    base: Option<Url>,
}

impl Page {
    pub(crate) fn new(
        url: Url,
        kind: ContentType,
        body: &[u8],
        secrets: &Secrets,
        stop: &CancellationToken,
    ) -> Result<Self, ToolError> {
        let head = String::from_utf8_lossy(&body[..body.len().min(META_BYTES)]);
        let html = kind.format == Format::Html
            || kind.format == Format::Undeclared
                && head.trim_start_matches('\u{feff}').trim_start().starts_with('<');
        let charset = match kind.charset {
            None if html => clean::clean(&head, stop)?.charset,
            declared => declared,
        };
        // A byte order mark overrides what was declared.
        let (text, ..) = charset.unwrap_or(UTF_8).decode(body);
        if kind.format == Format::Undeclared && text.contains('\0') {
            return Err("it is binary data, and only HTML, text and JSON can be read".into());
        }
        // Now, since Markdown escapes and split lines would disguise a secret.
        let text = secrets.mask(&text);
        let (text, parts) = if html {
            let mut parts = clean::clean(&text, stop)?;
            (markdown::convert(std::mem::take(&mut parts.pieces))?, parts)
        } else {
            (text.into_owned(), clean::Cleaned::default())
        };
        let title = parts.title.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        let base = parts.base.and_then(|base| url.join(&base).ok());
        Ok(Self {
            url,
            title: format!("{title:.200}"),
            starts: line_starts(&text),
            text,
            links: parts.links,
            base,
        })
    }

    pub(crate) fn link(&self, id: usize) -> Result<Url, ToolError> {
        let Some(target) = id.checked_sub(1).and_then(|index| self.links.get(index)) else {
            return Err(format!("there is no link {id}; the page has {}", self.links.len()).into());
        };
        Ok(self.base.as_ref().unwrap_or(&self.url).join(target)?)
    }

    /// Where its first links lead. Each costs a copy of the base.
    pub(crate) fn targets(&self) -> impl Iterator<Item = Url> {
        (1..=self.links.len().min(MAX_TARGETS)).flat_map(|id| self.link(id))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let links: usize = self.links.iter().map(|link| link.len() + size_of::<String>()).sum();
        let base = self.base.as_ref().map_or(0, |base| base.as_str().len());
        self.text.len() + size_of_val(self.starts.as_slice()) + links + base + self.url.as_str().len()
    }
}

fn line_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut start) = (Vec::new(), 0);
    while start < text.len() {
        starts.push(start);
        let rest = &text[start..];
        let window = &rest[..rest.floor_char_boundary(MAX_LINE_BYTES)];
        let space = || window.rfind(' ').filter(|&at| at > MAX_LINE_BYTES / 2 && window.len() < rest.len());
        start += window.find('\n').or_else(space).map_or(window.len(), |at| at + 1);
    }
    starts
}
