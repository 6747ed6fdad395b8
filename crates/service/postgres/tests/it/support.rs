use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use toolyard_postgres::{PostgresOptions, PostgresStore};
use toolyard_testkit::{Agent, NoArguments, Reply, ScriptedModel, json, tool_fn};

pub(crate) fn quick(url: impl Into<String>) -> PostgresOptions {
    PostgresStore::options(url).lease(Duration::from_secs(2))
}

pub(crate) fn pay() -> Reply {
    Reply::call("pay", json!({}))
}

pub(crate) fn echo() -> Reply {
    Reply::from_fn(|request| Reply::text(request.outputs().join("|")))
}

/// With how often its tool has run.
pub(crate) fn agent(
    store: PostgresStore,
    replies: impl IntoIterator<Item = Reply>,
) -> (Agent, Arc<AtomicUsize>) {
    let paid = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&paid);
    let tool = tool_fn("pay", "Pays.", move |_: NoArguments, _call| {
        count.fetch_add(1, SeqCst);
        async { Ok("paid") }
    });
    (Agent::builder(ScriptedModel::new(replies)).tool(tool).thread_store(store).build().unwrap(), paid)
}
