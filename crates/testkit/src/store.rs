//! What threads rely on in a [`ThreadStore`].

use std::fmt::{self, Debug};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::json;
use toolyard_agent::{Agent, LogError, Outcome, ThreadFilter, ThreadLog, ThreadStatus, ThreadStore, Threads};
use toolyard_extension_api::{Decision, NoArguments, tool_fn};

use crate::{Reply, ScriptedModel};

type Checked = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Checks all that threads rely on in a store, but for fencing, since only its author knows how to cut a writer off.
///
/// `open` makes a store on the same place each time, as another process would. The place must start empty. Listing
/// and deleting are checked unless the store says that it cannot.
///
/// ```
/// use toolyard_testkit::{FileStore, check_store};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let folder = tempfile::tempdir().unwrap();
/// check_store(|| FileStore::new(folder.path())).await.unwrap();
/// # }
/// ```
pub async fn check_store<S: ThreadStore>(open: impl Fn() -> S) -> Result<(), StoreContractError> {
    let stores = Stores { here: Arc::new(open()), there: Arc::new(open()) };
    let checks = [
        ("a log comes back byte for byte", stores.bytes().await),
        ("a missing log and a taken id are told", stores.ids().await),
        ("a log has one writer", stores.writers().await),
        ("a log is read from its last mark, or from a position", stores.parts().await),
        ("a turn that waits goes on in another process", stores.turns().await),
        ("threads are listed, the latest first", stores.listing().await),
        ("a deleted log is gone, and one with a writer stays", stores.deleting().await),
    ];
    let failed = checks.into_iter().filter_map(|(rule, checked)| Some(format!("{rule}: {}", checked.err()?)));
    Some(StoreContractError(failed.collect())).filter(|faults| !faults.0.is_empty()).map_or(Ok(()), Err)
}

/// The rules that a store breaks, each with what was seen. `Debug` prints the same list as `Display`, so unwrap it.
#[derive(Clone, PartialEq, Eq)]
pub struct StoreContractError(Vec<String>);

impl fmt::Display for StoreContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store breaks these rules:\n- {}", self.0.join("\n- "))
    }
}

impl Debug for StoreContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for StoreContractError {}

fn same<T: PartialEq + Debug>(what: &str, seen: T, expected: T) -> Checked {
    let shown = |value: T| toolyard_extension_api::preview(&format!("{value:?}"));
    if seen == expected {
        Ok(())
    } else {
        Err(format!("{what} is {}, not {}", shown(seen), shown(expected)).into())
    }
}

fn refused<T>(what: &str, result: Result<T, LogError>, expected: fn(String) -> LogError) -> Checked {
    let expected = expected(String::new());
    match result.err() {
        Some(error) if std::mem::discriminant(&error) == std::mem::discriminant(&expected) => Ok(()),
        other => Err(format!("{what} gives the error {other:?}, not {expected:?}").into()),
    }
}

async fn close(mut log: Box<dyn ThreadLog>) -> Checked {
    log.sync().await?;
    log.release().await;
    Ok(())
}

struct Stores {
    here: Arc<dyn ThreadStore>,
    there: Arc<dyn ThreadStore>,
}

impl Stores {
    async fn write(&self, id: &str, parts: &[&str]) -> Result<Box<dyn ThreadLog>, LogError> {
        let mut log = self.here.create(id).await?;
        for part in parts {
            log.append(part).await?;
        }
        Ok(log)
    }

    async fn bytes(&self) -> Checked {
        let large = "0123456789abcde\n".repeat(1 << 16);
        let parts =
            ["{\"b\": 1.0, \"a\": \"\\u0000\"}\n", "\0'; -- é\u{1f980}\r\n\n", &large, "same\n", "same\n"];
        close(self.write("bytes", &parts).await?).await?;
        let (mut log, bytes) = self.there.open("bytes").await?;
        same("the log", String::from_utf8(bytes)?, parts.concat())?;
        log.append("more\n").await?;
        close(log).await?;
        same(
            "the longer log",
            String::from_utf8(self.here.read("bytes", None).await?.bytes)?,
            parts.concat() + "more\n",
        )
    }

    async fn ids(&self) -> Checked {
        refused("opening no log", self.here.open("missing").await, LogError::NotFound)?;
        refused("reading no log", self.here.read("missing", None).await, LogError::NotFound)?;
        close(self.write("taken", &["first\n"]).await?).await?;
        refused("making it again", self.here.create("taken").await, LogError::Exists)?;
        refused("making it elsewhere", self.there.create("taken").await, LogError::Exists)?;
        same("the first log", &*self.here.open("taken").await?.1, b"first\n")
    }

    async fn writers(&self) -> Checked {
        let mut log = self.write("writers", &["one\n"]).await?;
        refused("a second writer", self.here.open("writers").await, LogError::InUse)?;
        refused("a writer elsewhere", self.there.open("writers").await, LogError::InUse)?;
        log.append("two\n").await?;
        drop(log);
        let rivals =
            join_all([&self.here, &self.there].repeat(4).into_iter().map(|store| store.open("writers")))
                .await;
        let logs: Vec<_> = rivals.iter().flatten().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
        same("what the winners of a race for a dropped log read", logs, vec!["one\ntwo\n".into()])
    }

    async fn parts(&self) -> Checked {
        let parts = ["a\nMARK 1\n", "b\nMARK 2\nc\n", "no MARK\n", "d\n"];
        let whole = parts.concat();
        close(self.write("parts", &parts).await?).await?;
        for (mark, latest) in [("MARK", whole.find("MARK 2")), ("no", whole.find("no")), ("absent", Some(0))]
        {
            let (log, taken) = self.there.open_from("parts", mark).await?;
            close(log).await?;
            for tail in [taken, self.here.read("parts", Some(mark)).await?] {
                let start = Some(tail.start as usize).filter(|start| *start == 0 || Some(*start) == latest);
                same(
                    &format!("the tail for `{mark}`"),
                    Some(&*String::from_utf8(tail.bytes)?),
                    start.map(|at| &whole[at..]),
                )?;
            }
        }
        for start in [0, 2, parts[0].len(), whole.len()] {
            same(
                "what follows a position",
                &*self.there.read_after("parts", start as u64).await?,
                &whole.as_bytes()[start..],
            )?;
        }
        Ok(())
    }

    async fn turns(&self) -> Checked {
        let pay =
            || tool_fn("pay", "Pays.", |_: NoArguments, _call| async { Ok("paid") }).requires_approval();
        let agent = |store: &Arc<dyn ThreadStore>, reply| {
            Agent::builder(ScriptedModel::new([reply]))
                .tool(pay())
                .thread_store(Arc::clone(store))
                .wait_for_answers()
                .build()
        };
        let thread = agent(&self.here, Reply::call("pay", json!({})))?.thread_options().id("turns").start();
        same("whether it waits", matches!(thread.start("Pay.").outcome().await?, Outcome::Waiting(_)), true)?;
        thread.close().await?;
        let echo = Reply::from_fn(|request| Reply::text(request.outputs().concat()));
        let thread = agent(&self.there, echo)?.resume("turns").await?;
        thread.answer("call_1", Decision::Allow).await?;
        same("the answer", &*thread.go_on().finish().await?.text, "paid")?;
        Ok(thread.close().await?)
    }

    async fn listing(&self) -> Checked {
        let agent = Agent::builder(ScriptedModel::new([Reply::text("Done.").repeated()]));
        let agent = agent.thread_store(Arc::clone(&self.here)).build()?;
        // Ids that rise with time, since a file's time may not tell two writes apart.
        for (id, folder) in [("listed-1", "/a"), ("listed-2", "/b"), ("listed-3", "/a")] {
            let thread = agent.thread_options().id(id).folder(folder).start();
            thread.run(format!("I am {id}.")).await?;
            thread.close().await?;
        }
        let (threads, filter) =
            (Threads::new(Arc::clone(&self.there)), ThreadFilter::roots().with_folder("/a"));
        let found = match threads.find(&filter).await {
            Err(LogError::Unsupported(_)) => return Ok(()),
            found => found?,
        };
        let found: Vec<_> = found.iter().map(|it| (&*it.id, &*it.first_prompt, it.status)).collect();
        let done = ThreadStatus::Completed;
        same(
            "a folder's list",
            found,
            vec![("listed-3", "I am listed-3.", done), ("listed-1", "I am listed-1.", done)],
        )?;
        same(
            "the latest",
            threads.last_in("/b".as_ref()).await?.map(|it| it.id).as_deref(),
            Some("listed-2"),
        )?;
        same("the length of a limited list", threads.find(&filter.with_limit(1)).await?.len(), 1)
    }

    async fn deleting(&self) -> Checked {
        let log = self.write("deleted", &["old\n"]).await?;
        match self.there.delete("deleted").await {
            Err(LogError::Unsupported(_)) => return Ok(()),
            deleted => refused("deleting a log in use", deleted, LogError::InUse)?,
        }
        close(log).await?;
        self.there.delete("deleted").await?;
        refused("opening it", self.here.open("deleted").await, LogError::NotFound)?;
        close(self.write("deleted", &["new\n"]).await?).await?;
        same("a new log of that id", &*self.there.open("deleted").await?.1, b"new\n")
    }
}
