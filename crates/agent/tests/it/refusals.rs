//! What a thread does when its provider refuses.

use toolyard_testkit::*;

use crate::support::*;

const DOT: &str = "https://example.com/dot.png";

fn thought(text: &str, bound: bool) -> Reply {
    let mut fields = json!({"type": "reasoning", "t": text});
    if bound {
        fields[OpaqueItem::BOUND_TO] = json!("prefix");
    }
    Reply::item(serde_json::from_value(fields).unwrap())
}

fn thoughts(request: &Request) -> Vec<String> {
    request.items().iter().filter_map(|item| Some(item.extra()?.get("t")?.as_str()?.to_owned())).collect()
}

/// Refuses every request for which `fault` has an error.
#[derive(Clone)]
struct Picky(ScriptedModel, fn(&Prompt) -> Option<ModelError>);

#[async_trait]
impl ModelClient for Picky {
    fn model(&self) -> &ModelInfo {
        self.0.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.0.provider()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        self.1(prompt).map_or(Ok(()), Err)?;
        self.0.stream(prompt).await
    }
}

fn place(prompt: &Prompt, text: &str) -> Option<usize> {
    prompt.input.items().position(|item| json!(item).to_string().contains(text))
}

#[tokio::test]
async fn refused_reasoning_goes_with_all_that_followed_it_and_stays_out_after_a_resume() {
    let replies = ["first", "stale", "third"].map(|text| thought(text, false).and(call("ping")));
    let model = ScriptedModel::new(replies.into_iter().chain([done(), done()]));
    let picky = Picky(model.clone(), |prompt| {
        let index = place(prompt, "third").and(place(prompt, "stale"))?;
        Some(ModelError::new(ModelErrorKind::StaleReasoning, "bound").with_refused(Refused::Entry(index)))
    });
    let folder = tempfile::tempdir().unwrap();
    let agent = agent(&picky).thread_store(FileStore::new(folder.path())).build().unwrap();
    let thread = agent.thread();
    let id = thread.id().to_owned();
    thread.run("Go.").await.unwrap();
    assert_eq!(thoughts(&model.last_request()), ["first"]);
    assert_eq!(model.last_request().outputs(), ["pong"; 3]);

    drop(thread);
    let resumed = agent.resume(&id).await.unwrap();
    assert!(!json!(resumed.history()).to_string().contains("stale"));
}

#[tokio::test]
async fn reasoning_that_is_refused_without_a_place_all_goes_with_the_ids_that_hang_on_it() {
    let call =
        json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "ping", "arguments": "{}"});
    let model = ScriptedModel::new([
        thought("a", false).and(Reply::item(serde_json::from_value(call).unwrap())),
        Reply::refuse(ModelErrorKind::StaleReasoning, "it cannot be decrypted"),
        done(),
    ]);
    agent(&model).build().unwrap().thread().run("Go.").await.unwrap();
    assert_eq!(thoughts(&model.last_request()), [""; 0]);
    assert!(!json!(model.last_request().items()).to_string().contains("fc_1"));
}

#[tokio::test]
async fn a_refused_image_becomes_a_note_with_a_warning_and_one_retry() {
    let refused = || Reply::refuse(ModelErrorKind::InvalidImage, "Could not process image");
    let (thread, model) = scripted([thought("a", true).and(call("ping")), refused(), done(), refused()]);
    let input = Message::new(MessageRole::User, vec![ContentItem::text("See."), ContentItem::image(DOT)]);
    let events = events(&mut thread.start(input)).await;
    let warning = events.iter().find(|event| event["type"] == "diagnostic").unwrap();
    assert!(warning["message"].as_str().unwrap().contains("Could not process image"));
    assert_eq!(events.last().unwrap()["outcome"], "completed");
    assert_eq!(
        model.last_request().user_text(),
        "See.[An image was left out: the model's provider refused it.]"
    );
    assert_eq!(thoughts(&model.last_request()), [""; 0], "it was bound to the image");

    let Err(TurnError::Model(error)) = thread.run("Again.").await else { panic!("there is nothing to mend") };
    assert_eq!(error.kind(), ModelErrorKind::InvalidImage);
}

#[tokio::test]
async fn a_found_tool_whose_spec_is_refused_leaves_the_search() {
    let hits = ["good", "bad"].map(|name| json!(ToolSpec::function(name, "", Schema::no_parameters())));
    let history = History::from_iter([
        ResponseItem::user("Find."),
        ResponseItem::ToolSearchCall(ToolSearchCall::new("s", json!({"query": "q"}))),
        ResponseItem::ToolSearchOutput(ToolSearchOutput::completed("s", hits.into())),
    ]);
    let model = ScriptedModel::new([done()]);
    let picky = Picky(model.clone(), |prompt| {
        let error = ModelError::new(ModelErrorKind::InvalidRequest, "Invalid schema");
        place(prompt, "bad").map(|_| error.with_refused(Refused::Tool("bad".into())))
    });
    let tool = |name| tool_fn(name, "Do.", |_: NoArguments, _| async { Ok(1) });
    let agent = Agent::builder(picky).tool(tool("good")).tool(tool("bad")).build().unwrap();
    agent.thread_options().history(history).start().run("Go.").await.unwrap();
    assert!(place(model.last_request().prompt(), "good").is_some());
}

#[tokio::test]
async fn a_refusal_ends_the_turn_with_a_warning_and_stops_its_calls() {
    let (thread, model) = scripted([call("hang").and(call("ping")).stop(StopReason::ContentFilter)]);
    let events = events(&mut thread.start("Go.")).await;
    assert!(
        events.iter().any(|event| event["message"].as_str().is_some_and(|text| text.contains("refused")))
    );
    assert!(events.iter().all(|event| event["output"] != "pong"));
    assert_eq!(events.last().unwrap()["stop"], "content_filter");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_policy_block_stops_the_calls_and_is_never_retried() {
    let (thread, model) =
        scripted([call("hang").and(Reply::error(ModelErrorKind::PolicyBlock, "no")), done()]);
    let Err(TurnError::Model(error)) = soon(thread.run("Go.")).await else { panic!("the turn must fail") };
    assert_eq!((error.kind(), model.requests().len()), (ModelErrorKind::PolicyBlock, 1));
}

#[tokio::test]
async fn an_answer_that_the_provider_could_not_hold_to_its_schema_is_tried_once_more() {
    let unmet = || Reply::error(ModelErrorKind::UnmetSchema, "it never matched");
    let (thread, model) = scripted([unmet(), done(), unmet(), unmet(), done()]);
    assert_eq!(thread.run("Go.").await.unwrap().text, "Done.");
    assert!(matches!(thread.run("Go.").await, Err(TurnError::Model(_))));
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn compaction_drops_bound_reasoning_and_keeps_other() {
    let long = Reply::text("word ".repeat(2000));
    let (thread, model) = scripted([
        long,
        thought("bound", true).and(thought("free", false)).and(done()),
        Reply::text("A summary."),
        done(),
    ]);
    for input in ["One.", "Two."] {
        thread.run(input).await.unwrap();
    }
    thread.compact().await.unwrap().unwrap();
    thread.run("Three.").await.unwrap();
    assert_eq!(thoughts(&model.last_request()), ["free"]);
}
