use toolyard_extension_api::{BudgetScope, History, ModelInfo, async_trait, json};
use toolyard_testkit::{Compaction, CompactionError, Compactor, Reply, ScriptedModel};

use crate::{call, with_every_gate_open};

/// Declines, so that a context with nothing left can be seen.
struct NoCompaction;

#[async_trait]
impl Compactor for NoCompaction {
    async fn compact(&self, compaction: &Compaction) -> Result<History, CompactionError> {
        Ok(compaction.history().clone())
    }
}

fn info(scope: BudgetScope, window: Option<u64>, limit: Option<u64>) -> ModelInfo {
    let mut info = ModelInfo::new("scripted");
    info.auto_compact_token_limit_scope = scope;
    (info.context_window, info.auto_compact_token_limit) = (window, limit);
    info
}

fn ask() -> Reply {
    Reply::call("get_context_remaining", json!({})).id("left")
}

/// What the model is told when its first request had 2,000 tokens of input, and 3,500 are now in use.
async fn told(info: ModelInfo) -> String {
    let replies = [Reply::text("One.").usage(2000, 100), ask().usage(3000, 500), Reply::text("Ok.")];
    let model = ScriptedModel::new(replies).with_info(info);
    let thread = with_every_gate_open(&model).compactor(NoCompaction).build().unwrap().thread();
    thread.run("First").await.unwrap();
    thread.run("Second").await.unwrap();
    model.request(2).output("left")
}

#[tokio::test]
async fn what_is_left_follows_the_scope_and_the_limits() {
    use BudgetScope::{BodyAfterPrefix, Total};
    for (scope, window, limit, left) in [
        (Total, Some(20_000), Some(10_000), "6500"),
        (Total, None, Some(10_000), "6500"),
        (Total, Some(10_000), None, "5500"),
        (Total, Some(20_000), Some(3_000), "0"),
        (Total, None, None, "unknown"),
        (BodyAfterPrefix, Some(20_000), Some(10_000), "8500"),
        (BodyAfterPrefix, None, Some(10_000), "8500"),
        (BodyAfterPrefix, Some(11_000), Some(10_000), "7500"),
        (BodyAfterPrefix, Some(20_000), Some(1_000), "0"),
        (BodyAfterPrefix, None, None, "unknown"),
    ] {
        let expected = format!("You have {left} tokens left in this context window.");
        assert_eq!(told(info(scope, window, limit)).await, expected, "{scope:?} {window:?} {limit:?}");
    }
}

#[tokio::test]
async fn a_script_gets_a_required_field_that_may_be_null() {
    for (limit, left) in [(Some(10_000), json!(6500)), (None, json!(null))] {
        let model = ScriptedModel::new([Reply::text("Hi.").usage(3000, 500)]);
        let agent = with_every_gate_open(&model.with_info(info(BudgetScope::Total, None, limit)));
        let thread = agent.build().unwrap().thread();
        thread.run("Hi").await.unwrap();
        let report = call(&thread, "get_context_remaining", json!({})).await;
        assert_eq!(report.value, Some(json!({"tokens_left": left})));

        let router = thread.plan().await;
        let tool = router.plan().get("get_context_remaining").unwrap();
        let schema = json!(tool.spec().functions()[0].output_schema);
        assert_eq!(schema["required"], json!(["tokens_left"]));
        assert_eq!(schema["properties"]["tokens_left"]["type"], json!(["integer", "null"]));
    }
}

#[tokio::test]
async fn a_new_window_drops_the_conversation_and_has_its_own_prefix() {
    let model = ScriptedModel::new([
        Reply::call("new_context", json!({})).id("reset").usage(5000, 100),
        Reply::text("Fresh.").usage(700, 50),
    ])
    .with_info(info(BudgetScope::BodyAfterPrefix, None, Some(10_000)));
    let thread = with_every_gate_open(&model).build().unwrap().thread();
    thread.run("The old task").await.unwrap();
    let outline = model.request(1).outline().join("\n");
    assert!(!outline.contains("The old task") && !outline.contains("reset"), "{outline}");
    assert_eq!(
        call(&thread, "get_context_remaining", json!({})).await.value,
        Some(json!({"tokens_left": 9950}))
    );
    assert_eq!(
        call(&thread, "new_context", json!({})).await.text(),
        "A new context window will start without summarizing conversation history."
    );
}
