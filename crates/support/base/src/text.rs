/// A text with single spaces, so that it cannot pass for further lines of a list. If that is longer than `bytes`, it
/// is cut to fit with an ellipsis.
pub fn one_line(text: &str, bytes: usize) -> String {
    let line = text.split_whitespace().take(bytes).collect::<Vec<_>>().join(" ");
    if line.len() <= bytes {
        return line;
    }
    format!("{}…", &line[..line.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

/// A name of its own for each id, even where letter case does not count. Stored names hold it, so it never changes.
pub fn escape_file_name(id: &str) -> String {
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    id.bytes().map(escape).collect()
}
