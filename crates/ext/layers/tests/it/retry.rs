use tokio::time::Instant;
use toolyard_layers::Retry;
use toolyard_testkit::*;

use crate::{Runs, SECOND, number};

fn down(_: usize) -> Result<ToolOutput, ToolError> {
    Err("the service is down".into())
}

fn probe(tool: TypedTool<ToolOutput>, retry: Retry) -> Probe {
    Probe::new(Probe::agent().tool(tool).layer("get", retry))
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_passes_is_not_seen() {
    let tool = Runs::default().tool("get", |run| if run < 3 { down(run) } else { number(run) });
    let started = Instant::now();
    assert_eq!(probe(tool.safe_to_repeat(), Retry::new(5)).call("get", json!({})).await.text(), "3");
    assert!((600..=1202).contains(&started.elapsed().as_millis()), "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn only_a_passed_on_error_of_a_safe_tool_is_repeated() {
    type Answer = fn(usize) -> Result<ToolOutput, ToolError>;
    let own_words: Answer = |_| Err(ToolError::respond("no such order"));
    let unsuccessful: Answer = |_| Ok(ToolOutput::text("busy").unsuccessful());
    let fatal: Answer = |_| Err(ToolError::fatal("broken"));
    let (usual, eager) = (Retry::new(2), Retry::new(2).when(|_| true));
    for (case, (answer, is_safe, retry, expected)) in [
        (down as Answer, true, usual, 3),
        (down, false, eager, 1),
        (down, true, usual.when(|text| text.contains("busy")), 1),
        (own_words, true, usual, 1),
        (unsuccessful, true, usual, 1),
        (unsuccessful, true, eager, 3),
        (fatal, true, eager, 1),
        (number, true, eager, 1),
    ]
    .into_iter()
    .enumerate()
    {
        let runs = Runs::default();
        let tool = runs.tool("get", answer);
        let probe = probe(if is_safe { tool.safe_to_repeat() } else { tool }, retry);
        drop(probe.thread().call("get", "{}", CancellationToken::new()).await);
        assert_eq!(runs.count(), expected, "case {case}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_inside_the_handler_is_not_repeated() {
    let runs = Runs::default();
    let tool = tool_fn_with(runs.clone(), "get", "Ask.", |runs, _: NoArguments, call| async move {
        call.enforce(Action::ToolCall, None, Verdict::ask(format!("try {}", runs.next()))).await?;
        number(0)
    });
    let report = probe(tool.safe_to_repeat(), Retry::new(2)).call("get", json!({})).await;
    assert_eq!((report.outcome, runs.count()), (CallOutcome::Failed, 1));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_the_wait_also_for_a_tool_that_cleans_up() {
    let (runs, cancel) = (Runs::default(), CancellationToken::new());
    let probe = probe(runs.tool("get", down).safe_to_repeat().cleans_up_on_cancel(), Retry::new(9));
    let (report, ()) = tokio::join!(probe.thread().call("get", "{}", cancel.clone()), async {
        tokio::time::sleep(SECOND / 10).await;
        cancel.cancel();
    });
    assert_eq!((report.unwrap().outcome, runs.count()), (CallOutcome::Aborted, 1));
}
