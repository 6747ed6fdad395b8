//! More input while a turn runs: steering, and turns that wait.

use toolyard_testkit::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn steering_joins_the_next_step_and_keeps_the_turn_going() {
    for (reply, between) in
        [(done(), vec!["assistant: Done."]), (call("ping"), vec!["call call_1 ping", "output call_1"])]
    {
        let pause = Pause::new();
        let (thread, model) = scripted([reply.and(Reply::pause(&pause)), Reply::text("Both done.")]);
        assert_eq!(thread.steer("Early."), Err("Early.".into()));
        let turn = thread.start("Go.");
        pause.reached().await;
        thread.steer("Also.").unwrap();
        pause.release();
        assert_eq!(turn.finish().await.unwrap().text, "Both done.");
        assert_eq!(outline(&model), [vec!["user: Go."], between, vec!["user: Also."]].concat());
        assert_eq!(thread.steer("Late."), Err("Late.".into()));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn turns_of_one_thread_run_in_the_order_of_their_start() {
    let (thread, _) = scripted([Reply::from_fn(|request| Reply::text(request.user_text())).repeated()]);
    let starter = thread.clone();
    // From a worker, whose newest task runs first, and whose scheduling budget runs out.
    let turns =
        tokio::spawn(async move { (0..200).map(|n| starter.start(n.to_string())).collect::<Vec<_>>() });
    for (n, turn) in turns.await.unwrap().into_iter().enumerate() {
        assert_eq!(turn.finish().await.unwrap().text, n.to_string());
    }
    let expected =
        (0..200).flat_map(|n| [ResponseItem::user(n.to_string()), ResponseItem::assistant(n.to_string())]);
    assert!(thread.history().items().cloned().eq(expected));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_turn_can_be_cancelled_without_a_trace() {
    let pause = Pause::new();
    let (thread, model) = scripted([call("ping").and(Reply::pause(&pause)), done(), done()]);
    let [first, second, third] = ["One.", "Two.", "Three."].map(|input| thread.start(input));
    pause.reached().await;
    second.cancel();
    assert_eq!(soon(second.finish()).await, Err(TurnError::Cancelled));
    pause.release();
    soon(third.finish()).await.unwrap();
    first.finish().await.unwrap();
    assert_eq!(
        outline(&model),
        ["user: One.", "call call_1 ping", "output call_1", "assistant: Done.", "user: Three."]
    );
}

#[tokio::test(start_paused = true)]
async fn input_for_a_waiting_turn_that_is_cancelled_keeps_its_place() {
    struct Lingering(Pause);
    #[async_trait]
    impl Observer for Lingering {
        async fn turn_finished(&self, _: &TurnContext, _: TurnOutcome) -> Result<(), ToolError> {
            self.0.wait().await;
            Ok(())
        }
    }
    let (pause, model) = (Pause::new(), ScriptedModel::new([done(), done()]));
    let thread = agent(&model).observer(Lingering(pause.clone())).build().unwrap().thread();
    let [_first, second] = ["One.", "Two."].map(|input| thread.start(input));
    pause.reached().await;
    thread.steer("Also.").unwrap();
    drop(second);
    settle().await;
    pause.release();
    soon(thread.run("Three.")).await.unwrap();
    assert_eq!(outline(&model), ["user: One.", "assistant: Done.", "user: Also.", "user: Three."]);
}
