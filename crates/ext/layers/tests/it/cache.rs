use toolyard_layers::Cache;
use toolyard_testkit::*;

use crate::{Runs, SECOND, number};

fn cache() -> Cache {
    Cache::new(60 * SECOND)
}

fn counting(cache: Cache) -> AgentBuilder {
    Probe::agent().tool(Runs::default().tool("get", number).read_only()).layer("*", cache)
}

fn two_threads(agent: AgentBuilder) -> [Probe; 2] {
    let agent = agent.build().unwrap();
    [(); 2].map(|()| Probe::of_thread(agent.thread_options().id("same")))
}

async fn get(probe: &Probe, arguments: &str) -> String {
    probe.call("get", arguments.into()).await.text().to_string()
}

#[tokio::test(start_paused = true)]
async fn the_same_arguments_in_the_same_order_are_served_until_they_expire() {
    let probe = Probe::new(counting(cache()));
    for (arguments, run) in [
        (r#"{"a":1,"b":[{"x":1,"y":2},3]}"#, "1"),
        (r#" { "a": 1, "b": [{"x": 1, "y": 2}, 3] }"#, "1"),
        (r#"{"a":1,"b":[{"y":2,"x":1},3]}"#, "2"),
        (r#"{"id":100000000000000000000001}"#, "3"),
        (r#"{"id":100000000000000000000002}"#, "4"),
        ("{}", "5"),
    ] {
        assert_eq!(get(&probe, arguments).await, run, "{arguments}");
    }
    tokio::time::advance(59 * SECOND).await;
    assert_eq!(get(&probe, "{}").await, "5");
    tokio::time::advance(SECOND).await;
    assert_eq!([get(&probe, "{}").await, get(&probe, "{}").await], ["6", "6"]);
}

#[tokio::test]
async fn threads_share_results_only_if_asked() {
    for (cache, second) in [(cache(), "2"), (cache().across_threads(), "1")] {
        let [one, other] = two_threads(counting(cache));
        assert_eq!([get(&one, "{}").await, get(&other, "{}").await], ["1", second]);
    }
}

#[tokio::test]
async fn only_a_plain_success_of_a_read_only_tool_is_kept() {
    let runs = Runs::default();
    for tool in [
        runs.tool("get", number).safe_to_repeat(),
        runs.tool("get", |_| Err("down".into())).read_only(),
        runs.tool("get", |_| Ok(ToolOutput::text("busy").unsuccessful())).read_only(),
        runs.tool("get", number).read_only().with_exposure(ToolExposure::DirectModelOnly),
        runs.tool("get", number).read_only().with_claims(|_: &NoArguments| Claims::nothing()),
    ] {
        let (probe, before) = (Probe::new(Probe::agent().tool(tool).layer("*", cache())), runs.count());
        get(&probe, "{}").await;
        get(&probe, "{}").await;
        assert_eq!(runs.count() - before, 2);
    }
}

#[tokio::test]
async fn the_oldest_result_makes_room() {
    let long = |run| Ok(ToolOutput::text(format!("{run}{}", " ".repeat(3000))));
    let tool = Runs::default().tool("get", long).read_only();
    let probe = Probe::new(Probe::agent().tool(tool).layer("*", cache().max_bytes(9000)));
    for (key, run) in [(1, "1"), (2, "2"), (3, "3"), (2, "2"), (1, "4")] {
        assert_eq!(get(&probe, &format!(r#"{{"key":{key}}}"#)).await.trim(), run);
    }
}

/// Waits at `pause`, and then gives the number of its run.
fn slow(name: &str, pause: &Pause) -> TypedTool<ToolOutput> {
    let state = (Runs::default(), pause.clone());
    tool_fn_with(state, name, "Wait.", |(runs, pause), _: NoArguments, _| async move {
        pause.wait().await;
        number(runs.next())
    })
}

#[tokio::test]
async fn nothing_is_served_from_before_or_during_a_write_of_any_thread() {
    let (pause, cancel) = (Pause::new(), CancellationToken::new());
    let [reader, writer] = two_threads(counting(cache()).tool(slow("put", &pause)));
    assert_eq!(get(&reader, "{}").await, "1");
    let (written, ()) = tokio::join!(writer.thread().call("put", "{}", cancel.clone()), async {
        pause.reached().await;
        assert_eq!([get(&reader, "{}").await, get(&reader, "{}").await], ["2", "3"]);
        cancel.cancel();
    });
    assert_eq!(written.unwrap().outcome, CallOutcome::Aborted);
    assert_eq!([get(&reader, "{}").await, get(&reader, "{}").await], ["4", "4"]);
}

#[tokio::test]
async fn a_read_that_a_write_overtook_is_not_kept() {
    let pause = Pause::new();
    let agent =
        Probe::agent().tool(slow("get", &pause).read_only()).tool(Runs::default().tool("put", number));
    let [reader, writer] = two_threads(agent.layer("*", cache()));
    let (first, ()) = tokio::join!(get(&reader, "{}"), async {
        pause.reached().await;
        writer.call("put", json!({})).await;
        pause.release();
    });
    assert_eq!([first, get(&reader, "{}").await], ["1", "2"]);
}

#[tokio::test]
async fn a_shared_result_from_outside_marks_each_thread_that_gets_it() {
    let tool = Runs::default().tool("get", number).read_only().with_external_context();
    for probe in two_threads(Probe::agent().tool(tool).layer("*", cache().across_threads())) {
        assert_eq!(get(&probe, "{}").await, "1");
        assert!(probe.thread().context().has_outside_content());
    }
}
