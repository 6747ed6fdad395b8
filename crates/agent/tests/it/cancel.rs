//! A turn that is cancelled or dropped.

use toolyard_testkit::*;

use crate::support::*;

const ABORTED: &str = "user: <turn_aborted>";

#[tokio::test(start_paused = true)]
async fn a_cancel_or_a_drop_leaves_one_output_for_each_call() {
    for (streaming, dropped) in [(false, false), (false, true), (true, false), (true, true)] {
        let calls = call("ping").and(call("hang")).and(Reply::raw_call("ping", ""));
        let (thread, model) = scripted([if streaming { calls.and(Reply::hang()) } else { calls }, done()]);
        if dropped {
            tokio::select! {
                _ = thread.run("Go.") => panic!("a call hangs"),
                () = settle() => {}
            }
        } else {
            let mut turn = thread.start("Go.");
            settle().await;
            turn.cancel();
            let events = events(&mut turn).await;
            let outcomes: Vec<_> = events.iter().filter_map(|event| event["outcome"].as_str()).collect();
            assert_eq!(outcomes, ["completed", "aborted", "aborted", "cancelled"]);
            assert_eq!(turn.finish().await, Err(TurnError::Cancelled));
        }
        soon(thread.run("Again.")).await.unwrap();
        let aborted = "aborted by user after 0.0s";
        assert_eq!(model.request(1).outputs(), ["pong", aborted, aborted]);
        assert_eq!(outline(&model)[7..], [ABORTED, "user: Again."]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_turn_wherever_it_waits() {
    struct Slow;
    #[async_trait]
    impl ToolContributor for Slow {
        fn contribute(&self, _: &StepContext, _: &mut Contribution) {}

        async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
            if step.enabled(Feature::off("slow")) { std::future::pending().await } else { Ok(()) }
        }
    }
    for (planning, reply) in [(true, done()), (false, Reply::hang()), (false, Reply::cut())] {
        let model = ScriptedModel::new([reply]);
        let turn =
            agent(&model).extension(Slow).feature("slow", planning).build().unwrap().thread().start("Go.");
        settle().await;
        turn.cancellation().cancel();
        let start = tokio::time::Instant::now();
        assert_eq!(soon(turn.finish()).await, Err(TurnError::Cancelled));
        assert_eq!((model.requests().len(), start.elapsed().as_millis()), (usize::from(!planning), 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_dropped_at_once_still_records_its_input() {
    let (thread, model) = scripted([done()]);
    drop(thread.start("Go."));
    soon(thread.run("Again.")).await.unwrap();
    assert_eq!(outline(&model), ["user: Go.", ABORTED, "user: Again."]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_that_is_left_running_ends_before_its_turn_does() {
    let detach = tool_fn("detach", "Start a call.", |_: NoArguments, call| async move {
        tokio::spawn(call.call_tool(NestedCall::new("hang", json!({}))));
        Ok("started")
    });
    let model = ScriptedModel::new([call("detach"), done()]);
    let events = events(&mut agent(&model).tool(detach).build().unwrap().thread().start("Go.")).await;
    let outcomes: Vec<_> = events.iter().filter_map(|event| event["outcome"].as_str()).collect();
    assert_eq!(outcomes, ["completed", "aborted", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_a_hosts_call_that_waits_for_a_contributor_and_frees_the_thread() {
    struct Stuck(Pause);
    #[async_trait]
    impl ToolContributor for Stuck {
        fn contribute(&self, _: &StepContext, _: &mut Contribution) {}

        async fn prepare(&self, _: &StepContext) -> Result<(), ToolError> {
            self.0.wait().await;
            Ok(())
        }
    }
    let (model, pause, cancel) = (ScriptedModel::new([done()]), Pause::new(), CancellationToken::new());
    let thread = agent(&model).extension(Stuck(pause.clone())).build().unwrap().thread();
    let (report, ()) = tokio::join!(soon(thread.call("ping", "{}", cancel.clone())), async {
        pause.reached().await;
        cancel.cancel();
    });
    assert_eq!(report, Err(TurnError::Cancelled));
    pause.release();
    soon(thread.run("Go.")).await.unwrap();
}
