use toolyard_testkit::*;

use crate::events;

/// Has every field and value of version 1.
const SCRIPT: &str = include_str!("../fixtures/script-v1.json");

#[tokio::test]
async fn a_file_plays_like_the_same_replies_in_code_however_it_was_saved() {
    let first = Reply::from_iter([
        Reply::reasoning("Think."),
        Reply::text("Let me look."),
        Reply::call("clock.curr_time", json!({})),
        Reply::call("add", json!({"a": 1})).id("sum").deltas(3),
        Reply::raw_call("add", r#"{"a":"#),
        Reply::custom_call("patch", "one\ntwo"),
        Reply::search(json!({"query": "calendar", "limit": 2})),
        Reply::item(serde_json::from_value(json!({"type": "web_search_call", "id": "w1"})).unwrap()),
    ]);
    let coded = ScriptedModel::new([
        first.usage(9, 4).stop(StopReason::TokenLimit),
        Reply::cut(),
        Reply::search(json!({"query": "mail"})).id("find"),
        Reply::from_iter([]).stop(StopReason::ContentFilter),
    ]);
    // The fifth reply never ends.
    let play = async |model: ScriptedModel| {
        [events(&model).await, events(&model).await, events(&model).await, events(&model).await]
    };
    let expected = play(coded).await;

    let file = tempfile::NamedTempFile::new().unwrap();
    for text in [SCRIPT.to_owned(), format!("\u{feff}{}\r\n", SCRIPT.replace('\n', "\r\n"))] {
        std::fs::write(&file, text).unwrap();
        let model = ScriptedModel::new(Script::load(&file).unwrap());
        assert_eq!(play(model).await, expected);
    }
}

#[test]
fn an_error_names_the_place_and_the_cause() {
    let second_item = |item: &str| {
        format!("{{\"version\": 1, \"replies\": [{{\"items\": [{{\"text\": \"a\"}},\n{item}]}}]}}")
    };
    let cases = [
        (r#"{"txt": "a"}"#, "unknown field `txt`"),
        (r#"{"text": 7}"#, "expected a string"),
        (r#""a""#, "expected an item, such as"),
        ("{}", "exactly one of"),
        (r#"{"text": "a", "call": "b"}"#, "exactly one of"),
        (r#"{"text": "a", "id": "b"}"#, "`id` goes only with `call` or `search`"),
        (r#"{"call": "a", "arguments": {}, "input": "b"}"#, "not both"),
    ];
    for (item, cause) in cases {
        let error = Script::parse(&second_item(item)).unwrap_err().to_string();
        assert!(
            error.starts_with("replies[0].items[1]") && error.contains(cause) && error.contains("line 2"),
            "{error}"
        );
    }
    let error = Script::parse(&second_item("{,}")).unwrap_err().to_string();
    assert!(error.starts_with("the script is not JSON") && error.ends_with("line 2 column 2"), "{error}");
}

#[test]
fn the_version_is_judged_before_anything_else() {
    let error = |text: &str| Script::parse(text).unwrap_err().to_string();
    assert_eq!(
        error(r#"{"turns": [], "version": 2}"#),
        "the script has version 2, and this build reads version 1"
    );
    assert!(error("[]").starts_with("the script has no version"));
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("script.json");
    let refused = |cause: &str| {
        let error = Script::load(&path).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{}: {cause}", path.display())), "{error}");
    };
    refused("cannot read the script");
    std::fs::write(&path, b"\"caf\xe9\"").unwrap();
    refused("cannot read the script: line 1 is not UTF-8");
    std::fs::File::create(&path).unwrap().set_len((64 << 20) + 1).unwrap();
    refused("cannot read the script: it is over the limit of 67108864 bytes");
}
