//! A bad tool or extension costs only its own tools, and limits name themselves.

use toolyard_core::{Limits, Planner, PlannerBuilder};
use toolyard_extension_api::*;

use super::support::*;
use super::toys::surface;

fn with_good_tool() -> PlannerBuilder {
    Planner::builder().tool(tool("good"))
}

/// Panics in the one method that it names.
struct PanicsIn(&'static str);

impl PanicsIn {
    fn enter(&self, method: &str) {
        assert!(self.0 != method, "boom");
    }
}

#[async_trait]
impl ToolContributor for PanicsIn {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        tools.add(tool("own")).add(PanicsIn(self.0));
        self.enter("contribute");
    }

    fn name(&self) -> &str {
        self.enter("name");
        "shaky"
    }

    fn rank(&self) -> Rank {
        self.enter("rank");
        Rank(10)
    }

    async fn prepare(&self, _step: &StepContext) -> Result<(), ToolError> {
        self.enter("prepare");
        if self.0 == "nothing, but is down" { Err("no connection".into()) } else { Ok(()) }
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        self.enter("revision");
        Some(Revision::FIXED)
    }
}

#[async_trait]
impl ToolExecutor for PanicsIn {
    fn spec(&self) -> ToolSpec {
        self.enter("spec");
        tool("sibling").spec()
    }

    async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text("ran"))
    }
}

#[tokio::test]
async fn a_contributor_that_panics_costs_at_most_its_own_tools() {
    for (method, list, warning) in [
        ("contribute", "good", "`shaky` gives no tools in this step: it panicked: boom"),
        ("spec", "good own", "a tool of `shaky` is skipped: while it described itself, it panicked: boom"),
        ("prepare", "good own sibling", "while it prepared, `shaky` panicked: boom"),
        ("revision", "good own sibling", ""),
        ("rank", "good own sibling", ""),
        ("name", "good own sibling", ""),
    ] {
        let router = plan(&with_good_tool().extension(PanicsIn(method)).build()).await;
        assert_eq!(
            (visible(&router).join(" "), diagnostics(&router).concat()),
            (list.into(), warning.into())
        );
        assert_eq!((call(&router, "good").await.as_str(), router.error()), ("ran", None));
    }
}

#[tokio::test]
async fn a_failed_preparation_is_an_error_of_the_plan() {
    let router = plan(&with_good_tool().extension(PanicsIn("nothing, but is down")).build()).await;
    assert_eq!(router.error().unwrap().message, "`shaky` is not ready: no connection");
}

fn panics_once() -> impl Fn() + Send + Sync {
    let runs = Counter::default();
    move || assert!(runs.bump() > 0, "boom")
}

#[tokio::test]
async fn a_contributor_that_panicked_is_asked_again_whatever_its_revision() {
    let enter = panics_once();
    let shaky = source("shaky", move |_, tools| {
        enter();
        tools.add(tool("own"));
    });
    let planner = with_good_tool().extension(shaky.revised(|_| Revision::FIXED)).build();
    assert_eq!(visible(&plan(&planner).await), ["good"]);
    assert_eq!(visible(&plan(&planner).await), ["good", "own"]);
}

#[tokio::test]
async fn a_policy_that_panics_leaves_no_tool_for_that_step_only() {
    let enter = panics_once();
    let exec = surface("exec", Placement::Prepend, |_, _, tools| _ = tools.add(tool("exec")));
    let planner = with_good_tool().extension(exec).policy(policy_fn(move |_, _| enter())).build();
    let router = plan(&planner).await;
    assert_absent(&router, "good").await;
    assert_absent(&router, "exec").await;
    assert_eq!(diagnostics(&router), ["no tool is planned, because the policy `policy_fn` panicked: boom"]);
    assert_eq!(visible(&plan(&planner).await), ["exec", "good"]);
}

#[tokio::test]
async fn a_surface_that_panics_leaves_no_trace_for_that_step_only() {
    let enter = panics_once();
    let exec = surface("exec", Placement::Prepend, move |_, catalog, tools| {
        catalog.tools_mut().for_each(|tool| tool.unlist("scripts call it"));
        tools.add(tool("exec"));
        enter();
    });
    let planner = with_good_tool().extension(exec).build();
    let router = plan(&planner).await;
    assert_eq!(visible(&router), ["good"]);
    assert_eq!(diagnostics(&router), ["`exec` gives no tools in this step: it panicked: boom"]);
    assert_eq!(visible(&plan(&planner).await), ["exec"]);
}

#[tokio::test]
async fn a_tool_that_no_provider_would_take_is_skipped_with_the_reason() {
    let function = |name: &str, parameters| ToolSpec::function(name, "D.", parameters);
    let pair = ["a", "b"].map(|name| FunctionSpec::new(name, "D.", json!({})));
    for (spec, reason) in [
        (function("has space", json!({})), "a name takes 1 to 128 letters"),
        (function("", json!({})), "a name takes 1 to 128 letters"),
        (function(&"n".repeat(129), json!({})), "a name takes 1 to 128 letters"),
        (function(&format!("{}.f", "n".repeat(65)), json!({})), "a namespace 1 to 64"),
        (function("f", json!({"type": "string"})), "its parameters must be an object"),
        (function("f", json!({"type": ["string", "null"]})), "its parameters must be an object"),
        (function("f", json!(null)), "its parameters must be an object"),
        (function("f", json!({"description": "x".repeat(1 << 20)})), "over the limit of 1048576"),
        (NamespaceSpec::new("n", "N.", pair).into(), "must declare exactly the tool that it names"),
        (WebSearchSpec::default().into(), "must be added with `add_hosted`"),
    ] {
        let router = plan(&Planner::builder().tool(Raw(spec)).tool(tool("good")).build()).await;
        assert_eq!((visible(&router), call(&router, "good").await), (vec!["good".into()], "ran".into()));
        assert!(
            omitted(&router)[0].contains(reason) && diagnostics(&router)[0].contains(reason),
            "{router:?}"
        );
    }
}

#[tokio::test]
async fn past_the_limit_on_tools_a_source_or_the_last_tools_are_refused_by_name() {
    let limited = |max_tools| {
        let mut limits = Limits::default();
        limits.max_tools = max_tools;
        let planner = Planner::builder().extension(offering("a", &["a1", "a2", "a3"]));
        planner.extension(offering("b", &["b1", "b2"])).limits(limits).build()
    };
    let router = plan(&limited(5)).await;
    assert_eq!((visible(&router).len(), diagnostics(&router).len()), (5, 0));
    let router = plan(&limited(4)).await;
    assert_absent(&router, "b2").await;
    assert_eq!(omitted(&router), ["b2 of b: the plan is at its limit of 4 tools"]);
    assert_eq!(
        diagnostics(&router),
        ["the sources offer 5 tools, over the limit of 4, so the last ones are skipped"]
    );
    let router = plan(&limited(2)).await;
    assert_eq!(visible(&router), ["b1", "b2"]);
    assert_eq!(diagnostics(&router), ["`a` offers 3 tools, over the limit of 2, so none of them is planned"]);
}
