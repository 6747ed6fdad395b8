//! An instruction with `{column}` in it. It is parsed once, so a cell's own braces are never expanded.

use std::collections::HashMap;

use super::layout::fold;
use super::table::Table;

enum Token<'a> {
    Text(&'a str),
    Braced(&'a str),
}

fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(close) = rest.find('}') {
        let (head, mut tail) = rest.split_at(close + 1);
        match head.rfind('{').map(|open| head.split_at(open)) {
            Some((before, braced)) => match before.strip_suffix('{').zip(tail.strip_prefix('}')) {
                Some((before, after)) => {
                    tokens.extend([Token::Text(before), Token::Text(braced)]);
                    tail = after;
                }
                None => tokens.extend([Token::Text(before), Token::Braced(braced)]),
            },
            None => tokens.push(Token::Text(head)),
        }
        rest = tail;
    }
    tokens.push(Token::Text(rest));
    tokens
}

fn inside(braced: &str) -> &str {
    braced.trim_matches(['{', '}'])
}

/// Whatever stands in single braces, and so may name a column.
pub(super) fn names(instruction: &str) -> impl Iterator<Item = &str> {
    tokens(instruction).into_iter().filter_map(|token| match token {
        Token::Braced(braced) => Some(inside(braced)).filter(|name| !name.trim().is_empty()),
        Token::Text(_) => None,
    })
}

/// Tells a misspelt column from JSON or code.
fn looks_like_a_name(text: &str) -> bool {
    let text = fold(text);
    text.contains(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || " _-.".contains(c))
}

enum Part {
    Text(String),
    Column(usize),
}

pub(super) struct Template(Vec<Part>);

impl Template {
    pub(super) fn new(instruction: &str, table: &Table) -> Result<Self, String> {
        let mut known = HashMap::new();
        let parts = tokens(instruction).into_iter().map(|token| match token {
            Token::Text(text) => Ok(Part::Text(text.into())),
            Token::Braced(braced) => {
                let name = inside(braced);
                match *known.entry(name).or_insert_with(|| table.column(name)) {
                    Some(index) => Ok(Part::Column(index)),
                    None if looks_like_a_name(name) => Err(format!(
                        "{}. Correct `instruction`, or double the braces if they are meant as text",
                        table.no_column(name)
                    )),
                    None => Ok(Part::Text(braced.into())),
                }
            }
        });
        parts.collect::<Result<_, _>>().map(Self)
    }

    /// The pieces of the instruction for one row.
    pub(super) fn fill<'a>(&'a self, row: &'a [String]) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|part| match part {
            Part::Text(text) => text.as_str(),
            Part::Column(index) => row.get(*index).map_or("", String::as_str),
        })
    }
}
