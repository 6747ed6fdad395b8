use std::time::Duration;

use toolyard_code_mode::CodeMode;

use crate::*;

const PIXEL: &str = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

fn calling_lookup() -> ScriptedModel {
    ScriptedModel::new([Reply::call("lookup", json!({"id": 7})), Reply::text("Done.")])
}

/// The request that follows a call of `lookup`. The scripted model refuses one whose calls and outputs do not pair up.
async fn after(client: Arc<dyn DynamicClient>) -> Request {
    let model = calling_lookup();
    options(agent(&model), client).start().run("Go").await.unwrap();
    model.request(1)
}

fn with_image(url: &str, success: bool) -> Arc<Client> {
    let items = json!([{"type": "inputText", "text": "Ada"}, {"type": "inputImage", "imageUrl": url}]);
    Client::new(Ok(json!({"contentItems": items, "success": success})))
}

fn output_body(request: &Request) -> Value {
    json!(request.items().last().unwrap())["output"].clone()
}

/// Never answers.
struct Silent(Pause);

#[async_trait]
impl DynamicClient for Silent {
    async fn call(&self, _call: &ToolInvocation, _arguments: Value) -> Result<DynamicAnswer, ToolError> {
        self.0.wait().await;
        Ok(DynamicAnswer::text("too late"))
    }
}

#[tokio::test]
async fn the_client_gets_the_call_and_the_model_its_answer() {
    let client = Client::saying("Ada");
    let request = after(client.clone()).await;
    assert_eq!(client.calls(), [r#"lookup {"id":7}"#]);
    assert_eq!((request.output("call_1").as_str(), request.failed("call_1")), ("Ada", false));
}

#[tokio::test]
async fn arguments_that_miss_the_schema_never_reach_the_client() {
    let client = Client::saying("Ada");
    let probe = Probe::of_thread(options(agent(&ScriptedModel::default()), client.clone()));
    assert!(probe.call("lookup", json!({"id": "seven"})).await.text().contains("`id`"));
    assert!(client.calls().is_empty());
    probe.check_contract("lookup", [json!({"id": 7})]).await.unwrap();
}

#[tokio::test]
async fn every_kind_of_failure_reaches_the_model_with_its_cause() {
    let answer = |items, success| Client::new(Ok(json!({"contentItems": items, "success": success})));
    let invalid = |fault| format!("dynamic tool response was invalid: {fault}");
    for (client, expected) in [
        (
            answer(json!([{"type": "inputText", "text": "no such customer"}]), json!(false)),
            "Tool call failed: no such customer".to_owned(),
        ),
        (answer(json!([]), json!(false)), "Tool call failed: the client gave no reason".into()),
        (Client::new(Err("the client disconnected")), "Tool call failed: the client disconnected".into()),
        (Client::new(Ok(json!("Ada"))), invalid("`contentItems` must be an array")),
        (answer(json!([]), json!("yes")), invalid("`success` must be true or false")),
        (
            answer(json!([{"type": "inputText"}]), json!(true)),
            invalid("`contentItems[0].text` must be a string"),
        ),
        (
            answer(json!([7]), json!(true)),
            invalid("`contentItems[0].type` must be `inputText` or `inputImage`"),
        ),
        (
            with_image("https://example.invalid/a.png", true),
            "remote image URLs are not supported; use an inline data URL instead".into(),
        ),
    ] {
        let request = after(client).await;
        let output = request.output("call_1");
        assert!(output.starts_with(&expected) && request.failed("call_1"), "{output}");
    }
}

#[tokio::test]
async fn a_bad_image_becomes_a_note_and_the_rest_of_the_answer_stays() {
    for (url, cause) in [
        ("data:image/png;base64,", "it is empty"),
        ("data:image/png;base64,%", "its data is not base64"),
        ("data:image/png;base64,iVBORw0KGgo=", "it is damaged"),
        ("data:image/svg+xml;base64,AAAA", "it is not a PNG"),
    ] {
        let output = after(with_image(url, true)).await.output("call_1");
        assert!(output.starts_with(&format!("Ada\n[An image was left out: {cause}")), "{output}");
    }
}

#[tokio::test]
async fn an_inline_image_reaches_a_model_that_can_see_it() {
    let parts =
        [json!({"type": "input_text", "text": "Ada"}), json!({"type": "input_image", "image_url": PIXEL})];
    assert_eq!(output_body(&after(with_image(PIXEL, true)).await), json!(parts));

    let marker = json!({"type": "input_text", "text": "Tool call failed: "});
    assert_eq!(output_body(&after(with_image(PIXEL, false)).await), json!([marker, parts[0], parts[1]]));

    let model = calling_lookup().edit_info(|info| info.input_modalities = vec![Modality::Text]);
    options(agent(&model), with_image(PIXEL, true)).start().run("Go").await.unwrap();
    assert_eq!(
        model.request(1).output("call_1"),
        "Ada\nimage content omitted because you do not support image inputs"
    );
}

#[test]
fn an_answer_built_in_rust_equals_its_json_form() {
    let built = DynamicAnswer::text("Ada").with_image(PIXEL).unwrap().failed();
    assert_eq!(built, DynamicAnswer::from_json(with_image(PIXEL, false).answer.as_ref().unwrap()).unwrap());
    assert!(!built.is_success());
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_times_out_and_frees_the_gate() {
    let calls = Reply::call("lookup", json!({})).and(Reply::call("ping", json!({})));
    let model = ScriptedModel::new([calls, Reply::text("Done.")]);
    let agent = Agent::builder(model.clone())
        .extension(DynamicTools::new().timeout(Duration::from_secs(9)))
        .tool(tool_fn("ping", "Answer.", |_: NoArguments, _| async { Ok("pong") }));
    options(agent, Arc::new(Silent(Pause::default()))).start().run("Go").await.unwrap();
    let request = model.request(1);
    assert!(request.output("call_1").starts_with("Tool call timed out after 9") && request.failed("call_1"));
    assert!(request.output("call_2").contains("pong"));
}

#[tokio::test]
async fn a_cancel_in_mid_call_leaves_a_paired_history() {
    let (model, pause) = (calling_lookup(), Pause::default());
    let thread = options(agent(&model), Arc::new(Silent(pause.clone()))).start();
    let turn = thread.start("Go");
    pause.reached().await;
    turn.cancel();
    turn.finish().await.unwrap_err();
    thread.run("Go on").await.unwrap();
    assert!(model.request(1).output("call_1").starts_with("aborted by user"));
}

async fn script(client: Arc<Client>, source: &str) -> String {
    let model = ScriptedModel::new([Reply::custom_call("exec", source), Reply::text("Done.")]);
    let agent = agent(&model).extension(CodeMode::new()).feature(Feature::CODE_MODE_ONLY, true);
    options(agent, client).start().run("Go").await.unwrap();
    model.request(1).output("call_1")
}

#[tokio::test]
async fn scripts_call_direct_and_deferred_tools() {
    let client = Client::saying("Ada");
    let source = "text(await tools.lookup({id: 1}) + '+' + await tools.crm__invoices({id: 2}))";
    let output = script(client.clone(), source).await;
    assert!(output.contains("Ada+Ada"), "{output}");
    assert_eq!(client.calls(), [r#"lookup {"id":1}"#, r#"crm.invoices {"id":2}"#]);
}

#[tokio::test]
async fn a_script_gets_images_and_an_exception_for_a_failure() {
    let source = "try { const r = await tools.lookup({}); text(r.text + ' ' + r.images[0]) } \
        catch (error) { text('caught ' + error.message) }";
    let output = script(with_image(PIXEL, true), source).await;
    assert!(output.contains(&format!("Ada {PIXEL}")), "{output}");
    let output = script(with_image(PIXEL, false), source).await;
    assert!(output.contains("caught ") && output.contains("Ada"), "{output}");
}

/// Lets only the customer 7 be looked up.
struct Guard;

#[async_trait]
impl ToolHook for Guard {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        Ok(if call.input()["id"] == 7 {
            BeforeCall::Allow
        } else {
            BeforeCall::Block("Not that one.".into())
        })
    }
}

#[tokio::test]
async fn a_call_that_a_hook_blocks_never_reaches_the_client() {
    let calls = [7, 8].map(|id| Reply::call("lookup", json!({"id": id})));
    let model = ScriptedModel::new([calls.into_iter().collect(), Reply::text("Done.")]);
    let client = Client::saying("Ada");
    options(agent(&model).hook(Guard), client.clone()).start().run("Go").await.unwrap();
    assert_eq!(model.request(1).outputs(), ["Ada", "Not that one."]);
    assert_eq!(client.calls(), [r#"lookup {"id":7}"#]);
}
