//! The goal database of the first release, which is only read.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;
use toolyard_agent::FileStore;
use toolyard_extension_api::{CallOutcome, Tenant, json};
use toolyard_goal::{GoalError, Goals};
use toolyard_testkit::{Reply, ScriptedModel};

use crate::{agent, call, start};

/// As `toolyard` wrote it. Every later release must open it.
const VERSION_1: &[u8] = include_bytes!("../fixtures/goals-v1.sqlite");

fn database(sql: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("goals.sqlite");
    Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    (folder, path)
}

/// A file of version 1 in which the thread `old` has a goal, after `sql` has run on it.
fn holding_a_goal(sql: &str) -> (TempDir, PathBuf) {
    const GOAL: &str = "INSERT INTO goals VALUES (9, 'old', 'Ship it', 'active', 5000, 1200, 61500, 1735689200, 1735689300);";
    let (folder, path) = database("");
    fs::write(&path, VERSION_1).unwrap();
    Connection::open(&path).unwrap().execute_batch(&format!("{GOAL} {sql}")).unwrap();
    (folder, path)
}

/// The error of opening a file, which must not change it.
fn refusal(path: &Path) -> GoalError {
    let before = fs::read(path).unwrap();
    let error = Goals::open(path).unwrap_err();
    assert!(fs::read(path).unwrap() == before, "the file changed");
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    error
}

#[tokio::test]
async fn a_version_1_file_opens_and_its_threads_go_on() {
    let (folder, path) = database("");
    fs::write(&path, VERSION_1).unwrap();
    let goals = Goals::open(&path).unwrap();
    // The first thread also has an earlier goal, which is complete.
    let stored = [
        json!({"threadId": "01a2b18d-b094-7558-8766-df6d34b033c8", "objective": "Ship it", "status": "active",
               "tokenBudget": 5000, "tokensUsed": 120, "timeUsedSeconds": 0,
               "createdAt": 1_798_275_183, "updatedAt": 1_798_275_183}),
        json!({"threadId": "01a2b18d-b953-750c-94b2-edc40bd8058a", "objective": "Réserver la salle",
               "status": "blocked", "tokensUsed": 120, "timeUsedSeconds": 0,
               "createdAt": 1_798_275_186, "updatedAt": 1_798_275_186}),
        json!({"threadId": "01a2b18d-c2fc-7455-9ffc-81e83ae7f1de", "objective": "Count", "status": "budgetLimited",
               "tokenBudget": 10, "tokensUsed": 120, "timeUsedSeconds": 0,
               "createdAt": 1_798_275_188, "updatedAt": 1_798_275_188}),
    ];
    for goal in &stored {
        assert_eq!(json!(goals.get(goal["threadId"].as_str().unwrap()).await.unwrap()), *goal);
    }
    let (id, model) =
        (stored[0]["threadId"].as_str().unwrap(), ScriptedModel::new([Reply::text("Ok.").usage(30, 4)]));
    let store = || FileStore::new(folder.path().join("threads"));
    let (thread, _) = start(agent(&goals, &model).thread_store(store()), id);
    thread.run("Go on").await.unwrap();
    thread.close().await.unwrap();
    assert_eq!(Goals::open(&path).unwrap().get(id).await.unwrap().unwrap().tokens_used, 154);
    fs::write(&path, VERSION_1).unwrap();

    // The log now wins over the file, and needs none.
    for goals in [Goals::open(&path).unwrap(), Goals::new()] {
        let thread = agent(&goals, &model).thread_store(store()).build().unwrap().resume(id).await.unwrap();
        assert_eq!(call(&thread, "get_goal", json!({})).await.value.unwrap()["goal"]["tokensUsed"], 154);
    }
}

#[tokio::test]
async fn each_column_is_read_in_its_unit() {
    let (_folder, path) = holding_a_goal("");
    assert_eq!(
        json!(Goals::open(&path).unwrap().get("old").await.unwrap()),
        json!({"threadId": "old", "objective": "Ship it", "status": "active", "tokenBudget": 5000, "tokensUsed": 1200,
               "timeUsedSeconds": 61, "createdAt": 1_735_689_200, "updatedAt": 1_735_689_300})
    );
}

#[tokio::test]
async fn the_file_is_made_with_the_first_goal_and_keeps_each_for_a_reader_with_no_store() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new folder/goals.sqlite");
    let (thread, _) = start(agent(&Goals::open(&path).unwrap(), &ScriptedModel::default()), "t");
    call(&thread, "get_goal", json!({})).await;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    for (tool, arguments, status) in [
        ("create_goal", json!({"objective": "Ship it"}), "active"),
        ("update_goal", json!({"status": "complete"}), "complete"),
        ("create_goal", json!({"objective": "Ship it"}), "active"),
    ] {
        call(&thread, tool, arguments).await;
        assert_eq!(json!(Goals::open(&path).unwrap().get("t").await.unwrap())["status"], status);
    }
    let rows =
        rusqlite::Connection::open(&path)
            .unwrap()
            .query_row("SELECT count(*) FROM goals", [], |row| row.get(0));
    assert_eq!(rows, Ok(2));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
}

#[tokio::test]
async fn a_tenants_thread_takes_no_goal_from_the_file() {
    let (_folder, path) = holding_a_goal("");
    let agent = agent(&Goals::open(&path).unwrap(), &ScriptedModel::default()).build().unwrap();
    let thread = agent.thread_options().id("old").tenant(Tenant::new("acme")).start();
    assert_eq!(call(&thread, "get_goal", json!({})).await.value.unwrap()["goal"], json!(null));
}

#[tokio::test]
async fn a_goal_that_is_still_in_a_write_ahead_log_is_found() {
    let (_folder, path) = holding_a_goal("PRAGMA journal_mode = WAL");
    let writer = Connection::open(&path).unwrap();
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    writer.execute_batch("UPDATE goals SET tokens_used = 7").unwrap();
    drop(writer);
    assert_eq!(Goals::open(&path).unwrap().get("old").await.unwrap().unwrap().tokens_used, 7);
}

#[test]
fn a_newer_or_foreign_database_is_refused() {
    let (_folder, path) = holding_a_goal("PRAGMA user_version = 2;");
    assert!(matches!(refusal(&path), GoalError::Newer { version: 2, .. }));
    for sql in ["CREATE TABLE notes (text)", "CREATE TABLE goals (id); PRAGMA user_version = 1"] {
        let (_folder, path) = database(sql);
        assert!(matches!(refusal(&path), GoalError::Foreign { .. }));
    }
}

#[test]
fn a_foreign_write_ahead_log_is_not_folded_in() {
    let (_folder, path) = database("PRAGMA journal_mode = WAL");
    let owner = Connection::open(&path).unwrap();
    owner.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    owner.execute_batch("CREATE TABLE notes (text)").unwrap();
    drop(owner);
    assert!(matches!(refusal(&path), GoalError::Foreign { .. }));
}

#[test]
fn a_damaged_file_is_refused() {
    let (folder, path) = holding_a_goal("");
    let whole = fs::read(&path).unwrap();
    for bytes in [b"my goals: ship it\r\n".as_slice(), &whole[..50], &whole[..5000]] {
        fs::write(&path, bytes).unwrap();
        let error = refusal(&path);
        assert!(matches!(error, GoalError::Damaged { .. }), "{} bytes: {error}", bytes.len());
    }
    let (_folder, path) = holding_a_goal("DROP TABLE goals;");
    assert!(matches!(refusal(&path), GoalError::Damaged { .. }));
    assert!(matches!(Goals::open(folder.path()), Err(GoalError::Unavailable { .. })));
}

#[tokio::test]
async fn damage_further_in_fails_the_call_that_meets_it() {
    let (_folder, path) = holding_a_goal("");
    let mut bytes = fs::read(&path).unwrap();
    bytes[4096..].fill(0xFF);
    fs::write(&path, &bytes).unwrap();
    let (thread, _) = start(agent(&Goals::open(&path).unwrap(), &ScriptedModel::default()), "t");
    let report = call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
    assert!(
        report.outcome == CallOutcome::Failed && report.text().contains("is damaged"),
        "{}",
        report.text()
    );
    assert!(fs::read(&path).unwrap() == bytes, "the file changed");
}

#[tokio::test]
async fn a_lock_holds_up_neither_opening_nor_the_runtime() {
    let (_folder, path) = holding_a_goal("");
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE; UPDATE goals SET tokens_used = 7").unwrap();
    let goals = Goals::open(&path).unwrap();
    // One thread polls both, the read first: if that blocked, the commit would come too late.
    let (goal, ()) = tokio::join!(biased; goals.get("old"), async { other.execute_batch("COMMIT").unwrap() });
    assert_eq!(goal.unwrap().unwrap().tokens_used, 7);
}
