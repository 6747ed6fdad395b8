use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::{env, fs};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tempfile::TempDir;
use toolyard_extension_api::{CallOutcome, EventKind, json};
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
    let (_folder, path) = database("");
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
    start(agent(&goals, &model), id).0.run("Go on").await.unwrap();
    assert_eq!(Goals::open(&path).unwrap().get(id).await.unwrap().unwrap().tokens_used, 154);
}

#[tokio::test]
async fn a_new_file_has_the_layout_of_version_1() {
    let layout = |path: &Path| -> String {
        let sql = "SELECT concat_ws(' ', group_concat(sql ORDER BY name), application_id, user_version)
                   FROM sqlite_schema, pragma_application_id, pragma_user_version";
        Connection::open(path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
    };
    let ((_old, old), (_new, new)) = (database(""), database(""));
    fs::write(&old, VERSION_1).unwrap();
    let (thread, _) = start(agent(&Goals::open(&new).unwrap(), &ScriptedModel::default()), "t");
    call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
    assert_eq!(layout(&new), layout(&old));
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
async fn the_file_is_made_by_the_first_goal() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new folder/goals #1?.sqlite");
    let calls =
        Reply::call("get_goal", json!({})).and(Reply::call("update_goal", json!({"status": "blocked"})));
    let model = ScriptedModel::new([calls.usage(5, 5), Reply::text("Ok.").usage(5, 5)]);
    let (thread, _) = start(agent(&Goals::open(&path).unwrap(), &model), "t");
    thread.run("Go").await.unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
    assert_eq!(Goals::open(&path).unwrap().get("t").await.unwrap().unwrap().objective, "Ship it");
}

#[tokio::test]
async fn steps_without_a_goal_leave_the_database_alone() {
    let (_folder, path) = holding_a_goal("");
    let goals = Goals::open(&path).unwrap();
    // From the first response on, any query would fail and warn.
    let spoil = Reply::from_fn(move |_| {
        Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
        Reply::call("missing", json!({})).usage(5, 5)
    });
    let model = ScriptedModel::new([spoil, Reply::text("Ok.").usage(5, 5)]);
    let (thread, warnings) = start(agent(&goals, &model), "new");
    thread.run("Go").await.unwrap();
    assert_eq!(warnings.try_iter().collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn a_file_upgraded_meanwhile_is_not_written_and_the_turn_goes_on() {
    let (_folder, path) = holding_a_goal("");
    let goals = Goals::open(&path).unwrap();
    let other = Mutex::new(Connection::open(&path).unwrap());
    let upgrade = Reply::from_fn(move |_| {
        other.lock().unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
        Reply::call("get_goal", json!({})).usage(5, 5)
    });
    let model = ScriptedModel::new([upgrade, Reply::text("Ok.")]);
    let (thread, warnings) = start(agent(&goals, &model), "old");
    thread.run("Go").await.unwrap();
    assert!(model.request(1).outputs()[0].contains("format version 2"));
    assert!(warnings.try_recv().unwrap().starts_with("a step was not charged to the goal"));
    let used = Connection::open(&path)
        .unwrap()
        .query_row("SELECT max(tokens_used) FROM goals", [], |row| row.get(0));
    assert_eq!(used, Ok(1200));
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

/// Runs itself again as the two processes, which race to make the file and then charge one goal.
#[tokio::test]
async fn two_processes_share_a_file_and_lose_no_charge() {
    const SHARED: &str = "TOOLYARD_TEST_GOAL_FILE";
    if let Some(path) = env::var_os(SHARED) {
        let model = ScriptedModel::new([Reply::text("Ok.").usage(2, 1).repeated()]);
        let (thread, _) = start(agent(&Goals::open(path).unwrap(), &model), "t");
        call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
        for _ in 0..10 {
            thread.run("Go").await.unwrap();
        }
        return;
    }
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("goals.sqlite");
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("two_processes_share_a_file").env(SHARED, &path).stdout(Stdio::null());
    for mut child in [(); 2].map(|()| command.spawn().unwrap()) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(Goals::open(&path).unwrap().get("t").await.unwrap().unwrap().tokens_used, 60);
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_the_file_but_a_strangers_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let widen = |path: &Path| fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    let folder = TempDir::new().unwrap();
    let new = folder.path().join("state/goals.sqlite");
    let (thread, _) = start(agent(&Goals::open(&new).unwrap(), &ScriptedModel::new([])), "t");
    call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
    assert_eq!(mode(&new), 0o600);

    let (_folder, old) = holding_a_goal("PRAGMA journal_mode = WAL;");
    widen(&old);
    let _goals = Goals::open(&old).unwrap();
    assert_eq!(["sqlite", "sqlite-wal", "sqlite-shm"].map(|end| mode(&old.with_extension(end))), [0o600; 3]);

    let (_folder, foreign) = database("CREATE TABLE other (id)");
    widen(&foreign);
    refusal(&foreign);
    assert_eq!(mode(&foreign), 0o644);
}

fn stored_tokens(path: &Path) -> i64 {
    Connection::open(path)
        .unwrap()
        .query_row("SELECT tokens_used FROM goals WHERE id = 9", [], |row| row.get(0))
        .unwrap()
}

#[tokio::test]
async fn a_thread_without_a_goal_passes_a_charge_that_waits_for_a_lock() {
    for (earlier_turns, begin) in [(0, "BEGIN IMMEDIATE"), (1, "BEGIN IMMEDIATE"), (1, "BEGIN EXCLUSIVE")] {
        let (_folder, path) = holding_a_goal("");
        let goals = Goals::open(&path).unwrap();
        let model = ScriptedModel::new([Reply::text("Ok.").usage(30, 4).repeated()]);
        let (charged, warnings) = start(agent(&goals, &model), "old");
        for _ in 0..earlier_turns {
            charged.run("Go").await.unwrap();
        }
        let other = Connection::open(&path).unwrap();
        other.execute_batch(begin).unwrap();
        let mut waiting = charged.start("Go");
        while !matches!(waiting.next_event().await.unwrap().kind, EventKind::TokenCount(_)) {}

        // Had these waited for the charge, it would have run out of time, with a warning.
        let (free, its_warnings) = start(agent(&goals, &model), "new");
        for _ in 0..5 {
            free.run("Go").await.unwrap();
        }
        other.execute_batch("COMMIT").unwrap();
        waiting.finish().await.unwrap();
        assert_eq!(warnings.try_iter().chain(its_warnings.try_iter()).collect::<Vec<_>>(), [""; 0]);
        assert_eq!(stored_tokens(&path), 1234 + 34 * earlier_turns);
    }
}

#[tokio::test]
async fn a_charge_that_fails_is_written_with_the_next_or_at_the_end() {
    const FAIL: &str = "CREATE TRIGGER fail BEFORE UPDATE ON goals BEGIN SELECT RAISE(ABORT, 'full'); END";
    let (_folder, path) = holding_a_goal("");
    let (goals, other) = (Goals::open(&path).unwrap(), Connection::open(&path).unwrap());
    let model = ScriptedModel::new([Reply::text("Ok.").usage(30, 4).repeated()]);
    let (thread, warnings) = start(agent(&goals, &model), "old");
    for (sql, stored) in [(FAIL, 1200), ("DROP TRIGGER fail", 1268), (FAIL, 1268)] {
        other.execute_batch(sql).unwrap();
        thread.run("Go").await.unwrap();
        assert_eq!((stored_tokens(&path), warnings.try_iter().count()), (stored, usize::from(sql == FAIL)));
    }
    other.execute_batch("DROP TRIGGER fail").unwrap();
    thread.close().await.unwrap();
    drop(goals);
    assert_eq!(stored_tokens(&path), 1302);
}

#[tokio::test]
async fn after_a_clean_end_the_one_file_holds_every_threads_charges() {
    let (folder, path) = database("");
    let goals = Goals::open(&path).unwrap();
    let mut threads = tokio::task::JoinSet::new();
    for id in 0..20 {
        let model = ScriptedModel::new([Reply::text("Ok.").usage(id, 1).repeated()]);
        let (thread, _) = start(agent(&goals, &model), &id.to_string());
        threads.spawn(async move {
            call(&thread, "create_goal", json!({"objective": "Ship it"})).await;
            for _ in 0..5 {
                thread.run("Go").await.unwrap();
            }
        });
    }
    threads.join_all().await;
    drop(goals);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    let goals = Goals::open(&path).unwrap();
    for id in 0..20 {
        assert_eq!(goals.get(&id.to_string()).await.unwrap().unwrap().tokens_used, 5 * (id + 1));
    }
}
