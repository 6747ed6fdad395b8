use std::io::Read;

use serde_json::json;
use toolyard_testkit::{Pause, Reply};

use crate::support::{CLOCK, Ran, Yard, conversation};

fn ask_the_time() -> [Reply; 2] {
    [Reply::call("clock.curr_time", json!({})).id("time"), Reply::text("It is late.")]
}

#[test]
fn the_answer_goes_to_standard_output_and_the_calls_to_standard_error() {
    let (yard, server) = Yard::serving(ask_the_time());
    let ran = yard.run(&["run", "What time is it?", "-c", CLOCK]).ok();
    assert_eq!(ran.stdout, "It is late.\n");
    let output = server.request(1).output("time");
    ran.says(&["> clock.curr_time {}\n< clock.curr_time completed in ", &format!("s: {output}\n")]);
    assert_eq!(server.request(0).user_text(), "What time is it?");
}

#[test]
fn the_answer_is_printed_before_the_response_ends() {
    let pause = Pause::new();
    let delta = Reply::event(toolyard::ModelEvent::TextDelta("Early".into()));
    let whole = Reply::item(toolyard::ResponseItem::assistant("Early and late"));
    let (yard, _server) = Yard::serving([delta.and(Reply::pause(&pause)).and(whole)]);
    let mut child = yard.command(&["run", "Go"]).spawn().unwrap();
    let mut early = [0; 5];
    child.stdout.as_mut().unwrap().read_exact(&mut early).unwrap();
    pause.release();
    let rest = Ran::from(child.wait_with_output().unwrap()).ok().stdout;
    assert_eq!((&early, &*rest), (b"Early", " and late\n"));
}

#[test]
fn json_prints_events_with_their_type_and_call_id() {
    let (yard, _server) = Yard::serving(ask_the_time());
    let ran = yard.run(&["run", "--json", "Time?", "-c", CLOCK]).ok();
    let events = ran.events();
    let calls: Vec<_> =
        events.iter().filter(|event| event["call_id"] == "time").map(|event| &event["type"]).collect();
    assert_eq!(calls, ["call_started", "call_finished"]);
    let last = events.last().unwrap();
    assert_eq!(
        [&events[0]["type"], &last["type"], &last["outcome"]],
        ["turn_started", "turn_finished", "completed"]
    );
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_dash_reads_the_prompt_from_standard_input() {
    let (yard, server) = Yard::serving([Reply::text("Yes.")]);
    yard.run_with_input(&["run", "-"], "\u{feff}Two\nlines").ok();
    assert_eq!(server.request(0).user_text(), "Two\nlines");
}

#[test]
fn an_empty_or_unreadable_prompt_sends_no_request() {
    let (yard, server) = Yard::serving([]);
    yard.run_with_input(&["run", "-"], " \n").refused(2, &["prompt is empty"]);
    yard.run_with_input(&["run", "-"], b"\x89PNG\0").refused(2, &["not text"]);
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_script_needs_no_key_or_model_name() {
    let yard = Yard::new();
    yard.script(json!([{"items": [{"call": "get_context_remaining"}]}, {"items": [{"text": "Fine."}]}]));
    let args = ["run", "--script", "script.json", "Go", "-c", "features.token_budget=true"];
    let ran = yard.run(&args).ok().says(&["You have unknown tokens left"]);
    assert_eq!(ran.stdout, "Fine.\n");
}

#[test]
fn a_bad_script_is_named() {
    let yard = Yard::new();
    yard.run(&["run", "--script", "script.json", "Go"]).refused(2, &["script.json", "cannot read"]);
    yard.write("script.json", "{");
    yard.run(&["run", "--script", "script.json", "Go"]).refused(2, &["script.json", "not JSON"]);
}

#[test]
fn no_control_sequence_of_a_model_or_a_tool_is_printed() {
    let text = "a\x1b[2J\x1b]0;title\x07\u{9b}31m\u{7f}\u{202e}\rb";
    let yard = Yard::new();
    yard.script(json!([
        {"items": [
            {"call": text, "arguments": text},
            {"call": "update_plan", "arguments": {"plan": [{"step": text, "status": "pending"}]}},
            {"call": "create_goal", "arguments": {"objective": text}},
        ]},
        {"items": [{"text": text}]},
    ]));
    let plain = yard.run(&["run", "--script", "script.json", "Go"]).ok();
    assert_eq!(plain.stdout, r"a\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}31m\u{7f}\u{202e}b".to_owned() + "\n");
    let json = yard.run(&["run", "--json", "--script", "script.json", "Go"]).ok();
    assert!(json.events().iter().any(|event| event["type"] == "message" && event["text"] == text));
    let call = yard.run(&["call", "create_goal", &json!({"objective": text}).to_string()]).ok();
    for printed in [plain, json, call].into_iter().flat_map(|ran| [ran.stdout, ran.stderr]) {
        assert!(!printed.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{printed:?}");
    }
}

#[test]
fn a_closed_standard_output_cancels_the_turn() {
    let (yard, _server) = Yard::serving([Reply::text("Anyone there?").and(Reply::hang()).repeated()]);
    yard.run_unread(&["run", "Go"]).refused(1, &["standard output was closed"]);
    yard.run_unread(&["run", "--json", "Go"]).refused(1, &["standard output was closed"]);
}

#[test]
fn an_answer_that_was_cut_off_gets_a_warning() {
    let (yard, _server) = Yard::serving([Reply::text("So").stop(toolyard::StopReason::TokenLimit)]);
    yard.run(&["run", "Go"]).ok().says(&["warning", "max_output_tokens"]);
}

#[test]
fn a_failed_turn_ends_the_events_and_has_status_one() {
    let (yard, _server) = Yard::serving([Reply::status(400, "no such model")]);
    let events = yard.run(&["run", "--json", "Go"]).refused(1, &["no such model"]).events();
    assert_eq!(events.last().unwrap()["outcome"], "failed");
}

#[test]
fn bad_usage_has_status_two() {
    for args in [&["run"][..], &["walk"], &["tools", "--nope"]] {
        assert_eq!(Yard::new().run(args).says(&["Usage"]).status, Some(2));
    }
    Yard::new().run(&["tools", "-C", "missing"]).refused(2, &["missing", "-C"]);
}

#[test]
fn a_compaction_is_told_and_its_summary_is_not_printed() {
    let [ask, answer] = ask_the_time();
    let (yard, server) = Yard::serving([ask.usage(9000, 0), Reply::text("It read the clock."), answer]);
    let ran = yard.run(&["run", "Time?", "-c", CLOCK, "-c", "model_auto_compact_token_limit=9000"]).ok();
    assert_eq!(ran.stdout, "It is late.\n");
    ran.says(&["The conversation was compacted from about 90"]);
    assert!(conversation(&server.request(2))[0].contains("It read the clock."));
}
