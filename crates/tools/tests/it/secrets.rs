use serde_json::json;
use toolyard_protocol::TruncationPolicy;
use toolyard_tools::{Secrets, cut_middle};

const KEY: &str = "sk-0123456789ABCDEFGHIJ";
const MASK: &str = Secrets::MASK;

fn knowing(values: &[&str]) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.extend(values);
    secrets
}

#[test]
fn sixteen_characters_make_a_secret() {
    let (short, accented, long) = ("a23456789012345", "é".repeat(15), "b234567890123456");
    let secrets = knowing(&[short, &accented, &format!(" {long}\n"), &" ".repeat(20)]);
    assert_eq!(secrets.mask(&format!("{short} {accented} {long}.")), format!("{short} {accented} {MASK}."));
}

#[test]
fn a_secret_is_masked_in_each_spelling() {
    let password = "pä\"ss\\word/0123456789";
    let lines = "-----BEGIN KEY-----\nAAAABBBBCCCCDDDDEEEE\nFF==\n-----END KEY-----";
    let secrets = knowing(&[password, lines, &format!("Bearer {KEY}"), &format!("{KEY}-and-more")]);
    for (text, masked) in [
        (json!(password).to_string(), json!(MASK).to_string()),
        (json!(json!(lines).to_string()).to_string(), json!(json!(MASK).to_string()).to_string()),
        (r#"p\u00e4\"ss\\word/0123456789 pä\"ss\\word\/0123456789"#.into(), format!("{MASK} {MASK}")),
        (lines.replace('\n', "\r\n"), MASK.into()),
        ("+AAAABBBBCCCCDDDDEEEE\n".into(), format!("+{MASK}\n")),
        (format!("{KEY}{KEY}-and-more"), MASK.repeat(2)),
    ] {
        assert_eq!(secrets.mask(&text), masked);
    }
}

#[test]
fn a_cut_leaves_at_most_three_bytes_of_either_end() {
    let (secrets, text) = (knowing(&[KEY]), format!("éé{KEY}éé"));
    for limit in 0..text.len() {
        let cut = cut_middle(&text, TruncationPolicy::Bytes(limit));
        let masked = secrets.mask(&cut);
        assert!(!masked.contains("sk-0") && !masked.contains("GHIJ"), "{masked}");
        assert!(masked.contains(" bytes truncated…"), "{masked}");
    }
}

#[test]
fn a_stream_hides_a_secret_however_it_is_divided() {
    let secrets = knowing(&[KEY, &format!("{KEY}-and-more")]);
    let text = format!("é sk-012 {KEY}{KEY}-and-more {} {KEY}-an", "x".repeat(50));
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..400 {
        let (mut stream, mut rest, mut shown) = (secrets.stream(), text.as_bytes(), Vec::new());
        while !rest.is_empty() {
            shown.extend(&*stream.push(rest.split_off(..random.usize(..=rest.len().min(30))).unwrap()));
            if round % 2 == 1 {
                shown.extend(stream.pause());
            }
        }
        shown.extend(stream.finish());
        let mut shown = String::from_utf8(shown).unwrap();
        if round % 2 == 1 {
            shown = ["sk-", "sk", "s"]
                .iter()
                .fold(shown, |shown, start| shown.replace(&format!("{start}{MASK}"), MASK));
        }
        assert_eq!(shown, secrets.mask(&text));
    }
}

#[test]
fn a_pause_shows_a_prompt_whole() {
    let mut stream = knowing(&[KEY]).stream();
    let shown = [&*stream.push(b"Type yes"), &stream.pause()].concat();
    assert_eq!((&*shown, stream.finish()), (&b"Type yes"[..], vec![]));
}
