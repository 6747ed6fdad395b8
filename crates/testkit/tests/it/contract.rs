use serde_json::Value;
use toolyard_testkit::*;

type Handler = fn(&ToolInvocation) -> Result<ToolOutput, FunctionCallError>;

/// A sound tool, for each test to break in one way.
struct Subject {
    name: ToolName,
    spec: ToolSpec,
    handler: Handler,
}

impl Subject {
    fn new() -> Self {
        let parameters =
            json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
        let mut spec = FunctionSpec::new("echo", "Give a number back.", parameters);
        spec.output_schema = Some(json!({"type": "integer"}).into());
        let handler: Handler = |call| Ok(ToolOutput::json(call.arguments::<Value>()?["n"].clone()));
        Self { name: "echo".into(), spec: spec.into(), handler }
    }

    fn edit(mut self, edit: impl FnOnce(&mut FunctionSpec)) -> Self {
        edit(&mut self.spec.functions_mut()[0]);
        self
    }

    fn taking(self, parameters: Value) -> Self {
        self.edit(|spec| spec.parameters = parameters.into())
    }

    fn handling(self, handler: Handler) -> Self {
        Self { handler, ..self }
    }

    fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    fn freeform(self, format: FreeformFormat) -> Self {
        let spec = FreeformSpec::new("echo", "Give the input back.", format).into();
        Self { spec, ..self.handling(|call| Ok(ToolOutput::text(call.payload().text()))) }
    }
}

#[async_trait]
impl ToolExecutor for Subject {
    fn name(&self) -> ToolName {
        self.name.clone()
    }

    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        (self.handler)(&call)
    }
}

/// Asserts that every finding is of `kind`, and that one says `words`.
async fn assert_found(tool: impl ToolExecutor, kind: FindingKind, words: &str) {
    let error = check_contract(tool, [json!({"n": 1})]).await.expect_err(words);
    assert!(error.findings().iter().all(|finding| finding.kind == kind), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn sound_tools_pass() {
    check_contract(Subject::new(), [json!({"n": 1}), json!({"n": -1})]).await.unwrap();
    check_contract(Subject::new().freeform(FreeformFormat::Text), [json!("hello")]).await.unwrap();
    check_contract(crate::ping().deferred(), [json!({})]).await.unwrap();
}

#[tokio::test]
async fn a_name_that_is_illegal_or_not_the_spec_s_is_found() {
    assert_found(Subject::new().named("other"), FindingKind::Planning, "must declare exactly the tool").await;
    let spaced = Subject::new().named("e cho").edit(|spec| spec.name = "e cho".into());
    assert_found(spaced, FindingKind::Planning, "letters, digits").await;
}

#[tokio::test]
async fn a_spec_that_a_provider_would_refuse_is_found() {
    let long = "e".repeat(65);
    let union =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "anyOf": [{"required": ["n"]}]});
    let misspelt = json!({"type": "object", "properties": {"n": {"type": "whole"}}});
    let cases = [
        (Subject::new().named(&long).edit(|spec| spec.name.clone_from(&long)), "must be 1 to 64"),
        (Subject::new().edit(|spec| spec.description.clear()), "no description"),
        (Subject::new().edit(|spec| spec.strict = true), "without `strict`"),
        (Subject::new().taking(union), "`anyOf` at the root"),
        (
            Subject::new().taking(misspelt).handling(|_| Ok(ToolOutput::json(json!(1)))),
            "its parameters' schema does not compile",
        ),
        (
            Subject::new().edit(|spec| spec.output_schema = Some(json!({"type": 1}).into())),
            "its output schema does not compile",
        ),
        (Subject::new().freeform(FreeformFormat::Grammar(Grammar::new("ebnf", "a"))), "`lark` or `regex`"),
    ];
    for (tool, words) in cases {
        assert_found(tool, FindingKind::Spec, words).await;
    }
}

#[tokio::test]
async fn an_example_that_is_missing_or_fails_is_found() {
    let error = check_contract(Subject::new(), []).await.unwrap_err();
    assert_eq!(error.findings()[0].kind, FindingKind::Example);
    let refusing = Subject::new().handling(|_| Err(FunctionCallError::respond("no")));
    assert_found(refusing, FindingKind::Example, r#"on `{"n":1}`, it does not succeed: no"#).await;
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_never_answers_is_found() {
    let stuck = tool_fn("stuck", "Wait.", |_: serde_json::Map<String, Value>, _call| {
        std::future::pending::<Result<String, ToolError>>()
    });
    assert_found(stuck, FindingKind::Example, "has not answered after 30 s").await;
}

#[tokio::test]
async fn a_handler_that_trusts_more_than_its_schema_promises_is_found() {
    let loose = || Subject::new().taking(json!({"type": "object", "properties": {"n": {"type": "integer"}}}));
    let panicking =
        loose().handling(|call| Ok(ToolOutput::json(call.arguments::<Value>()?["n"].as_i64().unwrap())));
    assert_found(panicking, FindingKind::Arguments, "on `{}`, it panics").await;

    let fatal = loose().handling(|call| match call.arguments::<Value>()?.get("n") {
        Some(n) => Ok(ToolOutput::json(n.clone())),
        None => Err(FunctionCallError::Fatal("no number".into())),
    });
    assert_found(fatal, FindingKind::Arguments, "on `{}`, the turn ends").await;

    let freeform = Subject::new().freeform(FreeformFormat::Text);
    let slicing = freeform.handling(|call| Ok(ToolOutput::text(&call.payload().text()[..1])));
    assert_found(slicing, FindingKind::Arguments, "on `¿`, it panics").await;
}

#[tokio::test]
async fn a_result_that_does_not_fit_the_output_schema_is_found() {
    let textual = Subject::new().handling(|_| Ok(ToolOutput::text("1")));
    assert_found(textual, FindingKind::Output, "does not fit the output schema").await;
}

#[tokio::test]
async fn approval_is_given_and_a_panic_in_the_claims_or_the_assessment_is_found() {
    let ping = || tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
    check_contract(ping().requires_approval(), [json!({})]).await.unwrap();
    for broken in [
        ping().writes(|_: &NoArguments| unreachable!("no key")),
        ping().requires_approval_if(|_: &NoArguments| unreachable!("no key")),
    ] {
        let error = check_contract(broken, [json!({})]).await.unwrap_err().to_string();
        assert!(error.contains("it panics"), "{error}");
    }
}
