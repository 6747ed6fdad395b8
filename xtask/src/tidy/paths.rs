//! The paths that a Rust file names, in `use` and in code. It reads tokens, and knows no more of the grammar.

/// A path, with each `use` tree spread out.
pub(super) struct Mention {
    pub(super) segments: Vec<String>,
    /// The name that a `pub use` gives it.
    pub(super) exported_as: Option<String>,
}

pub(super) fn mentions(source: &str) -> Vec<Mention> {
    let (tokens, mut found, mut at) = (tokens(source), Vec::new(), 0);
    // For each open brace, whether it is that of an inline module.
    let mut braces = Vec::new();
    while let Some(token) = tokens.get(at) {
        let before = |count| at.checked_sub(count).map_or("", |at| tokens[at]);
        match *token {
            "{" => braces.push(before(2) == "mod"),
            "}" => _ = braces.pop(),
            _ if is_word(token) && tokens.get(at + 1) == Some(&"::") => {
                let is_export = before(1) == "use" && matches!(before(2), "pub" | ")");
                let inline = braces.iter().filter(|is_module| **is_module).count();
                for (mut segments, name) in tree(&tokens, &mut at, Vec::new()) {
                    let within =
                        segments.iter().take(inline).take_while(|segment| *segment == "super").count();
                    segments.drain(..within);
                    found.push(Mention { segments, exported_as: is_export.then_some(name) });
                }
                continue;
            }
            _ => {}
        }
        at += 1;
    }
    found
}

/// Each path of the tree at `at`, with the name that it gets.
fn tree(tokens: &[&str], at: &mut usize, mut path: Vec<String>) -> Vec<(Vec<String>, String)> {
    let token = |at: usize| tokens.get(at).copied().unwrap_or("}");
    while is_word(token(*at)) {
        path.push(token(*at).into());
        *at += 1;
        if token(*at) != "::" {
            let name = if token(*at) == "as" { token(*at + 1) } else { token(*at - 1) };
            return vec![(path, name.into())];
        }
        *at += 1;
    }
    if token(*at) != "{" {
        return vec![(path, "*".into())];
    }
    let mut paths = Vec::new();
    while token(*at) != "}" {
        *at += 1;
        if matches!(token(*at - 1), "{" | ",") && token(*at) != "}" {
            paths.extend(tree(tokens, at, path.clone()));
        }
    }
    *at += 1;
    paths
}

fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Words, `::` and single marks, without comments and literals.
fn tokens(mut rest: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let len = unread(rest).unwrap_or_else(|| {
            let len = match first {
                _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
                _ if rest.starts_with("::") => 2,
                _ => first.len_utf8(),
            };
            tokens.extend((!first.is_whitespace()).then(|| &rest[..len]));
            len
        });
        rest = &rest[len..];
    }
    tokens
}

/// The length of the comment or literal with which `text` starts.
fn unread(text: &str) -> Option<usize> {
    let through =
        |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    if let Some(raw) = text.strip_prefix("br").or(text.strip_prefix('r'))
        && let Some(body) = raw.trim_start_matches('#').strip_prefix('"')
    {
        let hashes = &raw[..raw.len() - body.len() - 1];
        return Some(through(text.len() - body.len(), &format!("\"{hashes}")));
    }
    let mut chars = text.char_indices();
    match (chars.next()?.1, chars.clone().next()?.1) {
        ('/', '/') => Some(through(2, "\n")),
        ('/', '*') => Some(through(2, "*/")),
        ('\'', '\\') if text.is_char_boundary(3) => Some(through(3, "'")),
        ('\'', _) => chars.nth(1).filter(|(_, c)| *c == '\'').map(|(at, _)| at + 1),
        ('"', _) => loop {
            match chars.next()? {
                (_, '\\') => _ = chars.next(),
                (at, '"') => return Some(at + 1),
                _ => {}
            }
        },
        _ => None,
    }
}
