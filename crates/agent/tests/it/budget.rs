//! The token accounting, and new context windows.

use toolyard_testkit::*;

use crate::support::*;

/// Declines, so that a context with nothing left can be seen.
struct NoCompaction;

#[async_trait]
impl Compactor for NoCompaction {
    async fn compact(&self, compaction: &Compaction) -> Result<History, CompactionError> {
        Ok(compaction.history().clone())
    }
}

fn metered(
    scope: BudgetScope,
    window: Option<u64>,
    limit: Option<u64>,
    replies: Vec<Reply>,
) -> (Thread, ScriptedModel) {
    let model = ScriptedModel::new(replies).edit_info(|info| {
        info.auto_compact_token_limit_scope = scope;
        (info.context_window, info.auto_compact_token_limit) = (window, limit);
    });
    (agent(&model).compactor(NoCompaction).build().unwrap().thread(), model)
}

#[tokio::test(start_paused = true)]
async fn a_tool_the_event_and_the_host_get_one_answer_in_both_scopes() {
    use BudgetScope::{BodyAfterPrefix, Total};
    // The first request has 2,000 tokens, and the window comes to hold 3,500.
    for (scope, window, limit, expected) in [
        (Total, Some(20_000), Some(10_000), Some(6500)),
        (Total, Some(10_000), None, Some(5500)),
        (Total, None, Some(3000), Some(0)),
        (Total, None, None, None),
        (BodyAfterPrefix, Some(20_000), Some(10_000), Some(8500)),
        (BodyAfterPrefix, Some(11_000), Some(10_000), Some(7500)),
        (BodyAfterPrefix, None, Some(10_000), Some(8500)),
        (BodyAfterPrefix, None, Some(1000), Some(0)),
        (BodyAfterPrefix, Some(3000), Some(10_000), Some(0)),
        (BodyAfterPrefix, None, None, None),
    ] {
        let pause = Pause::new();
        let asking = call("left").and(Reply::pause(&pause)).usage(3000, 500);
        let replies = vec![call("ping").usage(2000, 100), asking, done().usage(3400, 100)];
        let (thread, model) = metered(scope, window, limit, replies);
        let mut turn = thread.start("Go.");
        // The call is running before its response says what it cost.
        settle().await;
        pause.release();
        let events = events(&mut turn).await;
        let counted = &events.iter().rfind(|event| event["type"] == "token_count").unwrap()["tokens_left"];
        let answers = json!([model.request(2).output_json("call_2"), counted, thread.tokens_left()]);
        assert_eq!(answers, json!([expected, expected, expected]), "{scope:?} {window:?} {limit:?}");
    }
}

#[tokio::test]
async fn what_no_provider_has_counted_is_estimated() {
    let image = crate::images::picture(64, 64);
    for (part, tokens) in [(ContentItem::text("x".repeat(40_000)), 10_000), (image, 1500)] {
        let (thread, _) =
            metered(BudgetScope::Total, None, Some(50_000), vec![done().usage(900, 100), done()]);
        thread.run("Go.").await.unwrap();
        thread.run(Message::new(MessageRole::User, vec![part])).await.unwrap();
        let estimated = 49_000 - thread.tokens_left().unwrap();
        assert!((tokens..tokens + 50).contains(&estimated), "{estimated}");
    }
}

#[tokio::test]
async fn a_new_window_has_no_past_and_a_baseline_of_its_own() {
    let replies = vec![call("reset").and(call("ping")).usage(5000, 100), call("left").usage(300, 50), done()];
    let (thread, model) = metered(BudgetScope::BodyAfterPrefix, None, Some(1000), replies);
    let events = events(&mut thread.start("Go.")).await;
    assert_eq!(events.iter().filter(|event| event["type"] == "context_reset").count(), 1);
    assert_eq!(outline(&model), ["user: <new_context>", "call call_3 left", "output call_3"]);
    assert_eq!(model.request(2).output("call_3"), "950");
}

#[tokio::test(start_paused = true)]
async fn a_new_window_spares_input_that_the_model_has_not_read() {
    let (thread, model) = scripted([call("reset").and(Reply::hang()), done()]);
    let turn = thread.start("Go.");
    settle().await;
    thread.steer("Also.").unwrap();
    drop(turn);
    soon(thread.run("Again.")).await.unwrap();
    assert_eq!(
        outline(&model),
        ["user: <new_context>", "user: Also.", "user: <turn_aborted>", "user: Again."]
    );
}

#[tokio::test]
async fn another_model_brings_its_own_limit() {
    let (thread, _) = metered(BudgetScope::Total, None, Some(5000), vec![done().usage(900, 100)]);
    thread.run("Go.").await.unwrap();
    thread.set_model(ScriptedModel::default().edit_info(|info| info.context_window = Some(10_000)));
    assert_eq!(thread.tokens_left(), Some(8000));
}
