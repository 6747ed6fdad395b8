use ReasoningForm::{Adaptive, AlwaysAdaptive, Budget, BudgetOrAdaptive, Effort};
use toolyard_providers::ReasoningSummary;

use super::*;

async fn at_effort(provider: Provider, form: ReasoningForm, effort: &str) -> Sent {
    let wire = Wire::new(provider, model(Some(form)), &[]).await;
    wire.with(|client| client.reasoning_effort(effort)).send(&hello()).await
}

#[tokio::test]
async fn an_effort_takes_the_form_that_claude_knows() {
    let budget = |tokens| json!([{"type": "enabled", "budget_tokens": tokens}, null]);
    let shown = |effort| json!([{"type": "adaptive", "display": "summarized"}, effort]);
    let cases = [
        (Budget, "high", budget(16_000)),
        (Budget, "5", budget(1024)),
        (BudgetOrAdaptive, "8000", budget(8000)),
        (BudgetOrAdaptive, "xhigh", json!([{"type": "adaptive"}, "high"])),
        (Adaptive, "8000", shown("medium")),
        (Adaptive, "minimal", shown("low")),
        (Adaptive, "none", json!([{"type": "disabled"}, null])),
        (AlwaysAdaptive, "none", shown("low")),
        (ReasoningForm::None, "high", json!([null, null])),
    ];
    for (form, effort, expected) in cases {
        let sent = at_effort(Provider::anthropic(), form, effort).await;
        assert_eq!(
            json!([sent.body["thinking"], sent.body["output_config"]["effort"]]),
            expected,
            "{form:?} {effort}"
        );
        let lost = matches!(form, AlwaysAdaptive | ReasoningForm::None);
        assert_eq!(sent.warnings().contains("model_reasoning_effort"), lost);
    }
    let wire = Wire::new(Provider::anthropic(), model(Some(Budget)), &[]).await;
    assert!(
        wire.with(|client| client.reasoning_effort("hgih"))
            .error(&hello())
            .await
            .contains("low, medium, high")
    );
}

#[tokio::test]
async fn an_effort_is_translated_on_the_other_apis_too() {
    assert_eq!(at_effort(Provider::openai(), Effort, "30000").await.body["reasoning"]["effort"], "high");
    assert_eq!(at_effort(Provider::openai(), ReasoningForm::None, "high").await.body.get("reasoning"), None);
    assert_eq!(
        at_effort(Provider::openrouter(), AlwaysAdaptive, "none").await.body["reasoning_effort"],
        "low"
    );
    let body = at_effort(Provider::deepseek(), Effort, "none").await.body;
    assert_eq!((&body["thinking"], body.get("reasoning_effort")), (&json!({"type": "disabled"}), None));
}

#[tokio::test]
async fn the_output_limit_is_the_models_and_leaves_room_for_an_answer() {
    let mut known = model(Some(Budget));
    known.max_output_tokens = Some(64_000);
    let cases = [
        (None, 64_000, json!(16_000)),
        (Some(99_000), 64_000, json!(16_000)),
        (Some(9000), 9000, json!(4904)),
        (Some(500), 500, Value::Null),
    ];
    for (wanted, limit, budget) in cases {
        let wire = Wire::new(Provider::anthropic(), known.clone(), &[]).await;
        let wire = wire.with(|client| {
            wanted.into_iter().fold(client.reasoning_effort("high"), Client::max_output_tokens)
        });
        let sent = wire.send(&hello()).await;
        assert_eq!(
            [&sent.body["max_tokens"], &sent.body["thinking"]["budget_tokens"]],
            [&json!(limit), &budget]
        );
        assert_eq!(sent.warnings().contains("max_output_tokens"), wanted.is_some());
    }
}

#[tokio::test]
async fn a_temperature_that_the_model_refuses_is_left_out_with_a_warning() {
    let cases: [(_, _, _, &[&str], _); 6] = [
        (Provider::anthropic(), Some(Adaptive), "none", &[], false),
        (Provider::anthropic(), Some(Budget), "none", &[], true),
        (Provider::openai(), Some(Effort), "low", &[], false),
        (Provider::openai(), Some(Effort), "none", &[], true),
        (Provider::groq(), Some(Effort), "low", &[], true),
        (Provider::openai(), None, "low", &["Unsupported parameter: 'temperature'"], false),
    ];
    for (provider, form, effort, refusals, kept) in cases {
        let wire = Wire::new(provider, model(form), refusals).await;
        let sent = wire.with(|client| client.temperature(0.5).reasoning_effort(effort)).send(&hello()).await;
        assert_eq!(
            (sent.says("temperature"), sent.warnings().contains("`temperature`")),
            (kept, !kept),
            "{form:?}"
        );
    }
}

#[tokio::test]
async fn a_model_that_thinks_unasked_is_asked_to_show_it() {
    let cases = [
        (Provider::openai(), "model", Some(Effort), true),
        (Provider::openai(), "model", Some(ReasoningForm::None), false),
        (Provider::openai(), "model", None, false),
        (Provider::anthropic(), "model", Some(AlwaysAdaptive), true),
        (Provider::anthropic(), "claude-sonnet-5", Some(Adaptive), true),
        (Provider::anthropic(), "claude-opus-4-7", Some(Adaptive), false),
        (Provider::anthropic(), "model", Some(Budget), false),
    ];
    for (provider, name, form, asked) in cases {
        let mut model = model(form);
        model.name = name.into();
        let wire = Wire::new(provider, model, &[]).await;
        let body = wire.send(&hello()).await.body;
        let field = body.get("reasoning").or(body.get("thinking"));
        let forms = [json!({"summary": "auto"}), json!({"type": "adaptive", "display": "summarized"})];
        assert_eq!(field.map(|field| forms.contains(field)), asked.then_some(true), "{name} {form:?}");
        assert!(
            !wire
                .with(|client| client.reasoning_summary(ReasoningSummary::None))
                .send(&hello())
                .await
                .says("summar")
        );
    }
}

#[tokio::test]
async fn an_unverified_organisation_gets_its_answer_without_a_summary() {
    let refusal = "Your organization must be verified to generate reasoning summaries.";
    let wire = Wire::new(Provider::openai(), model(Some(Effort)), &[refusal]).await;
    assert_eq!(wire.send(&hello()).await.events, [finished()]);
    let wire = wire.with(|client| client.reasoning_summary(ReasoningSummary::Detailed));
    assert!(wire.send(&hello()).await.warnings().contains("model_reasoning_summary"));
    let asked: Vec<_> = wire.bodies().iter().map(|body| body.get("reasoning").is_some()).collect();
    assert_eq!(asked, [true, false, false]);
}

#[tokio::test]
async fn no_summary_hides_the_reasoning_that_a_server_sends_unasked() {
    let answer =
        Reply::events([json!({"choices": [{"delta": {"reasoning": "Hm."}, "finish_reason": "stop"}]})]);
    let wire = Wire::answering(unknown(WireApi::Chat), model(None), &[], answer).await;
    let events =
        wire.with(|client| client.reasoning_summary(ReasoningSummary::None)).send(&hello()).await.events;
    assert!(matches!(events[..], [ModelEvent::Item(ResponseItem::Reasoning(_)), ModelEvent::Completed(_)]));
}

#[tokio::test]
async fn a_model_that_cannot_think_with_tools_on_chat_keeps_its_tools() {
    let refusal = "To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    let mut newer = model(Some(Effort));
    newer.thinks_unasked = true;
    let openai = Provider::openai().wire_api(WireApi::Chat);
    let known = Wire::new(openai.clone(), newer.clone(), &[]).await;
    for wire in [known, Wire::new(unknown(WireApi::Chat), model(None), &[refusal]).await] {
        let sent = wire.send(&with_tools()).await;
        assert!(sent.body["reasoning_effort"] == "none" && sent.warnings().contains("wire_api"));
        assert!(!wire.send(&hello()).await.says("reasoning_effort"));
    }
    let wire =
        Wire::new(openai, newer, &["'reasoning_effort' does not support 'none' with this model"]).await;
    assert!(wire.error(&with_tools()).await.contains("set wire_api to `responses`"));
}
