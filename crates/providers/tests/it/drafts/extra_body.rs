use super::*;

#[tokio::test]
async fn the_prompts_fields_go_over_the_providers_and_both_over_the_clients() {
    for api in APIS {
        let provider = (unknown(api).extra_body("provider", json!({"sort": "price", "zdr": true})))
            .extra_body("provider", json!({"only": ["a"]}))
            .extra_body("temperature", Value::Null);
        let wire = Wire::new(provider, model(None), &[]).await.with(|client| client.temperature(0.5));
        let mut prompt = hello();
        prompt.extra_body.insert("provider".into(), json!({"sort": "latency"}));
        let body = wire.send(&prompt).await.body;
        assert_eq!(body["provider"], json!({"sort": "latency", "zdr": true, "only": ["a"]}));
        assert_eq!(body.get("temperature"), None);
    }
}

#[tokio::test]
async fn what_the_client_wrote_stays_unless_it_is_of_another_type() {
    let provider = (Provider::openai().extra_body("reasoning", json!({"mode": "pro"})))
        .extra_body("include", json!(["message.output_text.logprobs"]));
    let wire = Wire::new(provider, model(None), &[]).await.with(|client| client.reasoning_effort("low"));
    let body = wire.send(&hello()).await.body;
    assert_eq!(body["reasoning"], json!({"effort": "low", "mode": "pro"}));
    assert_eq!(body["include"], json!(["reasoning.encrypted_content", "message.output_text.logprobs"]));

    let provider = Provider::anthropic().extra_body("thinking", json!({"type": "between_tools"}));
    let wire = Wire::new(provider, model(Some(ReasoningForm::AlwaysAdaptive)), &[]).await;
    assert_eq!(wire.send(&hello()).await.body["thinking"], json!({"type": "between_tools"}));
}

#[tokio::test]
async fn a_field_that_the_client_needs_is_refused_by_name() {
    let wire = Wire::new(unknown(WireApi::Chat), model(None), &[]).await;
    for field in ["messages", "input", "system", "tools", "stream", "model", "n"] {
        let expected = format!("extra_body cannot set `{field}`");
        let error = wire.server.provider().extra_body(field, 1).client(model(None)).unwrap_err();
        assert!(error.to_string().contains(&expected), "{error}");
        let mut prompt = hello();
        prompt.extra_body.insert(field.into(), Value::Null);
        assert!(wire.error(&prompt).await.contains(&expected));
    }
    assert!(wire.bodies().is_empty());
}
