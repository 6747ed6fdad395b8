use tempfile::TempDir;
use toolyard_agent::FileStore;
use toolyard_search::Search;

use crate::*;

const KEY: &str = "dynamic.declarations";

fn state(thread: &Thread) -> Arc<dyn SavedState> {
    thread.context().capabilities().get::<dyn SavedState>().unwrap()
}

#[tokio::test]
async fn a_resumed_thread_has_its_tools_until_it_is_given_others() {
    let folder = TempDir::new().unwrap();
    let model = ScriptedModel::new([Reply::text("Done.").repeated()]);
    let options = || {
        let agent = agent(&model).extension(Search::new()).thread_store(FileStore::new(folder.path()));
        agent.build().unwrap().thread_options().capability::<dyn DynamicClient>(Client::saying(""))
    };
    let offered = async |thread: Thread| {
        thread.run("Go").await.unwrap();
        model.last_request().tool_names()
    };
    let resume = async || options().resume("t").await.unwrap();
    let resume_with = async |tools: Declarations| options().data(tools).resume("t").await.unwrap();

    assert_eq!(offered(options().id("t").data(declarations()).start()).await, ["lookup", "tool_search"]);
    assert_eq!(offered(resume().await).await, ["lookup", "tool_search"]);
    assert_eq!(offered(resume_with(declare(&[function("other")])).await).await, ["other"]);
    assert_eq!(offered(resume().await).await, ["other"]);
    assert!(offered(resume_with(Declarations::default()).await).await.is_empty());
    assert!(offered(resume().await).await.is_empty());

    let log = std::fs::read_to_string(folder.path().join("t.jsonl")).unwrap();
    assert_eq!(log.matches(KEY).count(), 3, "each set is written once");
}

async fn holding(record: &Value) -> Probe {
    let agent = agent(&ScriptedModel::default()).capability::<dyn DynamicClient>(Client::saying(""));
    let probe = Probe::new(agent);
    state(probe.thread()).set(KEY, record.clone()).await.unwrap();
    probe
}

#[tokio::test]
async fn version_1_is_read() {
    let record = json!({"version": 1, "tools": [namespace("crm", &[deferred("invoices")])]});
    assert_eq!(holding(&record).await.plan().await.registered(), ["crm.invoices"]);
}

#[tokio::test]
async fn version_2_is_read_and_written_with_the_order_and_digits_of_its_schemas() {
    let record: Value = serde_json::from_str(include_str!("../fixtures/declarations-v2.json")).unwrap();
    let tools = record["tools"].as_str().unwrap();
    let router = holding(&record).await.thread().plan().await;
    let schema = &router.plan().get("crm.invoices").unwrap().spec().functions()[0].parameters;
    assert!(tools.contains(&format!(r#""inputSchema":{schema},"#)), "{schema}");

    let probe = holding(&Value::Null).await;
    probe.thread().context().data().insert(Declarations::from_exact(&Json::parse(tools).unwrap()).unwrap());
    probe.plan().await;
    assert_eq!(state(probe.thread()).get(KEY), Some(record));
}

#[tokio::test]
async fn a_record_that_cannot_be_read_is_reported_and_kept() {
    for (record, cause) in [
        (json!({"version": 3}), "they have format version 3, and this release reads up to 2"),
        (json!({"version": 2, "tools": "[{"}), "they are damaged"),
        (json!([]), "they have no format version"),
        (json!({"version": 1, "tools": [function("mcp")]}), "the dynamic tool `mcp` is refused"),
    ] {
        let probe = holding(&record).await;
        let warnings = probe.plan().await.diagnostics().join("\n");
        assert!(warnings.contains(&format!("saved dynamic tools are not offered: {cause}")), "{warnings}");
        assert_eq!(state(probe.thread()).get(KEY), Some(record));
    }
}
