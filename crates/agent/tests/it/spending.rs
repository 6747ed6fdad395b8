//! Budgets.

use std::time::Duration;

use toolyard_testkit::*;

use crate::support::*;

fn costing(reply: Reply, dollars: f64) -> Reply {
    let mut completion = Completion::new(StopReason::Finished);
    completion.usage = Some(TokenUsage::new(90, 10));
    completion.usage.iter_mut().for_each(|usage| usage.cost = Cost::from_dollars(dollars));
    reply.and(Reply::event(ModelEvent::Completed(completion)))
}

#[tokio::test(start_paused = true)]
async fn a_turn_past_its_budget_fails_before_the_next_request_and_goes_on_under_a_larger_one() {
    let nap = tool_fn("nap", "Sleep.", |_: NoArguments, _| async {
        tokio::time::sleep(Duration::from_secs(10)).await;
        Ok("rested")
    });
    for (budget, requests, expected) in [
        (Budget::tokens(250), 3, "the turn has used 300 tokens, and its budget is 250"),
        (Budget::dollars(0.15), 2, "the turn has cost $0.2000, and its budget is $0.1500"),
        (Budget::calls(2), 3, "the turn needs more tool calls than its budget of 2"),
        (Budget::time(Duration::from_secs(15)), 2, "the turn has run for longer than its budget of 15s"),
    ] {
        let model = ScriptedModel::new((0..4).map(|_| costing(call("nap"), 0.1)).chain([done()]));
        let thread = agent(&model).tool(nap.clone()).budget(budget).build().unwrap().thread();
        assert_eq!(soon(thread.run("Go.")).await.unwrap_err().to_string(), expected);
        assert!(matches!(thread.go_on().finish().await, Err(TurnError::Budget(_))));
        assert_eq!(model.requests().len(), requests, "{expected}");
        thread.set_budget(Budget::tokens(10_000));
        soon(thread.go_on().finish()).await.unwrap();
        assert_eq!(model.last_request().outputs(), ["rested"; 4]);
    }
}

#[tokio::test]
async fn a_turn_may_use_its_last_call_and_the_next_turn_starts_afresh() {
    let model = ScriptedModel::new([call("ping"), done(), call("ping"), done()]);
    let thread = agent(&model).budget(Budget::calls(1)).build().unwrap().thread();
    for input in ["One.", "Two."] {
        assert_eq!(thread.run(input).await.unwrap().text, "Done.");
    }
}

#[tokio::test]
async fn what_a_provider_does_not_report_cannot_slip_past_a_budget() {
    for (budget, expected) in
        [(Budget::dollars(5.0), "the cost of a response is unknown"), (Budget::tokens(1000), "has used")]
    {
        let model = ScriptedModel::new([call("ping").repeated()]);
        let error = agent(&model).budget(budget).build().unwrap().thread().run("Go.").await.unwrap_err();
        assert!(error.to_string().contains(expected) && model.requests().len() < 10, "{error}");
    }
}

#[tokio::test]
async fn children_and_nested_calls_spend_from_the_turns_budget() {
    let delegate = tool_fn("delegate", "Ask a child.", |_: NoArguments, call| async move {
        let spawner = call.capability::<dyn AgentSpawner>().unwrap();
        let child = spawner.spawn(call.step(), ChildOptions::new("worker")).await?;
        Ok(child.run("Work.".into(), call.cancellation().clone()).await.unwrap_err().to_string())
    });
    let model = ScriptedModel::new([call("delegate").usage(150, 0), call("ping").usage(100, 0).repeated()]);
    let thread = agent(&model).tool(delegate.clone()).budget(Budget::tokens(300)).build().unwrap().thread();
    assert_eq!(thread.run("Go.").await, Err(TurnError::Budget(Overrun::Tokens { limit: 300, spent: 350 })));
    assert_eq!(model.requests().len(), 3);

    let model = ScriptedModel::new([call("delegate"), call("ping").and(call("broken"))]);
    let thread = agent(&model).tool(delegate).budget(Budget::calls(2)).build().unwrap().thread();
    assert_eq!(thread.run("Go.").await, Err(TurnError::Budget(Overrun::Calls { limit: 2 })));
    assert!(!json!(thread.history()).to_string().contains("broke its contract"));

    let flood = tool_fn("flood", "Call a lot.", |_: NoArguments, call| async move {
        let mut count = 0;
        while call.call_tool(NestedCall::new("ping", json!({}))).await.is_ok() {
            count += 1;
        }
        Ok(count)
    });
    let model = ScriptedModel::new([call("flood"), done()]);
    let thread = agent(&model).tool(flood).budget(Budget::calls(5)).build().unwrap().thread();
    assert_eq!(thread.run("Go.").await, Err(TurnError::Budget(Overrun::Calls { limit: 5 })));
    thread.set_budget(Budget::calls(50));
    thread.go_on().finish().await.unwrap();
    assert_eq!(model.last_request().outputs(), ["4"]);
}
