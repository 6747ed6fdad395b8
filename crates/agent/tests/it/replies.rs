//! Replies that cannot be the answer, and readers that fall behind.

use toolyard_testkit::*;

use crate::support::*;

async fn warnings(turn: &mut Turn) -> Vec<String> {
    events(turn).await.iter().filter_map(|event| event["message"].as_str().map(str::to_owned)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_retry_takes_back_a_broken_response_that_had_no_call() {
    let (thread, model) = scripted([Reply::text("First.").and(Reply::cut()), Reply::text("Second.")]);
    thread.run("Go.").await.unwrap();
    assert_eq!(outline(&model), ["user: Go."]);
    assert_eq!(thread.history(), History::from_iter(thread.history().iter().take(2).cloned()));
    assert!(json!(thread.history()).to_string().contains("Second."));
}

#[tokio::test(start_paused = true)]
async fn an_empty_reply_is_asked_for_again_twice_in_a_row_at_most() {
    for empty in [Reply::text(""), Reply::text(" \n"), Reply::reasoning("Hm.")] {
        let (thread, model) = scripted([empty.clone(), empty.clone(), call("ping"), empty.clone(), done()]);
        assert_eq!(thread.run("Go.").await.unwrap().text, "Done.");
        assert!(!outline(&model).iter().any(|item| item.starts_with("assistant") || item == "reasoning"));

        let (thread, model) = scripted([empty.repeated()]);
        let mut turn = thread.start("Go.");
        assert!(warnings(&mut turn).await[2].ends_with("so the turn ends here"));
        assert_eq!((turn.finish().await.unwrap().text, model.requests().len()), (String::new(), 3));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_written_as_text_is_not_run_and_is_asked_for_again() {
    for (text, is_call) in [
        (r#"<tool_call>{"name":"ping","arguments":{}}</tool_call>"#, true),
        ("Let me see.\n<tool_call>\n{\"arguments\": {}, \"name\": \"ping\"}\n", true),
        ("<tool_call>\n<function=ping>\n</function>\n</tool_call>", true),
        (r#"<function_calls><invoke name="ping"></invoke></function_calls>"#, true),
        ("```\ncode\n```\n[TOOL_CALLS]ping[ARGS]{}", true),
        (r#"<tool_call>{"name":"unplanned","arguments":{"about":"ping"}}</tool_call>"#, false),
        ("Like this:\n```xml\n<function=ping></function>", false),
        ("Like this:\n```xml\n<function=ping></function>\n```", false),
        ("A server sends `<function=ping></function>`", false),
        ("<function=ping></function> is how it looks.", false),
    ] {
        let (thread, model) = scripted([Reply::text(text), done()]);
        let mut turn = thread.start("Go.");
        let warned = warnings(&mut turn).await.iter().any(|warning| warning.contains("tool parser"));
        let answer = turn.finish().await.unwrap().text;
        assert_eq!((warned, &*answer), (is_call, if is_call { "Done." } else { text }), "{text}");
        assert_eq!(model.last_request().user_text().contains("call of `ping` as text"), is_call);
    }
}

#[tokio::test]
async fn a_call_that_keeps_failing_alike_is_remarked_on_and_then_ends_the_turn() {
    let (thread, model) = scripted([call("nothing").repeated()]);
    assert!(matches!(thread.run("Go.").await, Err(TurnError::RepeatedFailure { times: 10, .. })));
    let told: Vec<_> =
        model.last_request().outputs().iter().map(|output| output.contains("times in a row")).collect();
    assert_eq!(told, [[false; 2].as_slice(), &[true; 7]].concat());

    let count = std::sync::atomic::AtomicU32::new(0);
    let poll = tool_fn("poll", "Poll.", move |_: NoArguments, _| {
        let left = 20 - count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        std::future::ready(Err::<u8, _>(ToolError::respond(format!("{left} to go"))))
    });
    for tool in ["poll", "ping"] {
        let model = ScriptedModel::new((0..12).map(|_| call(tool)).chain([done()]));
        agent(&model).tool(poll.clone()).build().unwrap().thread().run("Go.").await.unwrap();
        assert!(!model.last_request().outputs().concat().contains("in a row"));
    }
}

#[tokio::test]
async fn a_typed_answer_is_checked_and_asked_for_again_a_bounded_number_of_times() {
    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    struct Receipt {
        cents: u32,
    }
    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    enum Mood {
        /// Good.
        Up,
        /// Bad.
        Down,
    }
    let (thread, model) =
        scripted(["Sure!", r#"{"cents":-1}"#, r#"{"cents":7}"#, r#""Up""#].map(Reply::text));
    assert_eq!(thread.run_typed("Go.").await, Ok(Receipt { cents: 7 }));
    assert!(model.last_request().user_text().contains("cents"));
    assert_eq!(thread.run_typed("And?").await, Ok(Mood::Up));
    assert!(matches!(thread.go_on().typed::<Receipt>().await, Err(TurnError::WrongType { .. })));

    let (thread, model) = scripted(["1", "2", "3", r#"{"cents":4}"#].map(Reply::text));
    let error = thread.run_typed::<Receipt>("Go.").await.unwrap_err();
    assert!(matches!(error, TurnError::Model(error) if error.kind() == ModelErrorKind::UnmetSchema));
    assert_eq!(model.requests().len(), 3);
    assert_eq!(thread.go_on().typed().await, Ok(Receipt { cents: 4 }));
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_falls_behind_loses_progress_and_pauses_the_turn() {
    let chatty = tool_fn("chatty", "Report.", |_: NoArguments, call| async move {
        (0..50_000).for_each(|done| call.progress(done.into(), 50_000.0, "x".repeat(100)));
        Ok("done")
    });
    let long: Reply = (0..100).map(|_| Reply::event(ModelEvent::TextDelta("x".repeat(100_000)))).collect();
    let model = ScriptedModel::new([call("chatty"), long.and(call("ping")), done()]);
    let mut turn = agent(&model).tool(chatty).build().unwrap().thread().start("Go.");
    settle().await;
    assert_eq!(model.requests().len(), 2);
    let events = events(&mut turn).await;
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    assert!((1..10_000).contains(&count("progress")), "{}", count("progress"));
    assert_eq!((count("text_delta") >= 100, count("call_finished"), model.requests().len()), (true, 2, 3));
}

#[tokio::test]
async fn an_answer_that_fits_the_schema_and_not_the_type_is_asked_for_again() {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Paid {
        cents: u64,
    }
    let model = ScriptedModel::new([Reply::text(r#"{"cents": 90.0}"#), Reply::text(r#"{"cents": 90}"#)]);
    let paid: Paid = agent(&model).build().unwrap().thread().run_typed("Go.").await.unwrap();
    assert_eq!((paid.cents, model.requests().len()), (90, 2));
}
