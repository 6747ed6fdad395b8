//! Text as people save it.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

use toolyard_text::{NotText, as_seen, decode, read_settings, revealed, syntax_hint};

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

fn settings(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_settings(file.path(), 40).map_err(|error| error.to_string())
}

#[test]
fn each_encoding_is_read_and_a_guess_is_named() {
    for (bytes, text, guessed) in [
        ("Zoë 👩".as_bytes(), "Zoë 👩", None),
        ("\u{feff}Zoë".as_bytes(), "Zoë", None),
        (&utf16("Zoë 👩", u16::to_le_bytes), "Zoë 👩", None),
        (&utf16("Zoë 👩", u16::to_be_bytes), "Zoë 👩", None),
        (b"\x1b[1mbold\x1b(B", "\x1b[1mbold\x1b(B", None),
        (b"Gr\xfc\xdfe f\xfcr 5 \x80", "Grüße für 5 €", Some("windows-1252")),
        (b"\xcf\xf0\xe8\xe2\xe5\xf2, \xec\xe8\xf0", "Привет, мир", Some("windows-1251")),
        (b"\x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd", "こんにちは", Some("Shift_JIS")),
    ] {
        let decoded = decode(bytes).unwrap();
        assert_eq!((&*decoded.text, decoded.guessed), (text, guessed));
    }
}

#[test]
fn what_is_no_text_is_refused() {
    assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").unwrap_err(), NotText::Binary);
    assert_eq!(decode(b"\xef\xbb\xbfa\rb\r\n\xeb").unwrap_err(), NotText::Malformed(3));
}

#[test]
fn settings_keep_their_line_numbers() {
    assert_eq!(settings(utf16("a\r\nb\rc", u16::to_le_bytes)).unwrap(), "a\nb\nc");
    assert_eq!(settings("\n```toml\r\na = 1\r\n```\r\n").unwrap(), "\n\na = 1\n");
    assert_eq!(settings("a = '''\n```\nb\n```").unwrap(), "a = '''\n```\nb\n```");
    assert_eq!(settings(b"a\n# Zo\xeb").unwrap_err(), "line 2 is not UTF-8 or UTF-16; save it as UTF-8");
    assert_eq!(settings([b' '; 41]).unwrap_err(), "it is over the limit of 40 bytes");
}

#[test]
fn what_cannot_be_seen_is_named() {
    let text = " a\u{a0}\u{200b} b\u{ad}c\n";
    assert_eq!(
        (as_seen(text), revealed(text)),
        ("a bc".into(), " a<U+00A0><U+200B> b<U+00AD>c<U+000A>".into())
    );
    for (column, hint) in
        [(1, ""), (2, "U+00A0"), (3, "U+00A0"), (4, "curly quote"), (7, "comment"), (99, "")]
    {
        let given = syntax_hint("{\na\u{a0}“// b", 2, column);
        assert!(given.contains(hint) && given.is_empty() == hint.is_empty(), "{column}: {given}");
    }
}
