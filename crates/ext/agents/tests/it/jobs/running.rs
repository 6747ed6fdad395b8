use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use toolyard_agent::FileStore;
use toolyard_extension_api::{
    ApprovalPolicy, ApprovalRequest, Approver, CancellationToken, Decision, EventKind, ModelErrorKind,
    ToolInvocation, async_trait,
};
use toolyard_testkit::{Barrier, Pause};

use super::*;

#[tokio::test]
async fn a_thousand_rows_finish_in_order_within_the_cap() {
    let (live, peak) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&peak);
    let project = Project::new(numbered(1000), move |task| {
        if task.outputs.is_empty() {
            seen.fetch_max(live.fetch_add(1, SeqCst) + 1, SeqCst);
        }
        if task.row % 50 == 0 || !task.outputs.is_empty() {
            live.fetch_sub(1, SeqCst);
        }
        match task.row % 100 {
            0 => Reply::refuse(ModelErrorKind::InvalidRequest, "no such model"),
            50 => Reply::text("I have nothing to say."),
            _ => task.echo(),
        }
    });
    let probe = project.probe();
    let report = probe.call(SPAWN, arguments(json!({"max_concurrency": 4, "id_column": "name"}))).await;
    let summary: Value = serde_json::from_str(&report.text()).unwrap();

    assert_eq!(peak.load(SeqCst), 4);
    assert_eq!(summary["status"], "completed_with_failures");
    assert_eq!(
        [&summary["total_items"], &summary["completed_items"], &summary["failed_items"]],
        [1000, 980, 20]
    );
    let silent = "the worker ended without reporting a result";
    assert_eq!(
        summary["failed_item_errors"][0],
        json!({"item_id": "row-50", "source_id": "n50", "last_error": silent})
    );
    let [ids, statuses, errors, results] =
        ["item_id", "status", "last_error", "result_json"].map(|name| column(&summary, name));
    assert_eq!(ids, (1..=1000).map(|row| format!("row-{row}")).collect::<Vec<_>>());
    for (index, row) in (1..=1000).enumerate() {
        assert_eq!(statuses[index], if row % 50 == 0 { "failed" } else { "completed" });
        match row % 100 {
            0 => assert_has(&errors[index], "no such model"),
            50 => assert_eq!(errors[index], silent),
            _ => assert_eq!(results[index], json!({"did": format!("Do n{row}")}).to_string()),
        }
    }
    let progress = probe.events().into_iter().filter_map(|event| match event.kind {
        EventKind::Progress(progress) => Some(progress.progress as usize),
        _ => None,
    });
    assert!(progress.eq(0..=1000));
}

#[tokio::test(start_paused = true)]
async fn the_hosts_cap_bounds_what_the_model_asks_for() {
    for (meeting, status) in [(2, "completed"), (3, "failed")] {
        let project = Project::new(numbered(meeting), |task| match task.outputs.len() {
            0 => Reply::call("meet", json!({})),
            1 => task.report(json!({})),
            _ => Reply::text("Done."),
        });
        let agent = project.agent(Agents::new().max_threads(2), project.environment());
        let probe = Probe::new(agent.tool(Barrier::new(meeting).tool("meet")));
        let report = probe.call(SPAWN, arguments(json!({"max_workers": 50, "max_runtime_seconds": 5}))).await;
        let summary: Value = serde_json::from_str(&report.text()).unwrap();
        assert_eq!(column(&summary, "status")[0], status);
    }
}

#[tokio::test]
async fn a_worker_is_told_what_is_wrong_and_may_try_again() {
    let project = Project::new(numbered(2), |task| match (task.row, task.outputs.len()) {
        (_, 0) => task.report(json!({"score": "high"})),
        (1, 1) => {
            Reply::call(REPORT, json!({"job_id": task.job_id, "item_id": "row-2", "result": {"score": 1}}))
        }
        (1, tries @ (2 | 3)) => task.report(json!({"score": tries})),
        _ => Reply::text("Done."),
    });
    let schema =
        json!({"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]});
    let summary = project.run(json!({"output_schema": schema})).await;

    let told = project.model.requests().iter().map(Request::outputs).max_by_key(Vec::len).unwrap();
    assert_has(&told[0], r#"`score`: "high" is not of type "integer""#);
    assert_has(&told[1], r#"`item_id` must be "row-1""#);
    assert_eq!(told[2..], [r#"{"accepted":true}"#, r#"{"accepted":false}"#]);
    assert_eq!(column(&summary, "result_json"), [r#"{"score":2}"#, ""]);
    assert_has(&column(&summary, "last_error")[1], "its last report was refused: `result` does not fit");
}

#[tokio::test]
async fn a_cancel_keeps_the_finished_rows() {
    let pause = Pause::new();
    let held = pause.clone();
    let project =
        Project::new(numbered(4), move |task| if task.row == 3 { Reply::pause(&held) } else { task.echo() });
    let (probe, cancel) = (project.probe(), CancellationToken::new());
    let input = arguments(json!({"max_concurrency": 1})).to_string();
    let (report, ()) = tokio::join!(probe.thread().call(SPAWN, &input, cancel.clone()), async {
        pause.reached().await;
        cancel.cancel();
    });
    let report = report.unwrap();
    assert_eq!(report.outcome, CallOutcome::Aborted);
    let summary: Value = serde_json::from_str(report.text().split_once('\n').unwrap().1).unwrap();
    assert_eq!(summary["status"], "cancelled");
    assert_eq!(column(&summary, "status"), ["completed", "completed", "cancelled", "pending"]);
}

#[tokio::test(start_paused = true)]
async fn time_outs_keep_what_was_reported() {
    let worker =
        |task: &Task| if task.row == 1 && task.outputs.is_empty() { task.echo() } else { Reply::hang() };
    let project = Project::new(numbered(2), worker);
    let summary = project.run(json!({"max_runtime_seconds": 7})).await;
    assert_eq!(column(&summary, "status"), ["completed", "failed"]);
    assert_has(&column(&summary, "last_error")[1], "ran out of its 7 s");

    let mut limits = toolyard_agent::Limits::default();
    limits.call_timeout = Some(Duration::from_secs(3));
    let probe = Probe::new(project.agent(Agents::new(), project.environment()).limits(limits));
    let report = probe.call(SPAWN, arguments(json!({}))).await;
    let summary: Value = serde_json::from_str(report.text().split_once('\n').unwrap().1).unwrap();
    assert_eq!(column(&summary, "status"), ["completed", "cancelled"]);
}

#[tokio::test]
async fn a_worker_can_stop_the_job() {
    let project = Project::new(numbered(3), |task| match (task.row, task.outputs.len()) {
        (2, 0) => Reply::call(
            REPORT,
            json!({"job_id": task.job_id, "item_id": "row-2", "result": {}, "stop": true}),
        ),
        _ => task.echo(),
    });
    let summary = project.run(json!({"max_concurrency": 1})).await;
    assert_eq!(summary["status"], "stopped");
    assert_eq!(summary["job_error"], "the worker of row-2 stopped the job, with 1 of 3 rows unfinished");
    assert_eq!(column(&summary, "status"), ["completed", "completed", "pending"]);
}

#[tokio::test]
async fn only_workers_report_and_only_parents_spawn() {
    let project = Project::new(numbered(1), Task::echo);
    let probe = project.probe();
    assert_has(probe.plan().await.why(REPORT), "not a worker");
    probe.thread().set_feature(ENABLE_FANOUT, false);
    assert_has(probe.plan().await.why(SPAWN), "`enable_fanout` is off");
    assert_eq!(project.run(json!({})).await["status"], "completed");
    assert_eq!(project.model.request(0).tool_names(), [REPORT]);
}

#[tokio::test]
async fn the_tool_keeps_the_contract() {
    let project = Project::new(numbered(1), Task::echo);
    project.probe().check_contract(SPAWN, [arguments(json!({}))]).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn workers_and_agents_share_the_cap() {
    let project = Project::new(numbered(2), |task| match task.outputs.len() {
        0 => Reply::call("meet", json!({})),
        1 => task.report(json!({})),
        _ => Reply::text("Done."),
    });
    let agent = project.agent(Agents::new().max_threads(2), project.environment());
    let probe = Probe::new(agent.tool(Barrier::new(2).tool("meet")));
    let job = async || probe.call(SPAWN, arguments(json!({"max_runtime_seconds": 5}))).await.text();
    let first_status = |text: String| column(&text.parse().unwrap(), "status").remove(0);
    let spawn = async || {
        let text = probe.call("multi_agent_v1.spawn_agent", json!({"message": IDLE_TASK})).await.text();
        assert_has(&text, "agent_id");
    };

    assert_eq!(first_status(job().await), "completed");
    spawn().await;
    // Alone, the first worker meets nobody.
    assert_eq!(first_status(job().await), "failed");
    spawn().await;
    assert_has(
        &job().await,
        "No worker was started: The limit on agents at once, `agents.max_threads`, is 2",
    );
    assert_eq!(project.folder.path().read_dir().unwrap().count(), 3);
}

#[tokio::test]
async fn a_worker_starts_no_agents_at_any_depth() {
    let project = Project::new(numbered(1), Task::echo);
    let probe = Probe::new(project.agent(Agents::new().max_depth(3), project.environment()));
    probe.call("multi_agent_v1.spawn_agent", json!({"message": IDLE_TASK})).await;
    project.model.wait_for_request(0).await;
    assert!(project.model.request(0).offers(SPAWN));
    probe.call(SPAWN, arguments(json!({}))).await;
    assert_eq!(project.model.last_request().tool_names(), [REPORT]);
}

#[tokio::test]
async fn a_host_that_dies_leaves_the_finished_rows_and_a_resume_says_where() {
    let project = Project::new(numbered(4), Task::echo);
    let model = ScriptedModel::new([Reply::from_fn(|request| match &*request.user_text() {
        "Start." => {
            Reply::call(SPAWN, arguments(json!({"output_csv_path": "out.csv", "max_concurrency": 1})))
        }
        "Go on." => Reply::text("Done."),
        _ if Task::of(request).row == 3 => Reply::hang(),
        _ => Task::of(request).echo(),
    })
    .repeated()]);
    let project = Project { model, ..project };
    let [logs, left] = [(); 2].map(|()| TempDir::new().unwrap());
    let agent = |logs: &TempDir| {
        project
            .agent(Agents::new(), project.environment())
            .thread_store(FileStore::new(logs.path()))
            .build()
            .unwrap()
    };
    let _turn = agent(&logs).thread_options().id("t").start().start("Start.");
    let path = project.folder.path().canonicalize().unwrap().join("out.csv");
    let saved = async {
        while !path.exists() || column(&json!({"output_csv_path": path}), "status")[1] == "pending" {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), saved).await.unwrap();
    assert_eq!(
        column(&json!({"output_csv_path": path}), "status"),
        ["completed", "completed", "pending", "pending"]
    );

    // What is on disk now is what a kill would leave.
    fs::copy(logs.path().join("t.jsonl"), left.path().join("t.jsonl")).unwrap();
    let resumed = agent(&left).resume("t").await.unwrap();
    let history = json!(resumed.history().items().collect::<Vec<_>>()).to_string();
    assert_has(&history, &format!("The results that were saved are in {}.", path.display()));
}

#[derive(Default)]
struct Counting(AtomicUsize);

#[async_trait]
impl Approver for Counting {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        self.0.fetch_add(1, SeqCst);
        Decision::Allow
    }
}

#[tokio::test]
async fn where_writes_need_approval_rows_cost_no_questions() {
    let (project, person) = (Project::new(numbered(20), Task::echo), Arc::new(Counting::default()));
    let agent =
        project.agent(Agents::new(), project.environment().approval_policy(ApprovalPolicy::Untrusted));
    let report =
        Probe::new(agent.capability::<dyn Approver>(person.clone())).call(SPAWN, arguments(json!({}))).await;
    assert_eq!(column(&report.text().parse().unwrap(), "status"), ["completed"; 20]);
    assert_eq!(person.0.load(SeqCst), 2);
}
