use std::sync::atomic::Ordering::SeqCst;

use toolyard_postgres::PostgresStore;
use toolyard_testkit::services::Postgres;
use toolyard_testkit::{
    Agent, LogError, NoArguments, Pause, Reply, ScriptedModel, ThreadFilter, ThreadStatus, ThreadStore,
    Threads, check_store, json, tool_fn,
};

use crate::relay::Relay;
use crate::support::{agent, echo, pay, quick};

#[tokio::test]
async fn it_keeps_the_rules_of_every_store() {
    let server = Postgres::start().unwrap();
    check_store(|| quick(server.url()).build().unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_with_a_message_and_a_call_takes_at_most_three_round_trips() {
    let server = Postgres::start().unwrap();
    let (relay, url) = Relay::to(&server).await;
    let step = || Reply::reasoning("Hm.").and(Reply::text("Paying.")).and(pay());
    let (agent, paid) = agent(
        quick(url).connect().await.unwrap(),
        (0..50).map(|_| step()).chain([echo(), Reply::text("Done.")]),
    );
    let thread = agent.thread();
    thread.run("Pay often.").await.unwrap();
    let with_steps = relay.round_trips.swap(0, SeqCst);
    agent.thread().run("Only answer.").await.unwrap();
    // The first turn also made the tables.
    let for_steps = with_steps - relay.round_trips.load(SeqCst) - 3;
    assert_eq!(paid.load(SeqCst), 50);
    assert!((100..=150).contains(&for_steps), "{for_steps}");
}

#[tokio::test]
async fn a_running_thread_is_listed_and_read_from_elsewhere() {
    let (server, pause) = (Postgres::start().unwrap(), Pause::new());
    let (agent, _) = agent(quick(server.url()).build().unwrap(), [pay(), Reply::pause(&pause).and(echo())]);
    let thread = agent.thread_options().id("running").folder("/shop").start();
    let turn = thread.start("Pay.");
    pause.reached().await;
    let threads = Threads::new(quick(server.url()).build().unwrap());
    let listed = threads.last_in("/shop".as_ref()).await.unwrap().unwrap();
    assert_eq!(
        (&*listed.id, &*listed.first_prompt, listed.status),
        ("running", "Pay.", ThreadStatus::Unfinished)
    );
    assert_eq!(threads.history("running").await.unwrap().len(), 3);
    assert_eq!(threads.delete("running").await, Err(LogError::InUse("postgres:running".into())));
    pause.release();
    turn.finish().await.unwrap();
    thread.close().await.unwrap();
    let copy = threads.fork("running", None).await.unwrap();
    threads.delete("running").await.unwrap();
    assert_eq!(Vec::from_iter(threads.list().await.unwrap().into_iter().map(|it| it.id)), [copy]);
    assert_eq!(server.sql("SELECT count(*) FROM toolyard_records WHERE thread = 'running'").unwrap(), "0\n");
}

#[tokio::test]
async fn lists_of_many_threads_read_an_index_and_not_the_table() {
    let server = Postgres::start().unwrap();
    PostgresStore::connect(server.url()).await.unwrap();
    let fill = "INSERT INTO toolyard_threads (id, len, folder, written) SELECT 't' || n, 1, ('/f' || n % 500)::bytea,
        now() - n * interval '1 s' FROM generate_series(1, 50000) n; ANALYZE toolyard_threads";
    server.sql(fill).unwrap();
    let explained =
        "?options=-c%20session_preload_libraries%3Dauto_explain%20-c%20auto_explain.log_min_duration%3D0";
    let store = PostgresStore::connect(server.url() + explained).await.unwrap();
    for (filter, first) in [
        (ThreadFilter::roots().with_limit(20), Some("t1")),
        (ThreadFilter::roots().with_folder("/f7").with_limit(20), Some("t7")),
        (ThreadFilter::children_of("t9"), None),
    ] {
        assert_eq!(store.list(&filter).await.unwrap().first().map(|log| &*log.id), first);
    }
    let plans = server.sql("SELECT pg_read_file('../log')").unwrap();
    assert_eq!(
        (plans.matches("toolyard_threads_by_").count(), plans.contains("Seq Scan on toolyard_threads")),
        (3, false),
        "{plans}"
    );
}

#[tokio::test]
async fn the_url_and_the_password_are_masked_in_what_a_tool_finds() {
    let server = Postgres::start().unwrap();
    let found = format!("{} {}", server.url(), Postgres::PASSWORD);
    let env = tool_fn("env", "Prints settings.", move |_: NoArguments, _call| {
        std::future::ready(Ok(found.clone()))
    });
    let agent = Agent::builder(ScriptedModel::new([Reply::call("env", json!({})), echo()])).tool(env);
    let agent = agent.thread_store(quick(server.url()).build().unwrap()).build().unwrap();
    let mask = toolyard_testkit::Secrets::MASK;
    assert_eq!(agent.thread().run("Look.").await.unwrap().text, format!("{mask} {mask}"));
}
