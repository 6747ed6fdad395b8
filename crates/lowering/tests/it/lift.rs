use crate::*;

#[test]
fn a_lifted_call_is_lowered_back_to_what_the_model_sent() {
    let mut prompt = offering([function("clock.curr_time"), patch(), search()]);
    for (name, arguments, lifted) in [
        (
            "clock__curr_time",
            "{}",
            json!({"type": "function_call", "namespace": "clock", "name": "curr_time", "arguments": "{}"}),
        ),
        (
            "apply_patch",
            r#"{"input":"a\n"}"#,
            json!({"type": "custom_tool_call", "name": "apply_patch", "input": "a\n"}),
        ),
        (
            "tool_search",
            r#"{"query":"q"}"#,
            json!({"type": "tool_search_call", "execution": "client", "arguments": {"query": "q"}}),
        ),
    ] {
        let sent = json!({"type": "function_call", "call_id": "c1", "name": name, "arguments": arguments, "status": "incomplete"});
        let got = lower(&prompt).lifter().lift_item(item(sent.clone()));
        let mut expected = lifted;
        (expected["call_id"], expected["status"]) = (json!("c1"), json!("incomplete"));
        assert_eq!(json!(got), expected);
        prompt.input = History::from_iter([got]);
        assert_eq!(input(&lower(&prompt))[0], json!(sent));
    }
}

#[test]
fn a_call_that_does_not_fit_its_form_stays_a_function_call() {
    let prompt = offering([patch(), search()]);
    for (name, arguments) in [
        ("apply_patch", r#"{"patch":"x"}"#),
        ("apply_patch", r#"{"input":1}"#),
        ("apply_patch", r#"{"input":"cut"#),
        ("tool_search", "weather"),
        ("no__such", "{}"),
    ] {
        assert_eq!(lower(&prompt).lifter().lift_item(call(name, arguments)), call(name, arguments));
    }
}

#[test]
fn argument_deltas_become_raw_text_however_they_are_cut() {
    let prompt = offering([patch(), function("clock.sleep")]);
    let arguments = r#"{"a":"input","b":{"input":"no"},"c\"":["input"], "input" : "+é\n\"q\" \\n \u00e9\ud83d\ude00!\ude00\ud83d?\ud83d","d":"x"}"#;
    let delta =
        |id: &str, tool: &str, text: String| ModelEvent::ArgumentDelta(ArgumentDelta::new(id, tool, text));
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut lifter = lower(&prompt).lifter();
        let mut calls = ["c1", "c2"].map(|id| (id, arguments.chars(), String::new()));
        for _ in 0..arguments.len() {
            for (id, rest, text) in &mut calls {
                let piece = rest.take(random.usize(1..8)).collect();
                if let Some(ModelEvent::ArgumentDelta(lifted)) = lifter.lift(delta(id, "apply_patch", piece))
                {
                    *text += &lifted.delta;
                }
            }
        }
        assert_eq!(
            calls.map(|(.., text)| text),
            ["+é\n\"q\" \\n é😀!\u{fffd}\u{fffd}?\u{fffd}"; 2],
            "seed {seed}"
        );
    }
    let lifted = lower(&prompt).lifter().lift(delta("c", "clock__sleep", "{".into()));
    assert_eq!(lifted, Some(delta("c", "clock.sleep", "{".into())));
}
