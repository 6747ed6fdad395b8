//! How a file's bytes stand for its lines. A guess may help to find a line, but never decides what is written.

use std::borrow::Cow;

use crate::lines::{Lines, MAX_BYTES, Text};

const BOM: &str = "\u{feff}";

/// The encodings that a byte-order mark names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Frame {
    /// UTF-8, or any other encoding that extends ASCII.
    Bare,
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Frame {
    /// A file's frame, and its text without it. [`Self::wrap`] gives the same bytes back.
    pub(crate) fn open(bytes: &[u8]) -> Result<(Self, Cow<'_, [u8]>), String> {
        let (frame, rest) = match bytes {
            [0xef, 0xbb, 0xbf, rest @ ..] => (Self::Utf8, rest),
            [0xff, 0xfe, rest @ ..] => (Self::Utf16Le, rest),
            [0xfe, 0xff, rest @ ..] => (Self::Utf16Be, rest),
            _ => (Self::Bare, bytes),
        };
        let text: Cow<'_, [u8]> = match frame {
            Self::Bare | Self::Utf8 => rest.into(),
            Self::Utf16Le | Self::Utf16Be => toolyard_text::decode_unicode(bytes)
                .map_err(
                    |_| "it starts as UTF-16, but is not valid as that. Repair it, or edit it another way.",
                )?
                .into_owned()
                .into_bytes()
                .into(),
        };
        if text.len() > MAX_BYTES {
            return Err(format!("it has {} bytes, and the limit for an edit is {MAX_BYTES}", text.len()));
        }
        Ok((frame, text))
    }

    pub(crate) fn wrap(self, text: Vec<u8>) -> Vec<u8> {
        let wide = |order: fn(u16) -> [u8; 2]| {
            BOM.encode_utf16().chain(String::from_utf8_lossy(&text).encode_utf16()).flat_map(order).collect()
        };
        match self {
            Self::Bare => text,
            Self::Utf8 => [BOM.as_bytes(), &text].concat(),
            Self::Utf16Le => wide(u16::to_le_bytes),
            Self::Utf16Be => wide(u16::to_be_bytes),
        }
    }
}

/// Where a character has several bytes, a line end is not the byte alone, and lines added as bytes would ruin the file.
pub(crate) fn refuse_wide(lines: &Lines<&[u8]>) -> Result<(), String> {
    match lines.iter().position(|line| line.first() == Some(&0) || line.last() == Some(&0)) {
        None => Ok(()),
        Some(place) => Err(format!(
            "line {} starts or ends with a NUL byte, so the file is binary, UTF-32, or UTF-16 without a byte-order \
             mark. Convert it to UTF-8 first, or edit it another way.",
            place + 1
        )),
    }
}

/// The lines, with those that are not UTF-8 in the encoding that they seem to have.
pub(crate) fn guessed(lines: &Lines<&[u8]>) -> Option<Text<'static>> {
    // Each after a line end, so that none is taken for a byte-order mark.
    let legacy = lines.iter().filter(|line| str::from_utf8(line).is_err());
    let legacy: Vec<u8> = legacy.flat_map(|line| b"\n".iter().chain(line)).copied().collect();
    let decoded = toolyard_text::decode(&legacy).ok()?.text;
    let mut decoded = decoded.split('\n').skip(1);
    let decode = |line| str::from_utf8(line).ok().or_else(|| decoded.next()).unwrap_or_default();
    Some(Text::join(lines.iter().map(decode)))
}

/// Whether there is no text in it to show.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err() && toolyard_text::decode_lossy(bytes).contains('\0')
}
