//! Characters that a reader cannot see, or cannot tell from a space.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// What a reader sees in place of `c`.
pub(crate) fn seen(c: char) -> Option<char> {
    match get_general_category(c) {
        _ if c.is_whitespace() => Some(' '),
        Category::Format | Category::Control => None,
        // Variation selectors, the grapheme joiner and fillers, which Unicode counts among marks and letters.
        _ if matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' | '\u{180b}'..='\u{180f}') => {
            None
        }
        _ if matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}') => None,
        _ if matches!(c, '\u{2800}' | '\u{3164}' | '\u{ffa0}') => Some(' '),
        _ => Some(c),
    }
}

/// The text as it looks: no character that has no glyph, and one plain space between its words.
pub fn as_seen(text: &str) -> String {
    let visible: String = text.chars().filter_map(seen).collect();
    let mut words = visible.split(' ').filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| text + " " + word)
}

/// The text for a message, with each such character as its code: `a<U+200B>b`.
pub fn revealed(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if seen(c) == Some(c) {
            shown.push(c);
        } else {
            shown += &format!("<{}>", code(c));
        }
    }
    shown
}

/// A character as `U+200B`.
pub fn code(c: char) -> String {
    format!("U+{:04X}", u32::from(c))
}
