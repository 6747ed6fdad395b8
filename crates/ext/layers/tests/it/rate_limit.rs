use tokio::time::Instant;
use toolyard_layers::RateLimit;
use toolyard_testkit::*;

use crate::{Runs, SECOND, number};

#[tokio::test(start_paused = true)]
async fn threads_share_the_allowance_and_the_wait_is_no_time_out() {
    let tool = Runs::default().tool("get", number).with_timeout(SECOND);
    let agent = Probe::agent().tool(tool).layer("get", RateLimit::new(2, 60 * SECOND)).build().unwrap();
    let (started, mut times) = (Instant::now(), Vec::new());
    for _ in 0..5 {
        let report = Probe::of_thread(agent.thread_options()).call("get", json!({})).await;
        assert_eq!(report.outcome, CallOutcome::Completed, "{}", report.text());
        times.push(started.elapsed().as_secs());
    }
    assert_eq!(times, [0, 0, 60, 60, 120]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_it_waits_uses_nothing_up() {
    let (tool, cancel) =
        (Runs::default().tool("get", number).cleans_up_on_cancel(), CancellationToken::new());
    let probe = Probe::new(Probe::agent().tool(tool).layer("get", RateLimit::new(1, 60 * SECOND)));
    let started = Instant::now();
    probe.call("get", json!({})).await;
    let (report, ()) = tokio::join!(probe.thread().call("get", "{}", cancel.clone()), async {
        tokio::time::sleep(SECOND).await;
        cancel.cancel();
    });
    assert_eq!((report.unwrap().outcome, started.elapsed()), (CallOutcome::Aborted, SECOND));
    assert_eq!(probe.call("get", json!({})).await.text(), "2");
    assert_eq!(started.elapsed(), 60 * SECOND);
}
