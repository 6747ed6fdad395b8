//! Outside text in TypeScript source, where it stays text.

use toolyard_extension_api::{Json, JsonRef};

use crate::numbers::is_big_int;

/// A doc comment, or nothing for blank text.
pub(super) fn comment(text: &str) -> String {
    let visible: String = text.chars().filter(|it| !it.is_control() || it.is_whitespace()).collect();
    let lines = visible.trim().split(['\n', '\r', '\u{2028}', '\u{2029}']).map(str::trim_end);
    let text = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    if text.is_empty() {
        return text;
    }
    // The compiler obeys `@ts-ignore` and its kin inside a comment.
    format!("/** {} */", text.replace("*/", "*\\/").replace("@ts-", "\\@ts-"))
}

pub(super) fn string(text: &str) -> String {
    Json::from(text).text().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// A number, a boolean or `null`, as a script holds it.
pub(super) fn scalar(json: JsonRef<'_>) -> String {
    format!("{json}{}", if is_big_int(json) { "n" } else { "" })
}

/// The name of a field or a method. A bare `new` would declare a constructor.
pub(super) fn key(name: &str) -> String {
    let is_bare = name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '$'))
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name != "new";
    if is_bare { name.to_owned() } else { string(name) }
}

/// The start of an identifier. Different names give different ones.
pub(super) fn identifier(name: &str) -> String {
    let spell = |(position, it): (usize, char)| {
        let is_plain = it.is_ascii_alphabetic() || it == '_' || (position > 0 && it.is_ascii_digit());
        if is_plain { it.to_string() } else { format!("${:x}_", u32::from(it)) }
    };
    name.char_indices().map(spell).collect()
}

pub(super) fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let end = (0..=max_bytes).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    format!("{}…", &text[..end])
}
