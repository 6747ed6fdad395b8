//! The fields at the top of a `SKILL.md`.

use std::collections::HashMap;
use std::rc::Rc;

use toolyard_text::{as_seen, plain};
use yaml_rust2::ScanError;
use yaml_rust2::parser::{Event, Parser};

const MAX_KEY: usize = 100;
const HIDING_KEY: &str = "disable-model-invocation";

pub(crate) struct FrontMatter {
    pub(crate) name: Option<String>,
    /// `None` if it has `disable-model-invocation`.
    pub(crate) description: Option<String>,
}

struct Field {
    /// As [`spelling`] gives it.
    key: String,
    /// `None` unless it is a scalar.
    value: Option<Rc<str>>,
}

pub(crate) fn parse(text: &str) -> Result<FrontMatter, String> {
    // The YAML parser would end there, in silence.
    if text.contains('\0') {
        return Err("it holds the character U+0000; save it as UTF-8 text".into());
    }
    let (yaml, body) = split(text)?;
    let fields = top_level(yaml).ok().filter(|fields| !fields.is_empty()).unwrap_or_else(|| one_by_one(yaml));
    let field = |key: &str| {
        let mut values = fields.iter().filter(|field| field.key == key).map(|field| field.value.as_deref());
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (Some(Some(value)), None) => Ok(Some(one_line(value)).filter(|value| !value.is_empty())),
            (Some(None), None) => Err(format!("its `{key}` must be text")),
            (Some(_), Some(_)) => Err(format!("its front matter has `{key}` twice")),
        }
    };
    if fields.iter().any(Field::hides) {
        return Ok(FrontMatter { name: field("name").ok().flatten(), description: None });
    }
    let description =
        field("description")?.map(|read| with_hashes(read, yaml)).or_else(|| first_paragraph(body));
    let description = description.ok_or("it has no `description`, and no text to take one from")?;
    Ok(FrontMatter { name: field("name")?, description: Some(description) })
}

/// To YAML a comment starts in `Paint it #fff`. People put a space after the `#` of one.
fn with_hashes(description: String, yaml: &str) -> String {
    let lines = yaml.lines().filter_map(Field::as_written).filter(|field| field.key == "description");
    let is_longer = |line: &String| {
        line.strip_prefix(&description).is_some_and(|rest| rest.starts_with(" #") && !rest.starts_with(" # "))
    };
    let whole = lines.filter_map(|field| Some(one_line(&field.value?))).find(is_longer);
    whole.unwrap_or(description)
}

/// The front matter, which may be empty, and the text below it.
fn split(text: &str) -> Result<(&str, &str), String> {
    let mut end = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (end - line.len()..end, as_seen(line), line.starts_with(' '))
    });
    // A skill that is copied from a page or a chat keeps its Markdown fence.
    let first = lines.find(|(_, line, _)| !line.is_empty() && !line.starts_with("```"));
    let Some((open, ..)) = first.filter(|(_, line, _)| line == "---") else {
        if text.lines().filter_map(Field::as_written).any(|field| field.hides()) {
            return Err(format!("it has `{HIDING_KEY}`, but does not begin with a `---` line"));
        }
        return Ok(("", text));
    };
    let close = lines.find(|(_, line, is_indented)| line == "---" && !is_indented);
    let (close, ..) = close.ok_or("its front matter has no closing `---` line")?;
    Ok((&text[open.end..close.start], &text[close.end..]))
}

/// Reads front matter that is not YAML as a whole. A field that is none by itself either is taken as it is written.
fn one_by_one(yaml: &str) -> Vec<Field> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut entries, mut margin) = (Vec::<String>::new(), usize::MAX);
    for line in yaml.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')) {
        // A slip of indentation must not offer a skill that is meant to be hidden.
        let starts = Field::as_written(line).is_some_and(|field| indent(line) <= margin || field.hides());
        if starts {
            margin = margin.min(indent(line));
            entries.push(String::new());
        }
        entries.last_mut().into_iter().for_each(|entry| entry.push_str(line));
    }
    let read = |entry: &String| {
        let alone = top_level(entry).ok().filter(|fields| fields.len() == 1);
        alone.and_then(|mut fields| fields.pop()).or_else(|| Field::as_written(entry))
    };
    entries.iter().filter_map(read).collect()
}

impl Field {
    fn as_written(entry: &str) -> Option<Self> {
        let (key, value) = entry.split_once(':')?;
        Some(Self { key: spelling(key.trim().trim_matches(['"', '\''])), value: Some(value.into()) })
    }

    /// Any value but a clear no, since such a skill may be a deploy.
    fn hides(&self) -> bool {
        let value = || self.value.as_deref().unwrap_or_default().trim();
        self.key == HIDING_KEY
            && !["false", "no", "off", "0"].iter().any(|no| value().eq_ignore_ascii_case(no))
    }
}

fn spelling(key: &str) -> String {
    as_seen(&plain(key)).replace('_', "-").to_ascii_lowercase()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first lines of prose, or the title if there are none.
fn first_paragraph(body: &str) -> Option<String> {
    let mut in_comment = false;
    let lines = body.lines().map(str::trim).filter(|line| {
        let is_comment = in_comment || line.starts_with("<!--");
        in_comment = is_comment && !line.contains("-->");
        !is_comment
    });
    let is_prose = |line: &&str| {
        line.contains(char::is_alphanumeric) && !line.starts_with(['#', '~']) && !line.starts_with("```")
    };
    let paragraph: Vec<_> = lines.skip_while(|line| !is_prose(line)).take_while(is_prose).collect();
    let title = || body.lines().find_map(|line| line.strip_prefix('#')).map(|title| title.trim_matches('#'));
    let text = if paragraph.is_empty() { one_line(title()?) } else { one_line(&paragraph.join(" ")) };
    Some(text).filter(|text| !text.is_empty())
}

/// The top mapping's fields.
///
/// It reads events and builds no tree, so that nesting and aliases cost no more than their text.
fn top_level(yaml: &str) -> Result<Vec<Field>, ScanError> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut depth, mut nodes, mut anchors) = (0, Vec::new(), HashMap::new());
    loop {
        let (event, _) = parser.next_token()?;
        let at_top = depth == 1;
        let node = match event {
            Event::StreamEnd => break,
            Event::SequenceStart(..) if depth == 0 => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                depth += 1;
                None
            }
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                continue;
            }
            Event::Scalar(text, _, anchor, _) => {
                let text = Rc::<str>::from(text);
                anchors.insert(anchor, Rc::clone(&text));
                Some(text)
            }
            Event::Alias(anchor) => anchors.get(&anchor).cloned(),
            _ => continue,
        };
        if at_top {
            nodes.push(node);
        }
    }
    let mut nodes = nodes.into_iter();
    let pairs = std::iter::from_fn(|| nodes.next().zip(nodes.next()));
    // An alias can make one long text the key of every field.
    let short = pairs.filter_map(|(key, value)| Some((key.filter(|key| key.len() <= MAX_KEY)?, value)));
    Ok(short.map(|(key, value)| Field { key: spelling(&key), value }).collect())
}
