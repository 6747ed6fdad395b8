//! Reads a script as plain commands, or not at all.

use tree_sitter::{Node, Parser};

/// A longer script is not parsed, and so never counts as approved.
const MAX_SCRIPT_BYTES: usize = 16 * 1024;

/// A program and its arguments, without their quotes.
pub(super) struct Simple {
    /// Never empty.
    pub(super) words: Vec<String>,
    /// Whether an argument has an unquoted `*` or `?`.
    pub(super) has_glob: bool,
}

/// The commands of a script that holds only literal words joined by `;`, `&&`, `||`, `|` and line breaks.
pub(super) fn parse(script: &str) -> Option<Vec<Simple>> {
    // The grammar takes a carriage return and its like for a space, and shells do not.
    let odd = |c: char| c.is_control() && c != '\n' && c != '\t';
    // A here-document is never plain, and the grammar's scanner keeps unbounded state for them.
    if script.len() > MAX_SCRIPT_BYTES || script.contains(odd) || script.contains("<<") {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(script, None).filter(|tree| !tree.root_node().has_error())?;

    let (mut commands, mut end) = (Vec::new(), 0);
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "program" | "list" | "pipeline" => pending.extend(children(node).into_iter().rev()),
            ";" | "&&" | "||" | "|" => {}
            "command" => {
                // The grammar skips some text, such as an escaped line break, so every gap is checked too.
                let gap = script.get(end..node.start_byte())?;
                let joined = match trim(gap) {
                    "" => commands.is_empty() || gap.contains('\n'),
                    operator => matches!(operator, ";" | "&&" | "||" | "|"),
                };
                commands.push(simple(node, script).filter(|_| joined)?);
                end = node.end_byte();
            }
            _ => return None,
        }
    }
    (!commands.is_empty() && matches!(trim(script.get(end..)?), "" | ";")).then_some(commands)
}

fn trim(gap: &str) -> &str {
    gap.trim_matches([' ', '\t', '\n'])
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn simple(node: Node<'_>, script: &str) -> Option<Simple> {
    let mut command = Simple { words: Vec::new(), has_glob: false };
    let mut end = node.start_byte();
    for child in children(node) {
        let first = command.words.is_empty();
        let gap = script.get(end..child.start_byte())?;
        if gap.is_empty() != first || !gap.trim_matches([' ', '\t']).is_empty() {
            return None;
        }
        let word = literal(child, script, &mut command.has_glob)?;
        if first && (command.has_glob || word.contains('=') || child.kind() != "command_name") {
            return None;
        }
        command.words.push(word);
        end = child.end_byte();
    }
    (!command.words.is_empty() && end == node.end_byte()).then_some(command)
}

/// The text that a shell would make of a word, if no expansion but a glob can change it.
fn literal(node: Node<'_>, script: &str, has_glob: &mut bool) -> Option<String> {
    let text = script.get(node.byte_range())?;
    match node.kind() {
        "command_name" | "concatenation" => {
            let parts = children(node);
            let whole = parts.iter().map(|part| part.byte_range().len()).sum::<usize>() == text.len();
            parts.into_iter().map(|part| literal(part, script, has_glob).filter(|_| whole)).collect()
        }
        "word" | "number" => {
            *has_glob |= text.contains(['*', '?']);
            let plain = text.chars().all(|c| c.is_alphanumeric() || "_-./:,@%+=~^*?".contains(c));
            (plain && !text.starts_with(['~', '='])).then(|| text.to_owned())
        }
        "raw_string" => {
            let inner = text.strip_prefix('\'')?.strip_suffix('\'')?;
            // Shells disagree on whether a backslash escapes the closing quote.
            (!inner.contains('\'') && !inner.ends_with('\\')).then(|| inner.to_owned())
        }
        "string" => {
            let inner = text.strip_prefix('"')?.strip_suffix('"')?;
            let active = inner.contains(['$', '`', '"']) || inner.contains("\\\\") || inner.contains("\\\n");
            (!active && !inner.ends_with('\\')).then(|| inner.to_owned())
        }
        _ => None,
    }
}
