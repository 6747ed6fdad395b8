//! Rewrites any HTML as shallow, balanced HTML with numbers for link targets.
//!
//! Building a tree takes time quadratic in its depth, and walking it takes stack, so depth is capped on the tokens.

use std::cell::RefCell;
use std::collections::HashMap;

use encoding_rs::Encoding;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::{LocalName, local_name};
use toolyard_extension_api::{CancellationToken, ToolError};

use super::content_type::charset_parameter;

const MAX_DEPTH: usize = 64;
/// Each level of a list or quotation adds to every line inside it.
const MAX_INDENTS: usize = 8;
const CHUNK_BYTES: usize = 4096;
/// A tree takes hundreds of bytes for each tag. Past this many, the next block starts a new piece.
const PIECE_TAGS: usize = 40_000;

#[derive(Default)]
pub(super) struct Cleaned {
    /// Each is balanced, and converts by itself.
    pub(super) pieces: Vec<String>,
    pub(super) title: Option<String>,
    pub(super) base: Option<String>,
    pub(super) charset: Option<&'static Encoding>,
    pub(super) links: Vec<String>,
}

pub(super) fn clean(mut html: &str, stop: &CancellationToken) -> Result<Cleaned, ToolError> {
    let (tokenizer, input) = (Tokenizer::new(Sink::default(), Default::default()), BufferQueue::default());
    while !html.is_empty() {
        if stop.is_cancelled() {
            return Err("it was cancelled".into());
        }
        let (chunk, rest) = html.split_at(html.floor_char_boundary(CHUNK_BYTES));
        input.push_back(chunk.into());
        // It pauses only when the sink asks it to.
        let _ = tokenizer.feed(&input);
        html = rest;
    }
    tokenizer.end();
    let Writer { mut out, html, .. } = tokenizer.sink.0.take();
    out.pieces.push(html);
    Ok(out)
}

#[derive(Default)]
struct Sink(RefCell<Writer>);

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => return writer.start(&tag),
            Token::TagToken(tag) => writer.end(&tag.name),
            Token::CharacterTokens(text) => writer.text(&text),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

#[derive(Default)]
struct Writer {
    out: Cleaned,
    /// The present piece, and how many tags it has.
    html: String,
    tags: usize,
    open: Vec<LocalName>,
    /// For each open `<ol>`, the number of its next item.
    next_numbers: Vec<usize>,
    /// The element whose content is being left out, and how many of its name are open.
    skipped: Option<(LocalName, usize)>,
    reading_title: bool,
    numbers: HashMap<String, usize>,
    /// The link that text now belongs to. Markdown's links hold no blocks, so each run of text gets its own `<a>`.
    link: Option<usize>,
    in_anchor: bool,
}

impl Writer {
    fn start(&mut self, tag: &Tag) -> TokenSinkResult<()> {
        if let Some((name, depth)) = &mut self.skipped {
            *depth += usize::from(*name == tag.name && !tag.self_closing);
            return TokenSinkResult::Continue;
        }
        if self.tags >= 2 * PIECE_TAGS {
            self.cut();
        }
        let attribute =
            |name: &str| tag.attrs.iter().find(|a| &*a.name.local == name).map(|a| a.value.trim());
        match &*tag.name {
            "script" | "style" | "iframe" | "textarea" | "title" | "svg" | "template" if tag.self_closing => {
            }
            "svg" | "template" => self.skipped = Some((tag.name.clone(), 1)),
            name @ ("script" | "style" | "iframe" | "textarea" | "title") => {
                self.skipped = Some((tag.name.clone(), 1));
                self.reading_title = name == "title" && self.out.title.is_none();
                return TokenSinkResult::RawData(if name == "script" {
                    RawKind::ScriptData
                } else {
                    RawKind::Rcdata
                });
            }
            "meta" if self.out.charset.is_none() => {
                let charset = match attribute("charset") {
                    Some(label) => Encoding::for_label(label.as_bytes()),
                    None => attribute("http-equiv").and(attribute("content")).and_then(charset_parameter),
                };
                // A tag that could be read as ASCII is not in UTF-16, whatever it says.
                self.out.charset = charset.map(Encoding::output_encoding);
            }
            "base" if self.out.base.is_none() => self.out.base = attribute("href").map(str::to_owned),
            "a" => {
                self.end_anchor();
                self.link = attribute("href").and_then(|target| self.number(target));
            }
            "img" => {
                if let Some(alt) = attribute("alt").filter(|alt| !alt.is_empty()) {
                    self.text(&format!("(image: {alt})"));
                }
            }
            "br" => self.markup("<br>"),
            "hr" => self.markup("<hr>"),
            "option" | "button" => self.text(" "),
            name if is_inline(name) && self.link.is_none() || is_block(name) => {
                self.push(&tag.name, attribute("start").and_then(|start| start.parse().ok()));
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }

    fn push(&mut self, name: &LocalName, first_number: Option<u16>) {
        // HTML lets these go without an end tag.
        match &**name {
            "li" => self.close(&["li"], &["ul", "ol", "table"]),
            "dt" | "dd" => self.close(&["dt", "dd"], &["dl", "table"]),
            "td" | "th" => self.close(&["td", "th"], &["table"]),
            "tr" => self.close(&["tr"], &["table"]),
            _ => {}
        }
        if is_block(name) {
            self.close(&["p"], &["table"]);
        }
        if self.tags >= PIECE_TAGS && is_block(name) && !matches!(&**name, "td" | "th") {
            self.cut();
        }
        let indents = |name: &str| matches!(name, "ul" | "ol" | "blockquote");
        let too_deep = self.open.len() >= MAX_DEPTH
            || indents(name) && self.open.iter().filter(|open| indents(open)).count() >= MAX_INDENTS;
        if !too_deep {
            let start = first_number.map(|number| format!(" start={number}")).unwrap_or_default();
            self.markup(&format!("<{name}{start}>"));
            self.open.push(name.clone());
            let parent = self.open.iter().rev().nth(1).map(|parent| &**parent);
            match (&**name, parent, self.next_numbers.last_mut()) {
                ("ol", ..) => self.next_numbers.push(first_number.map_or(1, usize::from)),
                ("li", Some("ol"), Some(next)) => *next += 1,
                _ => {}
            }
        } else if is_block(name) && !self.html.ends_with("<br>") {
            self.markup("<br>");
        }
    }

    /// Ends the piece, and opens the same elements in the next.
    fn cut(&mut self) {
        self.end_anchor();
        self.html.extend(self.open.iter().rev().map(|name| format!("</{name}>")));
        let (mut numbers, mut next) = (self.next_numbers.iter(), String::new());
        for (depth, name) in self.open.iter().enumerate() {
            // An item that is open keeps its number.
            let is_in_item = self.open.get(depth + 1).is_some_and(|inner| &**inner == "li");
            let number = (&**name == "ol").then(|| numbers.next()).flatten();
            let start = number.map(|next| format!(" start={}", next.saturating_sub(is_in_item.into())));
            next += &format!("<{name}{}>", start.unwrap_or_default());
        }
        self.out.pieces.push(std::mem::replace(&mut self.html, next));
        self.tags = 0;
    }

    fn end(&mut self, name: &LocalName) {
        match &mut self.skipped {
            Some((skipped, 1)) if skipped == name => (self.skipped, self.reading_title) = (None, false),
            Some((skipped, depth)) => *depth -= usize::from(skipped == name),
            None if &**name == "a" => {
                self.end_anchor();
                self.link = None;
            }
            // A stray `</b>` must not end the block that it is in.
            None if is_inline(name) && self.open.last() != Some(name) => {}
            None => self.close(&[&**name], &["table"]),
        }
    }

    /// Closes the innermost of `names` and all inside it, unless one of `fences` is nearer.
    fn close(&mut self, names: &[&str], fences: &[&str]) {
        let nearest =
            self.open.iter().rposition(|open| names.contains(&&**open) || fences.contains(&&**open));
        if let Some(index) = nearest.filter(|&index| names.contains(&&*self.open[index])) {
            for name in self.open.split_off(index).iter().rev() {
                self.markup(&format!("</{name}>"));
                self.next_numbers.truncate(self.next_numbers.len() - usize::from(&**name == "ol"));
            }
        }
    }

    fn text(&mut self, text: &str) {
        if self.reading_title {
            self.out.title.get_or_insert_default().push_str(text);
        } else if self.skipped.is_none() {
            if let Some(number) = self.link.filter(|_| !self.in_anchor && !text.trim().is_empty()) {
                self.html += &format!("<a href={number}>");
                self.tags += 2;
                self.in_anchor = true;
            }
            self.html += &text.replace('&', "&amp;").replace('<', "&lt;");
        }
    }

    fn markup(&mut self, markup: &str) {
        self.end_anchor();
        self.html += markup;
        self.tags += 1;
    }

    fn end_anchor(&mut self) {
        if std::mem::take(&mut self.in_anchor) {
            self.html += "</a>";
        }
    }

    /// Only a link to another web page gets a number, and none in a code block, whose text must stay as it is.
    fn number(&mut self, target: &str) -> Option<usize> {
        let target = target.split('#').next().filter(|target| !target.is_empty())?;
        let foreign = url::Url::parse(target).is_ok_and(|url| !matches!(url.scheme(), "http" | "https"));
        if foreign || self.open.contains(&local_name!("pre")) {
            return None;
        }
        Some(*self.numbers.entry(target.to_owned()).or_insert_with(|| {
            self.out.links.push(target.to_owned());
            self.out.links.len()
        }))
    }
}

fn is_inline(name: &str) -> bool {
    matches!(name, "b" | "strong" | "i" | "em" | "code")
}

#[rustfmt::skip]
fn is_block(name: &str) -> bool {
    matches!(
        name,
        "p" | "div" | "pre" | "blockquote" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "ul" | "ol" | "li" | "dl"
            | "dt" | "dd" | "table" | "caption" | "tr" | "td" | "th" | "main" | "article" | "section" | "nav"
            | "aside" | "header" | "footer" | "figure" | "figcaption" | "details" | "summary" | "address"
    )
}
