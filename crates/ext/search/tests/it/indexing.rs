use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use toolyard_extension_api::{ToolSearch, json};
use toolyard_search::{Document, Index, Ranker, Search};
use toolyard_testkit::Probe;

use crate::support::{Shelf, found};

/// Prefers later tools, and records where each build ran.
#[derive(Clone, Default)]
struct Backwards(Arc<Mutex<Vec<ThreadId>>>);

struct Places(usize);

impl Ranker for Backwards {
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
        self.0.lock().unwrap().push(thread::current().id());
        Box::new(Places(documents.len()))
    }
}

impl Index for Places {
    fn scores(&self, query: &str) -> Vec<f32> {
        assert_ne!(query, "panic");
        (1..=self.0).map(|place| place as f32).collect()
    }
}

#[tokio::test]
async fn one_index_is_built_off_the_runtime_for_each_set_of_tools() {
    let (ranker, shelf) = (Backwards::default(), Shelf::of(["a", "b", "c"], "Text."));
    let search = Search::new().ranker(ranker.clone());
    let agent = Probe::agent().extension(search).extension(shelf.clone()).build().unwrap();
    let (one, two) = (Probe::of_thread(agent.thread_options()), Probe::of_thread(agent.thread_options()));
    let builds = || ranker.0.lock().unwrap().clone();
    let plan = one.plan().await;
    assert_eq!(builds(), []);

    let (first, second) =
        tokio::join!(found(&one, json!({"query": "x"})), found(&two, json!({"query": "a"})));
    assert_eq!([first, second], [["c", "b", "a"], ["a", "c", "b"]]);
    let lent = plan.router().step().capability::<dyn ToolSearch>().unwrap();
    let index = lent.index(["a", "b", "c", "tool_search"].map(|name| plan.tool(name).clone()).into());
    assert_eq!(index.search("x", Some(1)).await.unwrap(), [plan.tool("c").spec().clone()]);
    assert_eq!(builds().len(), 1);

    shelf.remove("c");
    assert_eq!(found(&two, json!({"query": "x"})).await, ["b", "a"]);
    shelf.0.lock().unwrap()[0].1 = "Other text.".into();
    found(&one, json!({"query": "x"})).await;
    assert_eq!(builds().len(), 3);
    assert!(!builds().contains(&thread::current().id()));
}

#[tokio::test]
async fn a_rankers_panic_costs_one_search() {
    let search = Search::new().ranker(Backwards::default());
    let probe = Probe::new(Probe::agent().extension(search).extension(Shelf::of(["a"], "Text.")));
    assert!(probe.call("tool_search", json!({"query": "panic"})).await.text().contains("ranker stopped"));
    assert_eq!(found(&probe, json!({"query": "x"})).await, ["a"]);
}
