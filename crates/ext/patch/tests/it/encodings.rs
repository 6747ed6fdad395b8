//! Files that are not UTF-8.

use crate::{Project, refusal};

async fn edited(file: &[u8], hunks: &str) -> Vec<u8> {
    let project = Project::new(&[]);
    project.write("f", file);
    project.apply(&format!("*** Update File: f\n{hunks}")).await;
    project.files().remove("f").unwrap()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[tokio::test]
async fn a_legacy_line_is_quoted_as_a_command_shows_it_or_as_it_reads() {
    let latin1 = &b"/* Le caf\xe9 est ferm\xe9 */\r\n"[..];
    // The second byte of the first character is a backslash.
    let shift_jis =
        &b"// \x95\x5c\x8e\xa6\x82\xb7\x82\xe9\x83\x65\x83\x4c\x83\x58\x83\x67\x82\xc5\x82\xb7\r\n"[..];
    for (line, read) in [(latin1, "/* Le café est fermé */"), (shift_jis, "// 表示するテキストです")]
    {
        let with = |rest: &str| [line, rest.as_bytes()].concat();
        assert_eq!(edited(&with("int a;"), "-int a;\n+int b;").await, with("int b;"));
        for quoted in [read, String::from_utf8_lossy(line).trim_end()] {
            assert_eq!(edited(&with("a\r\n"), &format!(" {quoted}\n+b")).await, with("b\r\na\r\n"));
            assert_eq!(edited(&with("a\r\n"), &format!("-{quoted}")).await, b"a\r\n");
        }
    }
}

#[tokio::test]
async fn only_ascii_is_added_to_a_legacy_file() {
    assert_eq!(
        refusal(b"a\ncaf\xe9\n", "-a\n+Zoë").await,
        "apply_patch verification failed: /f is not UTF-8, as its line 2 shows, so only ASCII can be added to it, and \
         the patch adds 'ë' (U+00EB). Keep such lines as context and use an escape for new characters, or convert \
         the file first."
    );
    assert!(refusal(b"caf\xe9 1\n", "-caf\u{fffd} 1\n+caf\u{fffd} 2").await.contains("U+FFFD"));
}

#[tokio::test]
async fn lines_that_differ_only_in_legacy_bytes_are_not_taken_for_each_other() {
    let file = b"1\n\xe9\n2\n\xe8\n";
    assert!(refusal(file, "-\u{fffd}").await.contains("fits two places"));
    assert_eq!(edited(file, " 2\n-\u{fffd}").await, b"1\n\xe9\n2\n");
    assert!(refusal(b"\x95\x5c\n", "-\\").await.contains("Failed to find"));
}

#[tokio::test]
async fn utf16_is_edited_as_text() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let file = utf16("\u{feff}上\r\nb\r\n🦀", order);
        assert_eq!(edited(&file, "-上\n+é\n+不").await, utf16("\u{feff}é\r\n不\r\nb\r\n🦀", order));
    }
}

#[tokio::test]
async fn other_wide_text_is_refused_with_the_cause() {
    let utf32 = |order: fn(u32) -> [u8; 4]| "\u{feff}a\n".chars().flat_map(|c| order(c.into())).collect();
    for (file, cause) in [
        (utf16("a\r\nb\r\n", u16::to_le_bytes), "UTF-16 without a byte-order mark"),
        (utf16("a", u16::to_be_bytes), "UTF-16 without a byte-order mark"),
        (utf32(u32::to_le_bytes), "UTF-32"),
        (utf32(u32::to_be_bytes), "UTF-32"),
        (b"\xff\xfea\0\0\xd8\n\0".to_vec(), "starts as UTF-16, but is not valid"),
        (b"\xff\xfea\0\n".to_vec(), "starts as UTF-16, but is not valid"),
    ] {
        let text = refusal(&file, "+c").await;
        assert!(text.contains(cause), "{text}");
    }
}
