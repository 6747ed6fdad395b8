use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use toolyard_agent::{ThreadLog, ThreadStore};

use super::*;

/// A slow database of one thread.
#[derive(Clone, Default)]
struct Database(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    text: String,
    /// It refuses records that hold this.
    full_at: Option<&'static str>,
    synced: Vec<usize>,
}

#[async_trait]
impl ThreadStore for Database {
    async fn create(&self, _: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        Ok(Box::new(self.clone()))
    }

    async fn open(&self, _: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        Ok((Box::new(self.clone()), self.0.lock().unwrap().text.clone().into()))
    }
}

#[async_trait]
impl ThreadLog for Database {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        tokio::time::sleep(Duration::from_millis(10)).await;
        if self.0.lock().unwrap().full_at.is_some_and(|text| records.contains(text)) {
            return Err(LogError::Storage("full".into()));
        }
        self.0.lock().unwrap().text.push_str(records);
        tokio::time::sleep(Duration::from_millis(10)).await;
        Ok(())
    }

    async fn sync(&mut self) -> Result<(), LogError> {
        let mut table = self.0.lock().unwrap();
        let len = table.text.len();
        table.synced.push(len);
        Ok(())
    }
}

impl Database {
    /// A thread whose tool `peek` says whether its own call is in the database.
    fn thread(&self, replies: impl IntoIterator<Item = Reply>) -> Thread {
        let database = self.clone();
        let peek = tool_fn("peek", "Look.", move |_: NoArguments, call| {
            let is_there = database.0.lock().unwrap().text.contains(call.call_id());
            async move { Ok(format!("on record: {is_there}")) }
        });
        agent(&model(replies)).tool(peek).thread_store(self.clone()).build().unwrap().thread()
    }

    fn history(&self) -> History {
        let (history, warnings) = parse_thread_log(self.0.lock().unwrap().text.as_bytes()).unwrap();
        assert!(warnings.is_empty());
        history
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_can_change_things_is_on_disk_first_and_those_that_are_ready_share_one_sync() {
    for (tool, syncs) in [("serial", 3), ("parallel", 1), ("read_only", 0)] {
        let database = Database::default();
        let table = database.clone();
        let peek = tool_fn("peek", "Look.", move |_: NoArguments, call| {
            let table = table.0.lock().unwrap();
            let start = format!(r#""started","call_id":"{}""#, call.call_id());
            let synced = &table.text[..table.synced.last().copied().unwrap_or(0)];
            std::future::ready(Ok((table.text.contains(&start), synced.contains(&start))))
        });
        let peek = match tool {
            "parallel" => peek.parallel(),
            "read_only" => peek.read_only(),
            _ => peek,
        };
        let model = model([call("peek").and(call("peek")).and(call("peek")), done()]);
        let agent = Agent::builder(model.clone()).tool(peek).thread_store(database.clone());
        soon(agent.build().unwrap().thread().run("Go.")).await.unwrap();
        assert_eq!(model.last_request().outputs(), vec![format!("[true,{}]", syncs > 0); 3], "{tool}");
        let table = database.0.lock().unwrap();
        assert_eq!((table.synced.len(), table.synced.last()), (syncs + 1, Some(&table.text.len())), "{tool}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_store_stops_the_call_and_loses_nothing() {
    for (full_at, expected) in [("peek", "Tool call not run"), ("on record", "on record: true")] {
        let database = Database::default();
        database.0.lock().unwrap().full_at = Some(full_at);
        let thread = database.thread([call("peek"), done()]);
        assert_eq!(soon(thread.run("Go.")).await, Err(TurnError::Log(LogError::Storage("full".into()))));
        let said = outputs(&thread.history());
        assert!(said.len() == 1 && said[0].contains(expected), "{said:?}");

        database.0.lock().unwrap().full_at = None;
        soon(thread.run("Again.")).await.unwrap();
        assert_eq!(database.history(), thread.history());
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_during_any_write_neither_drops_nor_repeats_it() {
    for millis in (0..150).step_by(5) {
        let database = Database::default();
        let thread = database.thread([call("peek").and(call("hang")).and(call("ping"))]);
        let turn = thread.start("Go.");
        tokio::time::sleep(Duration::from_millis(millis)).await;
        turn.cancel();
        assert_eq!(soon(turn.finish()).await, Err(TurnError::Cancelled));
        assert_eq!(database.history(), thread.history(), "{millis}");
    }
}

#[tokio::test]
async fn a_log_has_one_writer() {
    let disk = Disk::new();
    let thread = disk.start([done()]);
    thread.run("Go.").await.unwrap();
    let log = disk.bytes();
    assert!(matches!(disk.resume().await, Err(LogError::InUse(_))));
    assert!(matches!(disk.start([]).run("Go.").await, Err(TurnError::Log(LogError::Exists(_)))));
    drop(thread);
    disk.resume().await.unwrap();
    assert_eq!(disk.bytes(), log);
}

#[tokio::test]
async fn files_are_private_and_made_late() {
    let disk = Disk::new();
    let thread = disk.start([done()]);
    thread.plan().await;
    thread.call("ping", "{}", CancellationToken::new()).await.unwrap();
    assert!(matches!(disk.resume().await, Err(LogError::NotFound(_))));
    assert!(!disk.dir().exists());
    thread.run("Go.").await.unwrap();
    #[cfg(unix)]
    for (path, mode) in [(disk.dir(), 0o700), (disk.path(), 0o600)] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, mode);
    }
}

#[tokio::test]
async fn an_id_cannot_leave_the_folder() {
    let disk = Disk::new();
    let agent = disk.agent(&model([]));
    let outside = disk.0.path().join("t").display().to_string();
    for id in ["", "..", "../t", "a/b", "a\\b", "a\0", &outside, &"x".repeat(129)] {
        let error = LogError::InvalidId(id.into());
        assert_eq!(agent.resume(id).await.unwrap_err(), error);
        assert_eq!(agent.thread_options().id(id).start().run("Go.").await, Err(error.into()));
    }
    assert_eq!(fs::read_dir(disk.0.path()).unwrap().count(), 0);
}

#[test]
fn the_last_thread_is_the_one_written_last() {
    assert_eq!(FileStore::new(Disk::new().dir()).last(), Ok(None));
    let disk = Disk::holding(FORMAT_1);
    for (name, text, hours) in [("a.jsonl", FORMAT_1, 1), ("empty.jsonl", "", 2), ("notes.txt", "x", 3)] {
        fs::write(disk.dir().join(name), text).unwrap();
        let file = fs::File::options().write(true).open(disk.dir().join(name)).unwrap();
        file.set_modified(SystemTime::now() + Duration::from_secs(3600 * hours)).unwrap();
    }
    assert_eq!(FileStore::new(disk.dir()).last(), Ok(Some("a".into())));
}

/// A limit on file size cuts a write short as a full disk does. It holds for a whole process, hence the child.
#[cfg(unix)]
#[tokio::test]
async fn a_write_that_stops_halfway_is_rolled_back() {
    if let Some(dir) = std::env::var_os("LIMITED_THREADS") {
        let agent = agent(&model([])).thread_store(FileStore::new(dir)).build().unwrap();
        for thread in [agent.resume("t").await.unwrap(), agent.thread()] {
            let error = thread.run("x".repeat(50_000)).await.unwrap_err();
            assert!(error.to_string().starts_with("cannot write the thread log"), "{error}");
        }
        return;
    }
    let disk = Disk::holding(FORMAT_1);
    let child = std::process::Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 8; exec \"$0\" a_write_that_stops_halfway"])
        .arg(std::env::current_exe().unwrap())
        .env("LIMITED_THREADS", disk.dir())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
    let after = String::from_utf8(disk.bytes()).unwrap();
    assert_eq!((after.as_str(), fs::read_dir(disk.dir()).unwrap().count()), (FORMAT_1, 1));
}

#[tokio::test]
async fn a_store_can_be_chosen_at_run_time() {
    let disk = Disk::new();
    let store: Arc<dyn ThreadStore> = Arc::new(FileStore::new(disk.dir()));
    let agent = agent(&model([done()])).thread_store(store).build().unwrap();
    agent.thread_options().id("t").start().run("Go.").await.unwrap();
    assert_eq!(agent.resume("t").await.unwrap().history().len(), 2);
    fs::write(disk.path(), "my notes").unwrap();
    assert!(agent.resume("t").await.unwrap_err().to_string().contains("t.jsonl"));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_cannot_be_written_does_not_count() {
    let (database, model) = (Database::default(), model([call("pay"), done()]));
    let pay = tool_fn("pay", "Pay.", |_: NoArguments, _| async { Ok("paid") }).requires_approval();
    let agent = agent(&model).tool(pay).thread_store(database.clone()).wait_for_answers();
    let thread = agent.build().unwrap().thread();
    assert!(matches!(soon(thread.run("Go.")).await, Err(TurnError::Waiting(_))));

    database.0.lock().unwrap().full_at = Some("answered");
    assert!(thread.answer("call_1", Decision::Allow).await.unwrap_err().to_string().contains("full"));
    database.0.lock().unwrap().full_at = None;
    assert!(matches!(soon(thread.go_on().finish()).await, Err(TurnError::Waiting(_))));

    thread.answer("call_1", Decision::Deny("No.".into())).await.unwrap();
    soon(thread.go_on().finish()).await.unwrap();
    assert_eq!(model.last_request().outputs(), ["Tool call not run: it was not approved: No."]);
}
