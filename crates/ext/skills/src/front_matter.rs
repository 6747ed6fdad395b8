//! The fields at the top of a `SKILL.md`.

use std::collections::HashMap;
use std::rc::Rc;

use yaml_rust2::ScanError;
use yaml_rust2::parser::{Event, Parser};

type Field = (Rc<str>, Rc<str>);

pub(crate) enum FrontMatter {
    Offered {
        name: String,
        description: String,
    },
    /// It has `disable-model-invocation`, and so needs no other field.
    Hidden {
        name: Option<String>,
    },
}

pub(crate) fn parse(text: &str) -> Result<FrontMatter, String> {
    let lines: Vec<_> = text.lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let open = lines.iter().position(|line| !line.trim().is_empty()).filter(|&at| is_fence(&lines[at]));
    let start = open.ok_or("it must begin with a `---` line, then `name:` and `description:`")? + 1;
    let length =
        lines[start..].iter().position(is_fence).ok_or("its front matter has no closing `---` line")?;
    let yaml = &lines[start..start + length];

    let fields = top_level(&yaml.join("\n")).or_else(|error| {
        let lenient: Vec<_> = yaml.iter().map(|line| description_as_block(line)).collect();
        top_level(&lenient.join("\n")).map_err(|_| {
            let line = start + error.marker().line();
            format!("line {line} is not valid YAML ({}); try its value in quotes", error.info())
        })
    })?;
    let field = |key: &str| {
        let mut values =
            fields.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (Some(value), None) if !value.trim().is_empty() => {
                Ok(value.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            (None, _) => Err(format!("its front matter has no `{key}`")),
            (Some(_), None) => Err(format!("its `{key}` must be text, and not empty")),
            (Some(_), Some(_)) => Err(format!("its front matter has `{key}` twice")),
        }
    };
    if fields.iter().any(hides) {
        return Ok(FrontMatter::Hidden { name: field("name").ok() });
    }
    Ok(FrontMatter::Offered { name: field("name")?, description: field("description")? })
}

/// Any value but a clear no, since such a skill may be a deploy.
fn hides((key, value): &Field) -> bool {
    key.replace('_', "-").eq_ignore_ascii_case("disable-model-invocation")
        && !["false", "no", "off", "0"].iter().any(|no| value.trim().eq_ignore_ascii_case(no))
}

/// `description: Use when: asked` is not YAML, but is common. As a block, it is.
fn description_as_block(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(value) if !value.starts_with(['"', '\'', '|', '>']) => format!("description: >1\n {value}"),
        _ => line.into(),
    }
}

/// The top mapping's keys and values, with "" for a value that is not a scalar.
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
                Rc::default()
            }
            Event::MappingEnd | Event::SequenceEnd => {
                depth -= 1;
                continue;
            }
            Event::Scalar(text, _, anchor, _) => {
                let text = Rc::<str>::from(text);
                anchors.insert(anchor, Rc::clone(&text));
                text
            }
            Event::Alias(anchor) => anchors.get(&anchor).cloned().unwrap_or_default(),
            _ => continue,
        };
        if at_top {
            nodes.push(node);
        }
    }
    let mut nodes = nodes.into_iter();
    Ok(std::iter::from_fn(|| nodes.next().zip(nodes.next())).collect())
}
