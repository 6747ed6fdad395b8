//! `--output-schema`

use serde_json::json;
use toolyard::StopReason;
use toolyard_testkit::{Reply, ScriptedServer};

use crate::support::Yard;

const RUN: [&str; 4] = ["run", "Count", "--output-schema", "schema.json"];

fn counting(replies: impl IntoIterator<Item = Reply>) -> (Yard, ScriptedServer) {
    let (yard, server) = Yard::serving(replies);
    let schema = json!({"type": "object", "properties": {"n": {"type": "string"}}, "required": ["n"]});
    yard.write("schema.json", format!("\u{feff}{schema}"));
    (yard, server)
}

#[test]
fn only_the_answer_that_fits_is_printed_and_it_stays_json() {
    let (yard, server) = counting([
        Reply::text("Let me look.").and(Reply::call("get_goal", json!({}))),
        Reply::text(r#"{"n": 7}"#).deltas(2),
        Reply::text("{\"n\": \"7\u{202e}\"}"),
    ]);
    let ran = yard.run(&RUN).ok();
    assert_eq!((ran.json(), server.requests().len()), (json!({"n": "7\u{202e}"}), 3));
    assert!(!ran.stdout.contains('\u{202e}'));
}

#[test]
fn nothing_is_printed_if_no_answer_fits() {
    let (yard, server) = counting([Reply::text("Seven.").repeated()]);
    let ran = yard.run(&[&RUN[..], &["-c", "limits.answer_retries=0"]].concat()).refused(1, &["schema"]);
    assert_eq!((&*ran.stdout, server.requests().len()), ("", 1));

    let (yard, _server) = counting([Reply::text(r#"{"n": "#).stop(StopReason::ContentFilter)]);
    let ran = yard.run(&RUN).says(&["misses the output schema"]);
    assert_eq!((ran.status, &*ran.stdout), (Some(1), ""));
}

#[test]
fn events_have_every_message() {
    let (yard, _server) = counting([Reply::text("Seven."), Reply::text(r#"{"n":"7"}"#)]);
    let events = yard.run(&[&RUN[..], &["--json"]].concat()).ok().events();
    let messages = events.iter().filter(|event| event["type"] == "message").map(|event| &event["text"]);
    assert_eq!(messages.collect::<Vec<_>>(), ["Seven.", r#"{"n":"7"}"#]);
}

#[test]
fn a_file_that_is_no_schema_is_bad_usage() {
    let (yard, server) = Yard::serving([]);
    yard.run(&RUN).refused(2, &["schema.json"]);
    for (text, cause) in [
        ("{", "not JSON"),
        ("[]", "no JSON object"),
        (r#"{"type": "nothing"}"#, "does not compile"),
        (r##"{"$ref": "#/$defs/missing"}"##, "does not compile"),
    ] {
        yard.write("schema.json", text);
        yard.run(&RUN).refused(2, &["schema.json", cause]);
    }
    assert_eq!((server.connections(), yard.logs().len()), (0, 0));
}

#[test]
fn the_schema_and_the_answer_keep_their_order_and_digits() {
    const PROPERTIES: &str =
        r#"{"z":{"type":"integer","maximum":223456789012345678901234},"a":{"type":"number"}}"#;
    const ANSWER: &str = r#"{"z":123456789012345678901234,"a":0.10}"#;
    let (yard, server) = Yard::serving([Reply::text(ANSWER)]);
    yard.write("schema.json", format!(r#"{{"type": "object", "properties": {PROPERTIES}}}"#));
    assert_eq!(yard.run(&RUN).ok().stdout.trim(), ANSWER);
    assert!(server.request(0).prompt().instructions.as_deref().unwrap().contains(PROPERTIES));
    yard.run(&[&RUN[..], &["-c", "limits.max_spec_bytes=50"]].concat())
        .refused(2, &["limits.max_spec_bytes"]);
}
