//! From bytes to text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// Text, without its byte-order mark.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decoded<'a> {
    /// With the line ends that it had.
    pub text: Cow<'a, str>,
    /// The name of its encoding, unless that is UTF-8 or UTF-16. It is a guess, so tell the reader.
    pub guessed: Option<&'static str>,
}

/// Why bytes cannot be read as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotText {
    /// They are an image or an archive, say.
    #[error("it is not text")]
    Binary,
    /// They are not in the encoding that they must or claim to have.
    #[error("line {0} is not UTF-8 or UTF-16; save it as UTF-8")]
    Malformed(usize),
}

/// Reads text in any encoding.
pub fn decode(bytes: &[u8]) -> Result<Decoded<'_>, NotText> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, encoding, is_malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    let guessed = (![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding)).then(|| encoding.name());
    match guessed {
        // Any bytes at all are text in some code page.
        Some(_) if is_malformed || text.contains('\0') => Err(NotText::Binary),
        None if is_malformed => Err(malformed(&text)),
        _ => Ok(Decoded { text, guessed }),
    }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn decode_unicode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    if is_malformed { Err(malformed(&text)) } else { Ok(text) }
}

/// Reads the same for display, with U+FFFD for whatever else there is.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

fn malformed(text: &str) -> NotText {
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    NotText::Malformed(with_line_feeds(before).split('\n').count())
}

/// The text with `\n` for every kind of line end.
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
