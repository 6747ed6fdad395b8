//! A parent's and a child's log as `toolyard serve` wrote them, with the records that extensions keep there.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard::dynamic::{DynamicAnswer, DynamicClient};
use toolyard::{
    Agent, CancellationToken, Defaults, FileStore, Thread, ToolError, ToolInvocation, async_trait,
};
use toolyard_testkit::{Reply, ScriptedModel};

const PARENT: &str = "01a2b18d-cbe6-72a5-9372-fe214fb3e2e1";
const CHILD: &str = "01a2b18d-d00c-7218-9196-5d2c5528517b";

struct Client;

#[async_trait]
impl DynamicClient for Client {
    async fn call(&self, call: &ToolInvocation, _arguments: Value) -> Result<DynamicAnswer, ToolError> {
        let text = json!({"type": "inputText", "text": format!("{} ran", call.tool())});
        DynamicAnswer::from_json(&json!({"contentItems": [text], "success": true}))
    }
}

fn log(id: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/threads-v1");
    fs::read_to_string(folder.join(format!("{id}.jsonl"))).unwrap()
}

async fn resume(parent_log: String) -> (Thread, ScriptedModel, TempDir) {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([Reply::text("Ok.").repeated()]));
    for (id, log) in [(PARENT, parent_log), (CHILD, log(CHILD))] {
        fs::write(folder.path().join(format!("{id}.jsonl")), log).unwrap();
    }
    let agent = Agent::builder(model.clone())
        .extension(Defaults::new())
        .capability::<dyn DynamicClient>(Arc::new(Client))
        .thread_store(FileStore::new(folder.path()));
    (agent.build().unwrap().resume(PARENT).await.unwrap(), model, folder)
}

async fn call(thread: &Thread, tool: &str, arguments: Value) -> String {
    thread.call(tool, &arguments.to_string(), CancellationToken::new()).await.unwrap().text()
}

#[tokio::test]
async fn a_log_of_format_1_gives_back_its_history_its_mark_and_its_waiting_message() {
    let (thread, model, _folder) = resume(log(PARENT)).await;
    let record = |line: usize| {
        let mut record: Value = log(PARENT).lines().nth(line - 1).unwrap().parse().unwrap();
        record.as_object_mut().unwrap().remove("type");
        record
    };
    // A step's outputs follow its calls.
    assert_eq!(json!(thread.history()), json!([2, 4, 5, 6, 8, 10, 7, 9, 12, 14, 16, 19, 21].map(record)));
    assert!(thread.context().has_outside_content());

    thread.run("Go on.").await.unwrap();
    let outline = model.request(0).outline();
    assert!(outline[outline.len() - 2].starts_with("user: <subagent_notification>"), "{outline:?}");
}

#[tokio::test]
async fn dynamic_tools_of_version_1_are_offered_and_run() {
    let (thread, model, _folder) = resume(log(PARENT)).await;
    thread.run("Go on.").await.unwrap();
    assert!(model.request(0).offers("lookup"));
    assert_eq!(call(&thread, "crm.invoices", json!({"id": 7})).await, "crm.invoices ran");
    assert!(call(&thread, "lookup", json!({"id": "seven"})).await.contains("integer"));
}

#[tokio::test]
async fn a_child_of_version_1_goes_on_with_its_conversation() {
    let (thread, model, _folder) = resume(log(PARENT)).await;
    let resumed = call(&thread, "multi_agent_v1.resume_agent", json!({"id": CHILD})).await;
    assert!(resumed.starts_with(r#"{"status":"#), "{resumed}");
    call(&thread, "multi_agent_v1.send_input", json!({"target": CHILD, "message": "Again."})).await;
    let request = model.wait_for_request(0).await;
    assert_eq!(request.outline(), ["user: Count.", "assistant: Done.", "user: Again."]);
}

#[tokio::test]
async fn a_child_of_a_newer_version_is_refused_for_that_reason() {
    let (thread, _, _folder) =
        resume(log(PARENT).replace(r#""model":null,"version":1"#, r#""version":2"#)).await;
    assert_eq!(
        call(&thread, "multi_agent_v1.resume_agent", json!({"id": CHILD})).await,
        format!(
            "agent {CHILD} was saved in format version 2, and this release reads version 1. Spawn a new agent."
        )
    );
}
