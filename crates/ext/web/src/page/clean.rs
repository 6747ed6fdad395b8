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

const MAX_DEPTH: usize = 64;
/// Each level of a list or quotation adds to every line inside it.
const MAX_INDENTS: usize = 8;
const CHUNK_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Cleaned {
    pub(super) html: String,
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
    Ok(tokenizer.sink.0.take().out)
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
    open: Vec<LocalName>,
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
                    None => {
                        attribute("http-equiv").and(attribute("content")).and_then(super::charset_parameter)
                    }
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
        let indents = |name: &str| matches!(name, "ul" | "ol" | "blockquote");
        let too_deep = self.open.len() >= MAX_DEPTH
            || indents(name) && self.open.iter().filter(|open| indents(open)).count() >= MAX_INDENTS;
        if !too_deep {
            let start = first_number.map(|number| format!(" start={number}")).unwrap_or_default();
            self.markup(&format!("<{name}{start}>"));
            self.open.push(name.clone());
        } else if is_block(name) && !self.out.html.ends_with("<br>") {
            self.markup("<br>");
        }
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
            }
        }
    }

    fn text(&mut self, text: &str) {
        if self.reading_title {
            self.out.title.get_or_insert_default().push_str(text);
        } else if self.skipped.is_none() {
            if let Some(number) = self.link.filter(|_| !self.in_anchor && !text.trim().is_empty()) {
                self.out.html += &format!("<a href={number}>");
                self.in_anchor = true;
            }
            self.out.html += &text.replace('&', "&amp;").replace('<', "&lt;");
        }
    }

    fn markup(&mut self, markup: &str) {
        self.end_anchor();
        self.out.html += markup;
    }

    fn end_anchor(&mut self) {
        if std::mem::take(&mut self.in_anchor) {
            self.out.html += "</a>";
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
