//! What a host says about requests, and what responses say about themselves.

use toolyard_testkit::*;

use crate::support::*;

#[tokio::test]
async fn a_host_forces_narrows_and_forbids_tools_without_changing_the_list() {
    let model = ScriptedModel::new([call("ping"), call("ping").and(call("left")), call("ping"), done()]);
    let choices = [ToolChoice::tool("ping"), ToolChoice::only(["left"]), ToolChoice::None, ToolChoice::Auto];
    let wanted = choices.clone();
    let agent = agent(&model)
        .control(move |_, control| control.tool_choice = wanted[control.step() as usize].clone());
    let options = agent.build().unwrap().thread_options();
    let thread = options.control(|_, control| _ = control.extra_body.insert("seed".into(), json!(7))).start();
    thread.run("Go.").await.unwrap();

    for (request, choice) in model.requests().iter().zip(choices) {
        assert_eq!(request.prompt().tool_choice, choice);
        assert_eq!(request.prompt().extra_body["seed"], 7);
        assert_eq!(request.prompt().tools, model.request(0).prompt().tools);
    }
    let outputs = model.last_request().outputs();
    assert_eq!(outputs[..2], ["pong", "Tool call not run: in this step you can call only `left`."]);
    assert_eq!(
        outputs[2..],
        ["null", "Tool call not run: no tool can be called in this step. Answer in words."]
    );
}

#[tokio::test]
async fn items_carry_the_provider_that_the_response_names() {
    let from = |provider| Reply::event(ModelEvent::Origin(Origin::new(provider, "model")));
    let (thread, model) = scripted([from("spare").and(call("ping")), done()]);
    thread.run("Go.").await.unwrap();
    let makers: Vec<_> = thread.history().iter().filter_map(|entry| entry.provider.clone()).collect();
    assert_eq!(makers, ["spare", &model.provider().id]);
}

#[tokio::test]
async fn the_budget_follows_the_window_that_a_response_states() {
    let mut completion = Completion::new(StopReason::Finished);
    (completion.usage, completion.context_window) = (Some(TokenUsage::new(100, 0)), Some(1000));
    let (thread, _) =
        scripted([done().and(Reply::event(ModelEvent::Completed(completion))), done().usage(200, 0)]);
    assert_eq!(thread.tokens_left(), None);
    thread.run("Go.").await.unwrap();
    assert_eq!(thread.tokens_left(), Some(800));
    thread.run("Again.").await.unwrap();
    assert_eq!(thread.tokens_left(), None);
}

fn situations(request: &Request) -> Vec<(usize, String)> {
    let texts = request.items().into_iter().enumerate().filter_map(|(index, item)| match item {
        ResponseItem::Message(message) => {
            Some((index, message.text().strip_prefix("<situation>\n")?.to_owned()))
        }
        _ => None,
    });
    texts.map(|(index, text)| (index, text.lines().next().unwrap().to_owned())).collect()
}

#[tokio::test]
async fn the_situation_is_said_once_and_again_when_it_changes_or_is_lost() {
    let model =
        ScriptedModel::new([done(), done(), done(), Reply::text("A summary."), call("reset"), done()]);
    let folder = tempfile::tempdir().unwrap();
    let builder = agent(&model).instructions("Be brief.").situation("In /a.");
    let agent = builder.thread_store(FileStore::new(folder.path())).build().unwrap();
    let id = {
        let thread = agent.thread();
        thread.run("One.").await.unwrap();
        thread.id().to_owned()
    };
    agent.resume(&id).await.unwrap().run("Two.").await.unwrap();
    assert_eq!(situations(&model.last_request()), [(0, "In /a.".into())]);

    let thread = agent.thread_options().situation("In /b.").resume(&id).await.unwrap();
    thread.run("Three.").await.unwrap();
    assert_eq!(situations(&model.last_request()), [(0, "In /a.".into()), (5, "In /b.".into())]);
    assert_eq!(model.last_request().prompt().instructions.as_deref(), Some("Be brief."));

    thread.compact().await.unwrap().unwrap();
    thread.run("Four.").await.unwrap();
    for request in &model.requests()[4..] {
        assert_eq!(situations(request), [(0, "In /b.".into())]);
    }
}

fn counting(replies: impl IntoIterator<Item = Reply>) -> (Thread, ScriptedModel, TurnInput) {
    let model = ScriptedModel::new(replies);
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    (agent(&model).build().unwrap().thread(), model, TurnInput::from("Count.").with_output_schema(schema))
}

#[tokio::test]
async fn an_answer_that_misses_its_schema_is_asked_for_once_more_without_tools() {
    for wrong in ["It is 3.", r#"{"n": "three"}"#, "```json\n{\"n\": 3}\n```"] {
        let (thread, model, input) = counting([call("ping"), Reply::text(wrong), Reply::text(r#"{"n":3}"#)]);
        assert_eq!(thread.run(input).await.unwrap().text, r#"{"n":3}"#);
        let choices: Vec<_> =
            model.requests().iter().map(|request| request.prompt().tool_choice.clone()).collect();
        assert_eq!(choices, [ToolChoice::Auto, ToolChoice::Auto, ToolChoice::None]);
        assert!(model.last_request().user_text().contains("does not fit its schema"));
    }
    let (thread, model, input) = counting([Reply::text(r#"{"n":3}"#)]);
    thread.run(input).await.unwrap();
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_second_miss_fails_the_turn() {
    let (thread, _, input) = counting([done().repeated()]);
    let Err(TurnError::Model(error)) = thread.run(input).await else { panic!("the answer is no JSON") };
    assert_eq!(error.kind(), ModelErrorKind::UnmetSchema);
}

#[tokio::test]
async fn an_answer_that_is_cut_off_fails_the_turn() {
    let (thread, _, input) = counting([Reply::text(r#"{"n"#).stop(StopReason::TokenLimit)]);
    assert!(thread.run(input).await.unwrap_err().to_string().contains("raise `max_output_tokens`"));
}
