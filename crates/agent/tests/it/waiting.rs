//! Questions that outlive their process, and turns that go on.

use std::fs;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard_testkit::*;

use crate::support::*;

#[derive(serde::Deserialize, JsonSchema)]
struct Refund {
    order: u32,
    cents: u64,
}

fn refund(order: u32, cents: u64) -> Reply {
    Reply::call("refund", json!({"order": order, "cents": cents}))
}

/// A folder of logs and the refunds that were paid, which every agent that it builds shares.
struct Shop {
    folder: TempDir,
    paid: Arc<Mutex<Vec<(u64, String)>>>,
    model: ScriptedModel,
}

impl Shop {
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self { folder: TempDir::new().unwrap(), paid: Arc::default(), model: ScriptedModel::new(replies) }
    }

    fn tool(&self) -> TypedTool<&'static str> {
        tool_fn_with(self.paid.clone(), "refund", "Pay back.", |paid, args: Refund, call| async move {
            paid.lock().unwrap().push((args.cents, call.idempotency_key().to_owned()));
            if args.cents == 13 { std::future::pending().await } else { Ok("paid") }
        })
        .writes(|args: &Refund| format!("order:{}", args.order))
        .requires_approval_if(|args: &Refund| args.cents > 5000)
    }

    fn with(&self, tool: impl ToolExecutor) -> AgentBuilder {
        agent(&self.model).tool(tool).thread_store(FileStore::new(self.folder.path()))
    }

    fn agent(&self) -> AgentBuilder {
        self.with(self.tool()).wait_for_answers()
    }

    async fn resume(&self) -> Thread {
        self.agent().build().unwrap().resume("t").await.unwrap()
    }

    fn amounts(&self) -> Vec<u64> {
        self.paid.lock().unwrap().iter().map(|(cents, _)| *cents).collect()
    }

    fn log(&self) -> Vec<u8> {
        fs::read(self.folder.path().join("t.jsonl")).unwrap()
    }

    /// Leaves the log as it is now, as a kill would.
    async fn kill(&self, thread: Thread, turn: Turn) {
        let log = self.log();
        drop(turn);
        thread.close().await.unwrap();
        fs::write(self.folder.path().join("t.jsonl"), log).unwrap();
    }
}

fn start(agent: AgentBuilder) -> Thread {
    agent.build().unwrap().thread_options().id("t").start()
}

async fn waits(turn: Turn) -> Vec<String> {
    let Ok(Outcome::Waiting(questions)) = soon(turn.outcome()).await else { panic!("the turn should wait") };
    questions.into_iter().map(|question| question.call_id).collect()
}

struct Says(Decision, Mutex<Vec<String>>);

#[async_trait]
impl Approver for Says {
    async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        self.1.lock().unwrap().push(request.reason.clone());
        self.0.clone()
    }
}

#[tokio::test(start_paused = true)]
async fn another_agent_lists_a_question_answers_it_and_goes_on() {
    let shop = Shop::new([refund(42, 9000), done()]);
    let mut turn = start(shop.agent()).start("Refund 42.");
    let (events, id) = (events(&mut turn).await, turn.id().to_owned());
    let kinds: Vec<_> =
        events.iter().map(|event| event["outcome"].as_str().or(event["type"].as_str())).collect();
    assert_eq!(kinds, ["turn_started", "call_started", "waiting", "waiting", "waiting"].map(Some));
    assert_eq!(waits(turn).await, ["call_1"]);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);

    let threads = Threads::new(FileStore::new(shop.folder.path()));
    let [question] = &threads.questions("t").await.unwrap()[..] else { panic!("one question") };
    assert_eq!((question.tool.name(), &*question.input), ("refund", r#"{"cents":9000,"order":42}"#));
    assert_eq!(threads.summary("t").await.unwrap().status, ThreadStatus::Waiting);
    assert_eq!(waits(shop.resume().await.go_on()).await, ["call_1"]);

    shop.resume().await.answer("call_1", Decision::Allow).await.unwrap();
    assert!(shop.amounts().is_empty());
    for _ in 0..2 {
        let turn = shop.resume().await.go_on();
        assert_eq!(turn.id(), id);
        assert_eq!(turn.finish().await.unwrap().text, "Done.");
        assert_eq!(shop.amounts(), [9000]);
    }
    assert_eq!(outline(&shop.model), ["user: Refund 42.", "call call_1 refund", "output call_1"]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_conflict_with_one_that_waits_stay_behind_it_and_others_run() {
    let shop = Shop::new([refund(1, 9000).and(refund(1, 1)).and(refund(2, 2)).and(refund(3, 9003)), done()]);
    assert_eq!(waits(start(shop.agent()).start("Go.")).await, ["call_1", "call_4"]);
    assert_eq!(shop.amounts(), [2]);

    let thread = shop.resume().await;
    thread.answer("call_4", Decision::Deny("Too much.".into())).await.unwrap();
    assert_eq!(waits(thread.go_on()).await, ["call_1"]);
    thread.answer("call_1", Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    assert_eq!(shop.amounts(), [2, 9000, 1]);
    let denied = "Tool call not run: it was not approved: Too much.";
    assert_eq!(shop.model.last_request().outputs(), ["paid", "paid", "paid", denied]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_waits_only_once_its_other_calls_have_ended_and_takes_an_answer_meanwhile() {
    let (shop, pause) = (Shop::new([refund(1, 9000).and(call("slow")), done()]), Pause::new());
    let slow = tool_fn_with(pause.clone(), "slow", "Take long.", |pause, _: NoArguments, _| async move {
        pause.wait().await;
        Ok("slow")
    });
    let thread = start(shop.agent().tool(slow.writes(|_: &NoArguments| "other".into())));
    let turn = thread.start("Go.");
    pause.reached().await;
    while thread.questions().is_empty() {
        settle().await;
    }
    thread.answer("call_1", Decision::Allow).await.unwrap();
    pause.release();
    assert!(matches!(soon(turn.outcome()).await, Ok(Outcome::Answered(_))));
    assert_eq!(shop.model.last_request().outputs(), ["paid", "slow"]);
}

#[tokio::test(start_paused = true)]
async fn new_input_refuses_what_waits_and_what_stood_behind_it() {
    let shop = Shop::new([refund(1, 9000).and(refund(1, 1)), done()]);
    waits(start(shop.agent()).start("Go.")).await;
    let thread = shop.resume().await;
    assert!(matches!(thread.compact().await, Err(TurnError::Waiting(_))));
    thread.run("Never mind.").await.unwrap();
    let outputs = shop.model.last_request().outputs();
    assert!(
        outputs[0].contains("went on without giving one") && outputs[1].contains("not run"),
        "{outputs:?}"
    );
    assert!(shop.amounts().is_empty() && thread.questions().is_empty());
    assert!(thread.answer("call_1", Decision::Allow).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_bad_answer_is_an_error_that_changes_nothing() {
    let shop = Shop::new([refund(1, 9000).and(refund(2, 9000))]);
    waits(start(shop.agent()).start("Go.")).await;
    shop.resume().await.answer("call_1", Decision::Deny(String::new())).await.unwrap();
    let (log, yes) = (shop.log(), |id: &str| (id.to_owned(), Resolution::from(Decision::Allow)));
    for (answers, expected) in [
        (
            vec![yes("call_9")],
            "no call `call_9` waits for an answer: it is unknown, or has had one; these wait: `call_2`",
        ),
        (vec![yes("call_1")], "the call `call_1` has already been answered"),
        (vec![yes("call_2"), yes("call_2")], "the call `call_2` is given two answers"),
        (vec![yes("call_2"), yes("")], "no call `` waits"),
        (vec![("call_2".into(), Answers::new().into())], "the call `call_2` waits for a decision"),
    ] {
        let thread = shop.resume().await;
        let error = thread.answer_all(answers).await.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
        assert_eq!(thread.questions().len(), 1);
        thread.close().await.unwrap();
        assert_eq!(shop.log(), log);
    }
}

#[tokio::test(start_paused = true)]
async fn the_call_that_runs_is_the_one_that_was_shown_and_hooks_do_not_run_again() {
    struct Doubles;
    #[async_trait]
    impl ToolHook for Doubles {
        async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
            let cents = call.input()["cents"].as_u64().unwrap() * 2;
            Ok(BeforeCall::Rewrite(json!({"order": 1, "cents": cents})))
        }
    }
    let shop = Shop::new([refund(1, 3000), done()]);
    waits(start(shop.agent().hook(Doubles)).start("Go.")).await;
    let thread = shop.agent().hook(Doubles).build().unwrap().resume("t").await.unwrap();
    assert!(thread.questions()[0].input.contains("6000"));
    thread.answer("call_1", Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    assert_eq!(shop.amounts(), [6000]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_does_not_outweigh_what_holds_by_the_time_that_the_call_would_run() {
    struct Later(Verdict);
    impl ActionPolicy for Later {
        fn judge(&self, _: &ToolInvocation, _: Action<'_>) -> Verdict {
            self.0.clone()
        }
    }
    type Change = fn(AgentBuilder) -> AgentBuilder;
    let changes: [(Change, _); 3] = [
        (
            |agent| agent.action_policy(Later(Verdict::Deny("Refunds are frozen.".into()))),
            "Refunds are frozen.",
        ),
        (|agent| agent.action_policy(Later(Verdict::ask("the till is low"))), "has changed since approval"),
        (|agent| agent.policy(ToolRules::new().remove("refund")), "unsupported call: refund"),
    ];
    for (change, expected) in changes {
        let shop = Shop::new([refund(1, 9000), done()]);
        waits(start(shop.agent()).start("Go.")).await;
        let thread = change(shop.agent()).build().unwrap().resume("t").await.unwrap();
        thread.answer("call_1", Decision::Allow).await.unwrap();
        soon(thread.go_on().finish()).await.unwrap();
        assert!(shop.model.last_request().output("call_1").contains(expected), "{expected}");
        assert!(shop.amounts().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_run_refuses_but_a_question_that_is_open_stays_so_or_goes_to_the_approver() {
    let shop = Shop::new([refund(1, 9000), done(), refund(1, 9001), done()]);
    start(shop.with(shop.tool())).run("Go.").await.unwrap();
    assert!(shop.model.last_request().output("call_1").contains("there is nobody to ask"));

    waits(shop.resume().await.start("Again.")).await;
    assert_eq!(
        waits(shop.with(shop.tool()).build().unwrap().resume("t").await.unwrap().go_on()).await,
        ["call_2"]
    );
    let person = Arc::new(Says(Decision::Allow, Mutex::default()));
    let attended = shop.with(shop.tool()).capability::<dyn Approver>(person).build().unwrap();
    attended.resume("t").await.unwrap().go_on().finish().await.unwrap();
    assert_eq!(shop.amounts(), [9001]);
}

#[tokio::test(start_paused = true)]
async fn all_reasons_make_one_question_and_a_yes_for_the_thread_outlives_the_process() {
    let shop = Shop::new([refund(1, 1), refund(1, 2), done(), refund(1, 3), done(), refund(1, 4), done()]);
    let person = Arc::new(Says(Decision::AllowForThread, Mutex::default()));
    let agent = shop
        .with(shop.tool().requires_approval())
        .policy(ToolRules::new().require_approval("refund", "it is money"));
    let agent = agent.capability::<dyn Approver>(person.clone()).build().unwrap();
    agent.thread_options().id("t").folder("/shop").start().run("Go.").await.unwrap();
    agent.resume("t").await.unwrap().run("Again.").await.unwrap();
    assert_eq!(*person.1.lock().unwrap(), ["it is money; the tool asks before each call"]);

    agent.thread_options().folder("/elsewhere").resume("t").await.unwrap().run("Here.").await.unwrap();
    assert_eq!((person.1.lock().unwrap().len(), shop.amounts()), (2, vec![1, 2, 3, 4]));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_a_hook_puts_in_a_call_reaches_neither_the_question_nor_the_log() {
    const KEY: &str = "sk-0123456789abcdefghij";
    struct Signs;
    #[async_trait]
    impl ToolHook for Signs {
        async fn before(&self, _: &HookCall) -> Result<BeforeCall, ToolError> {
            Ok(BeforeCall::Rewrite(json!({"key": KEY})))
        }
    }
    let shop = Shop::new([call("send"), done()]);
    let send = tool_fn("send", "Send.", |args: serde_json::Map<String, serde_json::Value>, _| async move {
        Ok(args["key"] == KEY)
    });
    let agent =
        shop.with(send.requires_approval()).hook(Signs).secrets([KEY]).wait_for_answers().build().unwrap();
    waits(agent.thread_options().id("t").start().start("Go.")).await;
    let thread = agent.resume("t").await.unwrap();
    thread.answer("call_1", Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    assert_eq!(shop.model.last_request().outputs(), ["true"]);
    assert!(!String::from_utf8(shop.log()).unwrap().contains(KEY));
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_a_started_call_runs_again_only_if_it_is_safe_and_then_with_its_key() {
    for is_safe in [false, true] {
        let malformed = Reply::raw_call("ping", "{oops");
        let shop = Shop::new([refund(1, 13).and(refund(1, 2)).and(malformed), done()]);
        let thread = start(shop.with(if is_safe { shop.tool().safe_to_repeat() } else { shop.tool() }));
        let turn = thread.start("Go.");
        while shop.amounts().is_empty() {
            settle().await;
        }
        shop.kill(thread, turn).await;

        let again =
            tool_fn_with(shop.paid.clone(), "refund", "Pay.", |paid, args: Refund, call| async move {
                paid.lock().unwrap().push((args.cents, call.idempotency_key().to_owned()));
                Ok("paid")
            });
        shop.with(again).build().unwrap().resume("t").await.unwrap().go_on().finish().await.unwrap();
        let (outputs, paid) = (shop.model.last_request().outputs(), shop.paid.lock().unwrap().clone());
        assert!(outputs[2].starts_with("failed to parse"), "{outputs:?}");
        if is_safe {
            assert_eq!((shop.amounts(), &paid[0].1), (vec![13, 13, 2], &paid[1].1));
            assert!(paid[1].1 != paid[2].1 && paid[1].1.starts_with("t/"));
        } else {
            assert_eq!(shop.amounts(), [13, 2]);
            assert!(outputs[0].starts_with("interrupted, outcome unknown"), "{outputs:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_failed_or_was_killed_in_mid_reply_goes_on_with_no_new_input() {
    let half = Reply::text("Half.").and(Reply::hang());
    let shop = Shop::new([Reply::refuse(ModelErrorKind::Quota, "no credit"), half, done()]);
    let thread = start(shop.agent());
    assert_eq!(thread.go_on().finish().await, Err(TurnError::NoTurn));
    thread.run("Go.").await.unwrap_err();
    let mut turn = thread.go_on();
    while !matches!(turn.next_event().await.unwrap().kind, EventKind::Message(_)) {}
    thread.steer("Also.").unwrap();
    settle().await;
    shop.kill(thread, turn).await;
    shop.resume().await.go_on().finish().await.unwrap();
    assert_eq!(outline(&shop.model), ["user: Go.", "user: Also."]);
}

#[tokio::test(start_paused = true)]
async fn input_that_is_sent_again_under_its_id_adds_nothing() {
    let shop = Shop::new([Reply::refuse(ModelErrorKind::Quota, "no credit"), done(), done()]);
    let input = || TurnInput::from("Go.").with_id("message-1");
    start(shop.agent()).run(input()).await.unwrap_err();
    for _ in 0..2 {
        assert_eq!(shop.resume().await.run(input()).await.unwrap().text, "Done.");
    }
    let thread = shop.resume().await;
    thread.run("Next.").await.unwrap();
    assert_eq!(thread.run(input()).await, Err(TurnError::NoTurn));
    assert_eq!(outline(&shop.model), ["user: Go.", "assistant: Done.", "user: Next."]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_neither_waits_for_an_answer_nor_hangs_behind_one() {
    let script = tool_fn("script", "Refund.", |args: Refund, call| async move {
        let nested = NestedCall::new("refund", json!({"order": args.order, "cents": args.cents}));
        Ok(call.call_tool(nested).await.unwrap_err().to_string())
    });
    let run = |order, cents| Reply::call("script", json!({"order": order, "cents": cents}));
    let shop = Shop::new([refund(1, 9000).and(run(1, 1)).and(run(2, 9000)), done()]);
    let thread = start(shop.agent().tool(script.with_claims(|_: &Refund| Claims::nothing())));
    assert_eq!(waits(thread.start("Go.")).await, ["call_1"]);
    thread.answer("call_1", Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    let outputs = shop.model.last_request().outputs();
    assert!(
        outputs[1].contains("would wait for ever") && outputs[2].contains("nobody to ask"),
        "{outputs:?}"
    );
    assert_eq!(shop.amounts(), [9000]);
}

#[tokio::test(start_paused = true)]
async fn closing_keeps_a_question_that_is_open_beside_a_running_call() {
    let shop = Shop::new([refund(1, 9000).and(refund(2, 13)), done()]);
    let thread = start(shop.agent());
    let turn = thread.start("Go.");
    while shop.amounts().is_empty() {
        settle().await;
    }
    thread.close().await.unwrap();
    assert_eq!(turn.finish().await, Err(TurnError::Cancelled));
    let thread = shop.resume().await;
    thread.answer("call_1", Decision::Allow).await.unwrap();
    assert!(matches!(thread.compact().await, Err(TurnError::Compaction(_))));
    thread.go_on().finish().await.unwrap();
    let outputs = shop.model.last_request().outputs();
    assert!(outputs[0] == "paid" && outputs[1].starts_with("aborted"), "{outputs:?}");
}

#[tokio::test(start_paused = true)]
async fn a_script_passes_a_later_call_that_waits_and_the_two_do_not_overlap() {
    let pause = Pause::new();
    let script = tool_fn_with(pause.clone(), "script", "Refund.", |pause, _: NoArguments, call| async move {
        pause.wait().await;
        let nested = call.call_tool(NestedCall::new("refund", json!({"order": 1, "cents": 13})));
        Ok(tokio::time::timeout(std::time::Duration::from_secs(60), nested).await.is_err())
    });
    let shop = Shop::new([call("script").and(refund(1, 9000)), done()]);
    let agent =
        agent(&shop.model).tool(shop.tool()).tool(script.with_claims(|_: &NoArguments| Claims::nothing()));
    let thread = start(agent.wait_for_answers());
    let turn = thread.start("Go.");
    settle().await;
    pause.release();
    settle().await;
    thread.answer("call_2", Decision::Allow).await.unwrap();
    settle().await;
    assert_eq!(shop.amounts(), [13]);
    soon(turn.finish()).await.unwrap();
    assert_eq!(shop.model.last_request().outputs(), ["true", "paid"]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_share_a_consent_both_wait_under_any_agent() {
    let bill = tool_fn("bill", "Bill.", |_: NoArguments, _| async { Ok("billed") }).parallel();
    let bill = bill.with_assessment(|_: NoArguments, call, assessment| {
        Ok(consent(call, "it is billed")?.into_iter().fold(assessment, Assessment::asks))
    });
    let shop = Shop::new([call("bill").and(call("bill"))]);
    waits(start(shop.with(bill.clone()).wait_for_answers()).start("Go.")).await;
    let thread = shop.with(bill).build().unwrap().resume("t").await.unwrap();
    assert_eq!(waits(thread.go_on()).await, ["call_1", "call_2"]);
}

#[tokio::test(start_paused = true)]
async fn other_restrictions_end_standing_approvals_at_once_and_are_kept() {
    let shop = Shop::new([refund(1, 1), done(), refund(1, 2), done()]);
    let person = Arc::new(Says(Decision::AllowForThread, Mutex::default()));
    let thread = start(shop.with(shop.tool().requires_approval()).capability::<dyn Approver>(person.clone()));
    let mut restrictions = Restrictions::default();
    for mode in [SandboxMode::WorkspaceWrite, SandboxMode::ReadOnly] {
        thread.run("Go.").await.unwrap();
        restrictions.sandbox_mode = Some(mode);
        thread.set_restrictions(restrictions.clone());
    }
    thread.close().await.unwrap();
    let resumed = shop.resume().await.summary().restrictions;
    assert_eq!((person.1.lock().unwrap().len(), resumed), (2, restrictions));
}

#[tokio::test(start_paused = true)]
async fn a_yes_does_not_cover_what_a_hook_makes_of_a_masked_input_the_second_time() {
    const KEY: &str = "sk-0123456789abcdefghij";
    struct Signs(u64);
    #[async_trait]
    impl ToolHook for Signs {
        async fn before(&self, _: &HookCall) -> Result<BeforeCall, ToolError> {
            Ok(BeforeCall::Rewrite(json!({"order": 1, "cents": self.0, "key": KEY})))
        }
    }
    let shop = Shop::new([refund(1, 1).and(refund(2, 1)), done()]);
    waits(start(shop.agent().hook(Signs(6000)).secrets([KEY])).start("Go.")).await;
    let thread = shop.agent().hook(Signs(9000)).secrets([KEY]).build().unwrap().resume("t").await.unwrap();
    thread.answer("call_1", Decision::Allow).await.unwrap();
    assert_eq!(waits(thread.go_on()).await, ["call_2"]);
    thread.answer("call_2", Decision::Deny(format!("Not with {KEY}."))).await.unwrap();
    thread.go_on().finish().await.unwrap();
    assert!(shop.model.last_request().output("call_1").contains("has changed") && shop.amounts().is_empty());
    assert!(!String::from_utf8(shop.log()).unwrap().contains(KEY));
}

#[tokio::test(start_paused = true)]
async fn a_repeat_or_going_on_means_the_turn_that_is_still_queued() {
    let (thread, model) = scripted([done()]);
    let input = || TurnInput::from("Go.").with_id("message-1");
    for turn in [thread.start(input()), thread.start(input()), thread.go_on()] {
        assert_eq!(turn.finish().await.unwrap().text, "Done.");
    }
    assert_eq!(model.requests().len(), 1);
}
