//! A goal goes where its thread's log goes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use toolyard_agent::{FileStore, LogError, ThreadLog, ThreadStore};
use toolyard_extension_api::{CallOutcome, SavedState, async_trait, json};
use toolyard_goal::{GOALS, GoalError, GoalStatus, Goals};
use toolyard_testkit::{Pause, Reply, ScriptedModel, TestClock};

use crate::{agent, call, start};

fn create() -> Reply {
    Reply::call("create_goal", json!({"objective": "Ship it", "token_budget": 500}))
}

/// Keeps each append of one thread.
#[derive(Clone, Default)]
struct Appends(Arc<Mutex<Vec<String>>>);

impl Appends {
    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl ThreadStore for Appends {
    async fn create(&self, _: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        Ok(Box::new(self.clone()))
    }

    async fn open(&self, _: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        Ok((Box::new(self.clone()), self.all().concat().into()))
    }
}

#[async_trait]
impl ThreadLog for Appends {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        self.0.lock().unwrap().push(records.into());
        Ok(())
    }
}

#[tokio::test]
async fn a_goal_is_resumed_forked_and_deleted_with_its_thread() {
    let folder = TempDir::new().unwrap();
    let machine = |replies: Vec<Reply>| {
        let goals = Goals::new();
        let agent = agent(&goals, &ScriptedModel::new(replies)).thread_store(FileStore::new(folder.path()));
        (goals, agent.build().unwrap())
    };
    let (_, first) = machine(vec![create(), Reply::text("Set.").usage(100, 20)]);
    first.thread_options().id("t").start().run("Go").await.unwrap();

    let end = Reply::call("update_goal", json!({"status": "complete"})).usage(30, 4);
    let (goals, second) = machine(vec![end, Reply::text("Done.").usage(900, 9)]);
    let read =
        async |id: &str| goals.get(id).await.unwrap().map(|it| (it.thread_id, it.status, it.tokens_used));
    assert_eq!(read("t").await, Some(("t".into(), GoalStatus::Active, 120)));
    let thread = second.resume("t").await.unwrap();
    thread.run("Go on").await.unwrap();
    thread.close().await.unwrap();
    assert_eq!(read("t").await, Some(("t".into(), GoalStatus::Complete, 154)));

    let threads = second.threads().unwrap();
    let fork = threads.fork("t", Some(1)).await.unwrap();
    threads.delete("t").await.unwrap();
    assert_eq!(read("t").await, None);
    assert_eq!(read(&fork).await, Some((fork.clone(), GoalStatus::Active, 120)));
}

#[tokio::test]
async fn a_step_writes_no_more_often_for_a_goal_and_nothing_without_one() {
    let mut counts = Vec::new();
    for has_goal in [false, true] {
        let (store, clock) = (Appends::default(), TestClock::at(0));
        let ticking = clock.clone();
        let step = Reply::from_fn(move |request| {
            ticking.advance(Duration::from_secs(2));
            let is_last = request.outputs().len() == 5;
            if is_last { Reply::text("Done.") } else { Reply::call("get_goal", json!({})) }.usage(10, 1)
        });
        let agent = agent(&Goals::new(), &ScriptedModel::new([step.repeated()])).capability(clock.shared());
        let (thread, _) = start(agent.thread_store(store.clone()), "t");
        if has_goal {
            call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
        }
        let before = store.all().len();
        thread.run("Go").await.unwrap();
        counts.push(store.all().len() - before);
        let log = store.all().concat();
        let records = ["goal.current", "goal.usage"].map(|key| log.matches(key).count());
        assert_eq!(records, if has_goal { [1, 6] } else { [0, 0] });
    }
    assert_eq!(counts[0], counts[1]);
}

#[tokio::test]
async fn a_crash_keeps_each_finished_response_and_a_cancel_its_time() {
    let (store, clock, pause, goals) = (Appends::default(), TestClock::at(0), Pause::new(), Goals::new());
    let model =
        ScriptedModel::new([create(), Reply::call("get_goal", json!({})).usage(60, 6), Reply::pause(&pause)]);
    let (thread, _) =
        start(agent(&goals, &model).capability(clock.shared()).thread_store(store.clone()), "t");
    let elsewhere = Goals::new();
    let _agent = agent(&elsewhere, &model).thread_store(store).build().unwrap();
    let stored = async || elsewhere.get("t").await.unwrap().map(|it| (it.tokens_used, it.time_used_seconds));

    let turn = thread.start("Go");
    let cancel = turn.cancellation();
    let (result, ()) = tokio::join!(turn.finish(), async {
        pause.reached().await;
        assert_eq!(stored().await, Some((66, 0)));
        clock.advance(Duration::from_secs(9));
        cancel.cancel();
    });
    assert!(result.is_err());
    assert_eq!(stored().await, Some((66, 9)));
}

/// The values of version 1, which every later release must read.
#[tokio::test]
async fn version_1_is_read_and_a_later_or_damaged_goal_is_left_alone() {
    let goal = json!({"version": 1, "serial": 3, "objective": "Ship it", "stage": "active", "token_budget": 50,
                      "created_at": 7, "usage": {"tokens": 10, "millis": 0, "updated_at": 7}});
    let usage = |serial| json!({"serial": serial, "usage": {"tokens": 60, "millis": 2500, "updated_at": 9}});
    for (goal, usage, expected) in [
        (goal.clone(), usage(3), Ok((GoalStatus::BudgetLimited, 60, 2))),
        (goal, usage(2), Ok((GoalStatus::Active, 10, 0))),
        (json!({"version": 2}), usage(3), Err("format version 2")),
        (json!({"version": 1}), usage(3), Err("damaged")),
    ] {
        let goals = Goals::new();
        let agent = agent(&goals, &ScriptedModel::default()).thread_store(Appends::default());
        let (thread, _) = start(agent, "t");
        let state = thread.context().capabilities().get::<dyn SavedState>().unwrap();
        state.set("goal.current", goal.clone()).await.unwrap();
        state.set("goal.usage", usage).await.unwrap();
        let read =
            goals.get("t").await.map(|it| it.map(|it| (it.status, it.tokens_used, it.time_used_seconds)));
        match expected {
            Ok(expected) => assert_eq!(read.unwrap(), Some(expected)),
            Err(cause) => {
                assert!(matches!(read, Err(GoalError::Log { .. })));
                let report = call(&thread, "create_goal", json!({"objective": "Another"})).await;
                assert!(report.outcome == CallOutcome::Failed && report.text().contains(cause));
                assert_eq!(state.get("goal.current"), Some(goal));
            }
        }
    }
}

#[tokio::test]
async fn nothing_is_charged_while_the_feature_is_off() {
    let goals = Goals::new();
    let model = ScriptedModel::new([create(), Reply::text("Ok.").usage(10, 1).repeated()]);
    let (thread, _) = start(agent(&goals, &model), "t");
    thread.run("Go").await.unwrap();
    thread.set_feature(GOALS, false);
    thread.run("Go").await.unwrap();
    assert_eq!(goals.get("t").await.unwrap().unwrap().tokens_used, 11);
}
