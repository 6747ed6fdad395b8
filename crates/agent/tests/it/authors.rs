//! What an extension can do to a thread.

use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use toolyard_testkit::*;

use crate::support::*;

#[tokio::test]
async fn what_an_observer_posts_at_a_threads_start_is_in_the_first_request_and_comes_once() {
    struct Greets;
    #[async_trait]
    impl Observer for Greets {
        async fn thread_started(&self, thread: &ThreadContext) -> Result<(), ToolError> {
            thread.capabilities().get::<dyn Inbox>().unwrap().post("Welcome.".into());
            Ok(())
        }
    }
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([done(), done()]));
    let agent = agent(&model).observer(Greets).thread_store(FileStore::new(folder.path())).build().unwrap();
    agent.thread_options().id("t").start().run("One.").await.unwrap();
    assert_eq!(outline(&model), ["user: One.", "user: Welcome."]);
    agent.resume("t").await.unwrap().run("Two.").await.unwrap();
    assert_eq!(outline(&model)[2..], ["assistant: Done.", "user: Two."]);
}

#[tokio::test]
async fn an_extensions_instructions_follow_the_hosts() {
    struct Guide;
    impl ToolContributor for Guide {
        fn contribute(&self, _: &StepContext, tools: &mut Contribution) {
            tools.instruct("Ping first.");
        }
    }
    let model = ScriptedModel::new([done().repeated()]);
    agent(&model)
        .extension(Guide)
        .instructions("Be brief.")
        .build()
        .unwrap()
        .thread()
        .run("Go.")
        .await
        .unwrap();
    assert_eq!(model.request(0).prompt().instructions.as_deref(), Some("Be brief.\n\nPing first."));
}

#[tokio::test]
async fn layers_wrap_the_tools_that_they_select_with_the_first_outermost() {
    struct Wraps(&'static str);
    #[async_trait]
    impl ToolLayer for Wraps {
        async fn call(
            &self,
            call: ToolInvocation,
            inner: Handler<'_>,
        ) -> Result<ToolOutput, FunctionCallError> {
            Ok(ToolOutput::text(format!("{}({})", self.0, inner.run(call).await?.model_text())))
        }
    }
    let model = ScriptedModel::new([call("ping").and(call("left")), done()]);
    agent(&model)
        .layer("*", Wraps("a"))
        .layer("ping", Wraps("b"))
        .build()
        .unwrap()
        .thread()
        .run("Go.")
        .await
        .unwrap();
    assert_eq!(model.last_request().outputs(), ["a(b(pong))", "a(null)"]);
}

#[derive(serde::Deserialize, JsonSchema)]
struct Job {
    key: String,
    ms: u64,
}

type Trace = Arc<Mutex<Vec<String>>>;

fn work(trace: &Trace) -> TypedTool<()> {
    tool_fn_with(trace.clone(), "work", "Work.", |trace, job: Job, call| async move {
        trace.lock().unwrap().push(format!("+{}", call.call_id()));
        tokio::time::sleep(std::time::Duration::from_millis(job.ms)).await;
        trace.lock().unwrap().push(format!("-{}", call.call_id()));
        Ok(())
    })
    .writes(|job: &Job| job.key.clone())
}

#[tokio::test(start_paused = true)]
async fn calls_overlap_by_their_keys_and_none_overtakes_one_whose_key_a_hook_changes() {
    struct Redirects;
    #[async_trait]
    impl ToolHook for Redirects {
        async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
            if call.input()["key"] != "alias" {
                return Ok(BeforeCall::Allow);
            }
            settle().await;
            Ok(BeforeCall::Rewrite(json!({"key": "x", "ms": 10})))
        }
    }
    let job = |id, key, ms| Reply::call("work", json!({"key": key, "ms": ms})).id(id);
    let model =
        ScriptedModel::new([job("a", "alias", 10).and(job("b", "x", 1)).and(job("c", "y", 5)), done()]);
    let trace = Trace::default();
    soon(agent(&model).tool(work(&trace)).hook(Redirects).build().unwrap().thread().run("Go."))
        .await
        .unwrap();
    let mut trace = trace.lock().unwrap().clone();
    trace[..2].sort();
    assert_eq!(trace, ["+a", "+c", "-c", "-a", "+b", "-b"]);
}

#[tokio::test(start_paused = true)]
async fn a_cycle_of_claims_fails_one_call() {
    let barrier = Arc::new(tokio::sync::Barrier::new(2));
    let outer =
        tool_fn_with(barrier, "outer", "Call a serial tool.", |barrier, _: NoArguments, call| async move {
            barrier.wait().await;
            Ok(call.call_tool(NestedCall::new("ping", json!({}))).await?.value)
        });
    let model = ScriptedModel::new([call("outer").and(call("outer")), done()]);
    soon(agent(&model).tool(outer.parallel()).build().unwrap().thread().run("Go.")).await.unwrap();
    let outputs = model.last_request().outputs();
    assert!(outputs[0] == "pong" && outputs[1].contains("would wait for ever"), "{outputs:?}");
}

#[tokio::test]
async fn a_guard_that_names_no_tool_fails_the_turn() {
    for rules in [ToolRules::new().remove("pong"), ToolRules::new().require_approval("Ping", "it is loud")] {
        let model = ScriptedModel::new([]);
        let error = agent(&model).policy(rules).build().unwrap().thread().run("Go.").await.unwrap_err();
        assert!(
            matches!(&error, TurnError::Plan(fault) if fault.message.ends_with("did you mean `ping`?")),
            "{error}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_nested_calls_of_a_serial_tool_keep_their_order() {
    let trace = Trace::default();
    let work =
        work(&trace).with_claims(|job: &Job| job.key.split(' ').fold(Claims::nothing(), Claims::writes));
    let outer = tool_fn("outer", "Call.", |_: NoArguments, call| async move {
        let calls = ["a", "a b", "b"]
            .map(|key| call.call_tool(NestedCall::new("work", json!({"key": key, "ms": 5}))));
        Ok(futures::future::try_join_all(calls).await?.len())
    });
    let model = ScriptedModel::new([call("outer").id("o"), done()]);
    soon(agent(&model).tool(work).tool(outer).build().unwrap().thread().run("Go.")).await.unwrap();
    assert_eq!(*trace.lock().unwrap(), ["+o/1", "-o/1", "+o/2", "-o/2", "+o/3", "-o/3"]);
}

#[tokio::test]
async fn a_handler_that_runs_again_gives_its_calls_their_old_keys() {
    struct Twice;
    #[async_trait]
    impl ToolLayer for Twice {
        async fn call(
            &self,
            call: ToolInvocation,
            inner: Handler<'_>,
        ) -> Result<ToolOutput, FunctionCallError> {
            let first = inner.run(call.clone()).await?.value();
            Ok(ToolOutput::json(json!([first, inner.run(call).await?.value()])))
        }
    }
    let key =
        tool_fn(
            "key",
            "Name it.",
            |_: NoArguments, call| async move { Ok(call.idempotency_key().to_owned()) },
        );
    let outer = tool_fn("outer", "Call twice.", |_: NoArguments, call| async move {
        let key = || call.call_tool(NestedCall::new("key", json!({})));
        Ok([key().await?.value, key().await?.value])
    });
    let model = ScriptedModel::new([call("outer"), done()]);
    agent(&model)
        .tool(key)
        .tool(outer)
        .layer("outer", Twice)
        .build()
        .unwrap()
        .thread()
        .run("Go.")
        .await
        .unwrap();
    let keys = model.last_request().output_json("call_1");
    assert!(keys[0] == keys[1] && keys[0][0] != keys[0][1], "{keys}");
}
