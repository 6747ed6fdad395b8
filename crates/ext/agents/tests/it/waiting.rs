//! A child's question or work, across a restart.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;
use toolyard_agents::{Agents, MULTI_AGENT_V2};
use toolyard_testkit::*;

use crate::support::parse;

/// A thread that is told `delegate TASK` hands the task on and waits. One that is told `pay` pays.
fn obey(request: &Request, v2: bool) -> Reply {
    let texts = request.items().into_iter().filter_map(|item| match item {
        ResponseItem::Message(message) if message.role == MessageRole::User => Some(message.text()),
        _ => None,
    });
    let first = texts.into_iter().next().unwrap();
    let task = first
        .split_once("Payload:\n")
        .map_or(first.clone(), |(_, task)| parse(task).as_str().unwrap().into());
    match (task.strip_prefix("delegate "), &request.outputs()[..]) {
        (None, []) => Reply::call("pay", json!({})),
        (None, [output, ..]) => Reply::text(format!("child: {output}")),
        (Some(task), []) if v2 => Reply::call(
            "collaboration.spawn_agent",
            json!({"task_name": "a", "message": task, "fork_turns": "none"}),
        ),
        (Some(task), []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": task})),
        (Some(_), [_]) if v2 => Reply::call("collaboration.wait_agent", json!({})),
        (Some(_), [spawned]) => {
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [parse(spawned)["agent_id"]]}))
        }
        (Some(_), _) => Reply::text(request.user_text()),
    }
}

struct Office {
    folder: TempDir,
    paid: Arc<AtomicU32>,
    v2: bool,
}

impl Office {
    fn new(v2: bool) -> Self {
        Self { folder: TempDir::new().unwrap(), paid: Arc::default(), v2 }
    }

    fn agent(&self) -> Agent {
        self.builder().build().unwrap()
    }

    fn builder(&self) -> AgentBuilder {
        let v2 = self.v2;
        crate::recorder::record();
        let pay = tool_fn_with(self.paid.clone(), "pay", "Pay.", |paid, _: NoArguments, _| async move {
            paid.fetch_add(1, Ordering::SeqCst);
            Ok("paid")
        });
        let agent =
            Agent::builder(ScriptedModel::new([Reply::from_fn(move |request| obey(request, v2)).repeated()]));
        let agent = agent
            .extension(Agents::new().max_depth(2))
            .feature(MULTI_AGENT_V2, v2)
            .tool(pay.requires_approval());
        agent.thread_store(FileStore::new(self.folder.path())).wait_for_answers()
    }

    async fn suspend(&self, input: &str) -> OpenQuestion {
        let outcome = self.agent().thread_options().id("t").start().start(input).outcome().await;
        let Ok(Outcome::Waiting(mut questions)) = outcome else { panic!("{outcome:?}") };
        assert_eq!(questions.len(), 1);
        questions.remove(0)
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_parent_waits_with_its_child_and_both_go_on_after_a_restart() {
    for (v2, input) in [
        (false, "delegate pay"),
        (true, "delegate pay"),
        (false, "delegate delegate pay"),
        (true, "delegate delegate pay"),
    ] {
        for (decision, paid, said) in
            [(Decision::Allow, 1, "child: paid"), (Decision::Deny("No.".into()), 0, "not approved: No.")]
        {
            let office = Office::new(v2);
            let question = office.suspend(input).await;
            let (asker, _) = question.call_id.split_once('/').unwrap();
            assert_eq!(
                office.agent().threads().unwrap().questions(asker).await.unwrap()[0].tool,
                question.tool
            );

            let unanswered = office.agent().resume("t").await.unwrap().go_on().outcome().await;
            assert_eq!(unanswered, Ok(Outcome::Waiting(vec![question.clone()])));
            office.agent().resume("t").await.unwrap().answer(&question.call_id, decision).await.unwrap();
            let answer = office.agent().resume("t").await.unwrap().go_on().finish().await.unwrap();
            assert!(answer.text.contains(said), "{v2} {input}: {answer}");
            assert_eq!(office.paid.load(Ordering::SeqCst), paid);
        }
    }
}

#[tokio::test]
async fn a_child_goes_on_in_the_same_process_too() {
    let office = Office::new(false);
    let thread = office.agent().thread();
    thread.run("delegate pay").await.unwrap_err();
    thread.answer(&thread.questions()[0].call_id, Decision::Allow).await.unwrap();
    assert!(thread.go_on().finish().await.unwrap().text.contains("child: paid"));
}

#[tokio::test]
async fn new_input_for_the_parent_refuses_its_childs_question() {
    let office = Office::new(false);
    let question = office.suspend("delegate pay").await;
    let thread = office.agent().resume("t").await.unwrap();
    let answer = thread.run("Never mind.").await.unwrap();
    assert!(answer.text.contains("new input in place of an answer"), "{answer}");
    assert!(thread.answer(&question.call_id, Decision::Allow).await.is_err());
    assert_eq!(office.paid.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_child_whose_log_is_gone_does_not_hold_up_its_parent() {
    let office = Office::new(false);
    let question = office.suspend("delegate pay").await;
    office.agent().threads().unwrap().delete(question.call_id.split_once('/').unwrap().0).await.unwrap();
    let thread = office.agent().resume("t").await.unwrap();
    thread.answer(&question.call_id, Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    assert_eq!((thread.summary().status, office.paid.load(Ordering::SeqCst)), (ThreadStatus::Completed, 0));
}

#[tokio::test]
async fn what_is_sent_to_a_child_that_waits_outlives_the_process() {
    let office = Office::new(false);
    let thread = office.agent().thread_options().id("t").start();
    thread.run("delegate pay").await.unwrap_err();
    let call_id = thread.questions().remove(0).call_id;
    let child = call_id.split_once('/').unwrap().0;
    let input = json!({"target": child, "message": "Use the card."}).to_string();
    thread.call("multi_agent_v1.send_input", &input, CancellationToken::new()).await.unwrap();
    thread.close().await.unwrap();

    let thread = office.agent().resume("t").await.unwrap();
    thread.answer(&call_id, Decision::Allow).await.unwrap();
    thread.go_on().finish().await.unwrap();
    let history = office.agent().threads().unwrap().history(child).await.unwrap();
    assert!(history.items().any(|item| *item == ResponseItem::user("Use the card.")));
    assert!(!json!(thread.history()).to_string().contains("errored"));
}

#[tokio::test]
async fn a_child_whose_log_is_in_use_keeps_its_answer_until_it_can_go_on() {
    let office = Office::new(false);
    let question = office.suspend("delegate pay").await;
    let (child, call_id) = question.call_id.split_once('/').unwrap();
    let held = office.agent().resume(child).await.unwrap();
    let direct = held.answer(call_id, Decision::Allow).await.unwrap_err();
    assert!(direct.to_string().contains("answer through its parent `t`"), "{direct}");

    let thread = office.agent().resume("t").await.unwrap();
    thread.answer(&question.call_id, Decision::Allow).await.unwrap();
    let error = thread.go_on().finish().await.unwrap_err();
    assert!(error.to_string().contains("cannot go on"), "{error}");
    held.close().await.unwrap();
    assert!(thread.go_on().finish().await.unwrap().text.contains("child: paid"));
    assert_eq!(office.paid.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_child_that_ran_out_of_budget_goes_on_under_a_larger_one() {
    for (v2, restarts) in [(false, false), (false, true), (true, false), (true, true)] {
        let office = Office::new(v2);
        let question = office.suspend("delegate pay").await;
        let mut thread =
            office.builder().budget(Budget::tokens(1)).build().unwrap().resume("t").await.unwrap();
        thread.answer(&question.call_id, Decision::Allow).await.unwrap();
        let result = thread.go_on().finish().await;
        assert!(matches!(result, Err(TurnError::Budget(_))), "{v2} {restarts}: {result:?}");

        if restarts {
            thread.close().await.unwrap();
            thread = office.agent().resume("t").await.unwrap();
        }
        thread.set_budget(Budget::default());
        let answer = thread.go_on().finish().await.unwrap();
        assert!(answer.text.contains("child: paid"), "{v2} {restarts}: {answer}");
        assert_eq!(office.paid.load(Ordering::SeqCst), 1);
    }
}

#[tokio::test]
async fn a_child_that_was_at_work_at_a_kill_goes_on_with_its_parent() {
    crate::recorder::record();
    let (office, pause) = (Office::new(false), Pause::new());
    let agent = |pause: Option<Pause>| {
        let pay = tool_fn_with(pause, "pay", "Pay.", |pause, _: NoArguments, _| async move {
            if let Some(pause) = pause {
                pause.wait().await;
            }
            Ok("paid")
        });
        let model = ScriptedModel::new([Reply::from_fn(|request| obey(request, false)).repeated()]);
        let agent = Agent::builder(model).extension(Agents::new()).tool(pay.safe_to_repeat());
        agent.thread_store(FileStore::new(office.folder.path())).build().unwrap()
    };
    let thread = agent(Some(pause.clone())).thread_options().id("t").start();
    let turn = thread.start("delegate pay");
    pause.reached().await;
    let logs = fs::read_dir(office.folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let at_the_kill: Vec<_> = logs.map(|path| (fs::read(&path).unwrap(), path)).collect();
    drop(turn);
    thread.close().await.unwrap();
    at_the_kill.iter().for_each(|(log, path)| fs::write(path, log).unwrap());

    let answer = agent(None).resume("t").await.unwrap().go_on().finish().await.unwrap();
    assert!(answer.text.contains("child: paid"), "{answer}");
}

#[tokio::test]
async fn a_cancel_in_another_process_gives_up_a_childs_question() {
    let office = Office::new(false);
    office.suspend("delegate pay").await;
    let thread = office.agent().resume("t").await.unwrap();
    let turn = thread.go_on();
    turn.cancel();
    assert_eq!(turn.finish().await, Err(TurnError::Cancelled));
    assert_eq!((thread.summary().status, thread.questions()), (ThreadStatus::Cancelled, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_pause_lets_a_childs_call_finish_and_both_go_on_elsewhere() {
    let (office, paying) = (Office::new(false), Pause::new());
    let agent = || {
        let pay = tool_fn_with(
            (office.paid.clone(), paying.clone()),
            "pay",
            "Pay.",
            |(paid, paying), _: NoArguments, _| async move {
                paying.wait().await;
                Ok(format!("paid {}", paid.fetch_add(1, Ordering::SeqCst) + 1))
            },
        );
        let agent =
            Agent::builder(ScriptedModel::new([Reply::from_fn(|request| obey(request, false)).repeated()]));
        agent
            .extension(Agents::new())
            .tool(pay)
            .thread_store(FileStore::new(office.folder.path()))
            .build()
            .unwrap()
    };
    let thread = agent().thread_options().id("t").start();
    let turn = thread.start("delegate pay");
    paying.reached().await;
    thread.pause();
    paying.release();
    assert_eq!(turn.outcome().await, Ok(Outcome::Waiting(Vec::new())));
    assert!(!format!("{:?}", thread.history()).contains("timed_out"), "the wait was sat out");
    thread.close().await.unwrap();

    let thread = agent().resume("t").await.unwrap();
    thread.go_on().finish().await.unwrap();
    let threads = agent().threads().unwrap();
    let child = threads.find(&ThreadFilter::children_of("t")).await.unwrap().remove(0).id;
    while threads.summary(&child).await.unwrap().status != ThreadStatus::Completed {
        tokio::task::yield_now().await;
    }
    let said = format!("{:?}", threads.history(&child).await.unwrap());
    assert!(said.contains("child: paid 1") && !said.contains("aborted"), "{said}");
}
