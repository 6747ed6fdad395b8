/// Shorter values are ordinary words, and hiding them would garble messages.
pub(crate) const SHORTEST_SECRET: usize = 8;
const LONGEST_QUOTE: usize = 2000;

/// A server's own words as one bounded line, without the secrets that it was given.
pub(crate) fn quote(text: &str, mut secrets: Vec<String>) -> String {
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
    let end = text.floor_char_boundary(LONGEST_QUOTE);
    let words = text[..end].split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if end < text.len() { line + "…" } else { line }
}
