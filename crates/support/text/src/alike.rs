//! Characters that a reader takes for others.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::invisible::seen;

/// What someone types who copies `c` by eye. `None` if it has no glyph.
pub fn plain_char(c: char) -> Option<char> {
    match c {
        '\t' | ' '..='~' => Some(c),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '\u{2018}'..='\u{201b}' | '\u{2bc}' => Some('\''),
        '\u{201c}'..='\u{201f}' => Some('"'),
        // The full-width forms are in the order of ASCII.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0),
        _ => seen(c),
    }
}

/// Whether `c` is a space of any kind, or has no glyph.
pub fn is_padding(c: char) -> bool {
    matches!(plain_char(c), None | Some(' ' | '\t'))
}

/// One spelling for all texts that differ only in invisible characters, in the kind of a space, dash or quote, or in
/// how accents are stored. It is for comparing. Letters of different scripts stay different.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')) {
        return text.into();
    }
    text.chars().filter_map(plain_char).nfd().collect()
}
