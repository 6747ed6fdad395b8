use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use toolyard_testkit::services::Postgres;
use toolyard_testkit::{LogError, Pause, Reply, ThreadStore, TurnError};

use crate::relay::Relay;
use crate::support::{agent, echo, pay, quick};

#[tokio::test]
async fn an_owner_that_was_cut_off_can_neither_append_nor_start_a_call() {
    let (server, pause) = (Postgres::start().unwrap(), Pause::new());
    let (relay, url) = Relay::to(&server).await;
    let (old, paid_by_old) =
        agent(quick(url).build().unwrap(), [pay(), Reply::pause(&pause).and(pay()), echo()]);
    let (new, paid_by_new) = agent(quick(server.url()).build().unwrap(), [pay(), echo()]);
    let thread = old.thread_options().id("t").start();
    let turn = thread.start("Pay twice.");
    pause.reached().await;
    assert_eq!(new.resume("t").await.unwrap_err(), LogError::InUse("postgres:t".into()));

    relay.is_cut.store(true, SeqCst);
    let taken = new.resume("t").await.unwrap();
    relay.is_cut.store(false, SeqCst);
    pause.release();
    assert_eq!(turn.finish().await, Err(TurnError::Log(LogError::Fenced("postgres:t".into()))));
    assert!(thread.close().await.is_err());
    assert_eq!(taken.go_on().finish().await.unwrap().text, "paid|paid");
    assert_eq!((paid_by_old.load(SeqCst), paid_by_new.load(SeqCst)), (1, 1));
}

#[tokio::test]
async fn records_whose_acknowledgement_was_lost_are_there_once() {
    let server = Postgres::start().unwrap();
    let (relay, url) = Relay::to(&server).await;
    let store = quick(url).patience(Duration::from_millis(200)).connect().await.unwrap();
    let mut log = store.create("t").await.unwrap();
    log.append("a\n").await.unwrap();
    relay.loses_answers.store(true, SeqCst);
    assert!(matches!(log.append("b\n").await, Err(LogError::Unavailable(_))));
    relay.loses_answers.store(false, SeqCst);
    assert_eq!(store.read("t", None).await.unwrap().bytes, b"a\nb\n");
    log.append("b\nc\n").await.unwrap();
    log.append("d\n").await.unwrap();
    assert_eq!(store.read("t", None).await.unwrap().bytes, b"a\nb\nc\nd\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_pauses_while_the_server_restarts_even_one_that_does_not_sync() {
    let (server, pause) = (Postgres::start().unwrap(), Pause::new());
    server.sql("ALTER ROLE toolyard SET synchronous_commit = off").unwrap();
    let (agent, paid) =
        agent(quick(server.url()).build().unwrap(), [pay(), Reply::pause(&pause).and(pay()), echo()]);
    let thread = agent.thread_options().id("t").start();
    let turn = thread.start("Pay twice.");
    pause.reached().await;
    server.crash().unwrap();
    pause.release();
    assert_eq!(paid.load(SeqCst), 1);
    server.resume().unwrap();
    assert_eq!(turn.finish().await.unwrap().text, "paid|paid");
    assert_eq!(agent.threads().unwrap().history("t").await.unwrap(), thread.history());
}

#[tokio::test]
async fn a_long_outage_fails_the_turn_starts_no_call_and_loses_nothing() {
    let (server, pause) = (Postgres::start().unwrap(), Pause::new());
    let store = quick(server.url()).patience(Duration::from_millis(200)).build().unwrap();
    let (agent, paid) = agent(store, [pay(), Reply::pause(&pause).and(pay()), echo()]);
    let thread = agent.thread_options().id("t").start();
    let turn = thread.start("Pay twice.");
    pause.reached().await;
    server.crash().unwrap();
    pause.release();
    assert!(matches!(turn.finish().await, Err(TurnError::Log(LogError::Unavailable(_)))));
    assert_eq!(paid.load(SeqCst), 1);
    server.resume().unwrap();
    let answer = thread.go_on().finish().await.unwrap().text;
    assert_eq!(answer, "paid|Tool call not run: it could not be put on record first.");
    assert_eq!(agent.threads().unwrap().history("t").await.unwrap(), thread.history());
}

#[tokio::test]
async fn a_thread_that_is_dropped_during_an_outage_is_freed_though_its_process_lives_on() {
    let server = Postgres::start().unwrap();
    let (relay, url) = Relay::to(&server).await;
    let (busy, other) = (quick(url).build().unwrap(), quick(server.url()).build().unwrap());
    let (_kept, mut dropped) = (busy.create("kept").await.unwrap(), busy.create("dropped").await.unwrap());
    dropped.append("a\n").await.unwrap();
    relay.is_cut.store(true, SeqCst);
    dropped.release().await;
    drop(dropped);
    relay.is_cut.store(false, SeqCst);
    while let Err(error) = other.open("dropped").await {
        assert!(matches!(error, LogError::InUse(_)), "{error}");
    }
    assert!(matches!(other.open("kept").await, Err(LogError::InUse(_))));
}

#[tokio::test]
async fn a_log_that_a_failover_has_shortened_takes_no_more() {
    let server = Postgres::start().unwrap();
    let mut log = quick(server.url()).build().unwrap().create("t").await.unwrap();
    log.append("a\n").await.unwrap();
    log.append("b\n").await.unwrap();
    server.sql("DELETE FROM toolyard_records WHERE start = 2; UPDATE toolyard_threads SET len = 2").unwrap();
    assert!(matches!(log.append("c\n").await, Err(LogError::Fenced(_))));
}
