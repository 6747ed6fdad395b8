//! A turn that goes well.

use std::sync::{Arc, Mutex};

use toolyard_testkit::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_turn_streams_its_events_and_sums_its_usage() {
    let first = Reply::reasoning("Hm.").and(call("ping")).usage(10, 2);
    let (thread, model) = scripted([first, Reply::text("It answered.").usage(20, 3)]);
    let mut turn = thread.start("Go.");
    let kinds: Vec<_> =
        events(&mut turn).await.iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    assert_eq!(
        kinds.join(" "),
        "turn_started reasoning_delta call_started call_finished token_count text_delta text_delta message \
         token_count turn_finished"
    );
    let answer = turn.finish().await.unwrap();
    assert_eq!((&*answer.text, answer.usage), ("It answered.", TokenUsage::new(30, 5)));
    assert_eq!(outline(&model), ["user: Go.", "reasoning", "call call_1 ping", "output call_1"]);
    assert_eq!(json!(model.request(1).items()[1])["encrypted_content"], "sealed:Hm.");
}

#[tokio::test(start_paused = true)]
async fn calls_start_before_the_response_completes_and_outputs_follow_it() {
    let (pause, barrier) = (Pause::new(), Barrier::new(2));
    let reply =
        call("meet").and(call("meet")).and(Reply::pause(&pause)).and(Reply::text("More.")).and(call("ping"));
    let model = ScriptedModel::new([reply, done()]);
    let thread = agent(&model).tool(barrier.tool("meet").parallel()).build().unwrap().thread();
    let turn = thread.start("Go.");
    soon(barrier.wait_for_arrivals(2)).await;
    settle().await;
    assert_eq!(thread.history().items().filter(|item| item.call_kind().is_some()).count(), 2);
    pause.release();
    soon(turn.finish()).await.unwrap();
    assert_eq!(
        outline(&model)[1..].join(", "),
        "call call_1 meet, call call_2 meet, assistant: More., call call_3 ping, output call_1, output call_2, \
         output call_3"
    );
}

#[tokio::test]
async fn only_a_local_call_keeps_a_turn_going() {
    let hosted = serde_json::from_value(json!({"type": "web_search_call", "status": "completed"})).unwrap();
    for (reply, requests) in
        [(done(), 1), (Reply::item(hosted), 1), (call("unknown"), 2), (call("ping").and(done()), 2)]
    {
        let (thread, model) = scripted([reply, done()]);
        thread.run("Go.").await.unwrap();
        assert_eq!(model.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_turn_takes_steps_up_to_its_limit() {
    for (calls, expected) in [(2, Ok("Done.".to_owned())), (3, Err(true))] {
        let model = ScriptedModel::new(vec![call("ping"); calls].into_iter().chain([done(), done()]));
        let thread = agent(&model).max_steps(3).build().unwrap().thread();
        let at_limit = |error| matches!(error, TurnError::StepLimit { limit: 3, .. });
        assert_eq!(thread.run("Go.").await.map(|answer| answer.text).map_err(at_limit), expected);
        assert_eq!(model.requests().len(), 3);
        thread.run("Go on.").await.unwrap();
    }
    let endless = scripted([call("ping").repeated()]).0.run("Go.").await;
    assert!(matches!(endless, Err(TurnError::StepLimit { limit: 1000, .. })));
}

#[test]
fn a_limit_of_zero_is_refused_by_name() {
    let mut limits = Limits::default();
    limits.max_calls_in_flight = 0;
    let agent = || Agent::builder(ScriptedModel::default());
    assert_eq!(agent().max_steps(0).build().unwrap_err(), BuildError::ZeroLimit("max_steps"));
    assert_eq!(agent().limits(limits).build().unwrap_err(), BuildError::ZeroLimit("max_calls_in_flight"));
}

#[tokio::test]
async fn the_model_alone_decides_whether_a_request_allows_parallel_calls() {
    for (supported, lite, parallel_tool, expected) in
        [(true, false, false, true), (false, false, true, false), (true, true, true, false)]
    {
        let model = ScriptedModel::new([done()]).edit_info(|info| {
            (info.supports_parallel_tool_calls, info.use_responses_lite) = (supported, lite)
        });
        let tool = Barrier::new(1).tool("meet");
        let agent = Agent::builder(model.clone()).tool(if parallel_tool { tool.parallel() } else { tool });
        agent.build().unwrap().thread().run("Go.").await.unwrap();
        assert_eq!(model.request(0).prompt().parallel_tool_calls, expected);
    }
}

#[tokio::test]
async fn a_request_carries_the_instructions_and_its_own_turns_output_schema() {
    let model = ScriptedModel::new([Reply::text("{}"), done()]);
    let thread = agent(&model).instructions("Be brief.").build().unwrap().thread();
    thread.run(TurnInput::from("Go.").with_output_schema(json!({"type": "object"}))).await.unwrap();
    thread.run("Again.").await.unwrap();
    let (first, second) = (model.request(0), model.request(1));
    assert_eq!(first.prompt().output_schema, Some(json!({"type": "object"}).into()));
    assert_eq!(second.prompt().output_schema, None);
    assert_eq!(second.prompt().instructions.as_deref(), Some("Be brief."));
}

#[tokio::test(start_paused = true)]
async fn a_retry_keeps_its_plan_and_the_next_step_sees_changes() {
    struct Gated;
    impl ToolContributor for Gated {
        fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
            tools.add_if(step.enabled(Feature::on("gated")), Barrier::new(1).tool("gated"), "it is off");
        }
    }
    let pause = Pause::new();
    let model =
        ScriptedModel::new([Reply::pause(&pause).and(Reply::cut()), call("gated"), call("gated"), done()]);
    let thread = agent(&model).extension(Gated).build().unwrap().thread();
    let turn = thread.start("Go.");
    pause.reached().await;
    thread.set_feature("gated", false);
    pause.release();
    turn.finish().await.unwrap();
    let offered: Vec<_> = model.requests().iter().map(|request| request.offers("gated")).collect();
    assert_eq!(offered, [true, true, false, false]);
    assert_eq!(model.last_request().outputs(), ["met", "unsupported call: gated"]);
}

#[tokio::test(start_paused = true)]
async fn observers_follow_the_thread_and_a_hosts_call_leaves_the_history_alone() {
    #[derive(Clone, Default)]
    struct Diary(Arc<Mutex<Vec<String>>>);
    impl Diary {
        fn note(&self, line: impl ToString) -> Result<(), ToolError> {
            self.0.lock().unwrap().push(line.to_string());
            Ok(())
        }
    }
    #[async_trait]
    impl Observer for Diary {
        async fn thread_started(&self, _: &ThreadContext) -> Result<(), ToolError> {
            self.note("thread")
        }
        async fn turn_started(&self, _: &StepContext) -> Result<(), ToolError> {
            self.note("turn")
        }
        async fn tokens_used(&self, _: &StepContext, usage: TokenUsage) -> Result<(), ToolError> {
            self.note(usage.total())
        }
        async fn turn_finished(&self, _: &TurnContext, outcome: TurnOutcome) -> Result<(), ToolError> {
            self.note(format!("{outcome:?}"))
        }
    }
    let (diary, model) =
        (Diary::default(), ScriptedModel::new([call("ping").usage(1, 2), done().usage(3, 4)]));
    let thread = agent(&model).observer(diary.clone()).build().unwrap().thread();
    assert!(thread.plan().await.plan().get("ping").is_some());
    thread.run("Go.").await.unwrap();
    let history = thread.history();
    assert_eq!(thread.call("ping", "", CancellationToken::new()).await.unwrap().text(), "pong");
    assert!(matches!(thread.call("broken", "", CancellationToken::new()).await, Err(TurnError::Fatal(_))));
    tokio::select! {
        _ = thread.call("hang", "", CancellationToken::new()) => panic!("the call hangs"),
        () = settle() => {}
    }
    settle().await;
    assert_eq!(thread.history(), history);
    assert_eq!(
        diary.0.lock().unwrap().join(" "),
        "thread turn 3 7 Completed turn Completed turn Failed turn Cancelled"
    );
}
