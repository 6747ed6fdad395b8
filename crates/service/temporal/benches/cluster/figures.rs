//! What a step, a failover and waiting threads cost.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;
use toolyard_postgres::PostgresStore;
use toolyard_temporal::TurnRequest;
use toolyard_testkit::services::Running;
use toolyard_testkit::{
    Agent, Decision, FileStore, NoArguments, Reply, ScriptedModel, ThreadStore, json, tool_fn,
};

use crate::fleet::Fleet;
use crate::shop::{Effect, Kind};

const STEPS: usize = 200;
const ROUNDS: usize = 5;

pub(crate) async fn run(waiting: usize) -> Result<()> {
    let fleet = Fleet::start(None).await?;
    steps(&fleet).await?;
    failover(&fleet).await?;
    waiting_threads(&fleet, waiting).await
}

/// An agent whose turns each have [`STEPS`] calls of a tool that can change things, with the time of each.
fn timed(store: impl ThreadStore) -> Result<(Agent, Arc<Mutex<Vec<Instant>>>)> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&times);
    let tool = tool_fn("tick", "Ticks.", move |_: NoArguments, _call| {
        noted.lock().unwrap_or_else(PoisonError::into_inner).push(Instant::now());
        async { Ok("x".repeat(1000)) }
    });
    let turn = || (0..STEPS).map(|_| Reply::call("tick", json!({}))).chain([Reply::text("Done.")]);
    let model = ScriptedModel::new((0..ROUNDS).flat_map(|_| turn()));
    Ok((Agent::builder(model).tool(tool).thread_store(store).build()?, times))
}

async fn steps(fleet: &Fleet) -> Result<()> {
    let (folder, store) = (tempfile::tempdir()?, PostgresStore::connect(fleet.database.url()).await?);
    let agents = [timed(FileStore::new(folder.path()))?, timed(store.clone())?, timed(store)?];
    let worker =
        tokio::spawn(fleet.temporal.worker(agents[2].0.clone(), "steps").run_until(std::future::pending()));
    let mut besides = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        for (place, (agent, times)) in agents.iter().enumerate() {
            let started = Instant::now();
            if place < 2 {
                agent.thread().run("Tick.").await?;
            } else {
                fleet
                    .temporal
                    .start("steps", TurnRequest::new(format!("steps-{round}"), "Tick."))
                    .await?
                    .result()
                    .await?;
            }
            let own = &times.lock().unwrap_or_else(PoisonError::into_inner)[round * STEPS..];
            besides[place].push(started.elapsed() - (own[STEPS - 1] - own[0]));
        }
    }
    worker.abort();
    for ((name, (_, times)), mut besides) in
        ["files", "PostgreSQL", "Temporal"].into_iter().zip(&agents).zip(besides)
    {
        let times = times.lock().unwrap_or_else(PoisonError::into_inner);
        let mut steps: Vec<_> =
            times.chunks(STEPS).flat_map(|turn| turn.windows(2)).map(|two| two[1] - two[0]).collect();
        steps.sort();
        besides.sort();
        let [low, median, high] = [1, 2, 3].map(|quarter| steps[steps.len() * quarter / 4]);
        println!(
            "{name}: a step takes {median:.2?} ({low:.2?} to {high:.2?}), and a turn's start and end {:.1?}",
            besides[ROUNDS / 2]
        );
    }
    Ok(())
}

async fn failover(fleet: &Fleet) -> Result<()> {
    let first = fleet.worker()?;
    let turn =
        fleet.turn("failover", &[Effect { kind: Kind::Pay, key: "stuck".into(), millis: 600_000 }]).await?;
    while fleet.ledger()?.is_empty() {
        sleep(Duration::from_millis(20)).await;
    }
    let _second = fleet.worker()?;
    sleep(Duration::from_secs(3)).await;
    drop(first);
    let killed = Instant::now();
    turn.result().await?;
    println!("a killed worker's turn ends on another after {:.1?}", killed.elapsed());
    Ok(())
}

async fn waiting_threads(fleet: &Fleet, count: usize) -> Result<()> {
    let worker = fleet.worker()?;
    let leave_waiting = async |number: usize| {
        let id = format!("waits-{number}");
        fleet.turn(&id, &[Effect { kind: Kind::Refund, key: id.clone(), millis: 0 }]).await.map(drop)
    };
    let let_go = "SELECT count(*) FILTER (WHERE owner IS NULL) FROM toolyard_threads WHERE id LIKE 'waits-%'";
    let (mut from, started) = (0, Instant::now());
    for to in [1, count / 10, count] {
        stream::iter(from..to).map(leave_waiting).buffer_unordered(16).try_collect::<()>().await?;
        while fleet.database.sql(let_go)?.trim() != to.to_string() {
            sleep(Duration::from_secs(1)).await;
        }
        fleet.temporal.turn(&format!("waits-{}", to - 1)).standing().await?;
        let (mebibytes, files, _) = usage(&worker)?;
        println!(
            "{to} waiting after {:.0?}: the worker has {mebibytes:.1} MiB and {files} open files",
            started.elapsed()
        );
        from = to;
    }
    sleep(Duration::from_secs(10)).await;
    let before = usage(&worker)?.2;
    sleep(Duration::from_secs(10)).await;
    println!("in 10 s of waiting it runs for {:.0?}", usage(&worker)?.2.saturating_sub(before));
    let size = fleet.database.sql("SELECT sum(pg_total_relation_size(name)) FROM unnest('{toolyard_threads,toolyard_records}'::regclass[]) name")?;
    println!("the tables have {} bytes for each thread", size.trim().parse::<usize>()? / count);

    let (turn, answered) = (fleet.temporal.turn("waits-0"), Instant::now());
    turn.answer("waits-0", Decision::Allow).await?;
    ensure!(turn.result().await?.text == r#"["done"]"#, "the oldest turn did not go on");
    println!("the oldest turn ends {:.0?} after its answer", answered.elapsed());
    Ok(())
}

/// Resident mebibytes, open files and processor time.
fn usage(worker: &Running) -> Result<(f64, usize, Duration)> {
    let folder = std::path::PathBuf::from(format!("/proc/{}", worker.0.id()));
    let status = std::fs::read_to_string(folder.join("status"))?;
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
    // User and system time, in hundredths of a second.
    let stat = std::fs::read_to_string(folder.join("stat"))?;
    let ticks: u64 = stat
        .rsplit(") ")
        .take(1)
        .flat_map(|rest| rest.split(' ').skip(11).take(2))
        .flat_map(str::parse::<u64>)
        .sum();
    Ok((
        resident.context("no VmRSS")? / 1024.0,
        std::fs::read_dir(folder.join("fd"))?.count(),
        Duration::from_millis(ticks * 10),
    ))
}
