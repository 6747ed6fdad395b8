//! What the model is shown, and what a script can reach.

use toolyard_search::Search;
use toolyard_testkit::*;

use crate::support::*;

struct Hosted;

impl ToolContributor for Hosted {
    fn contribute(&self, _: &StepContext, tools: &mut Contribution) {
        tools.add_hosted(WebSearchSpec::default());
    }
}

fn every_exposure(mode: ToolMode, code_mode: CodeMode) -> AgentBuilder {
    crate::traces::record();
    Agent::builder(ScriptedModel::default().edit_info(|info| info.tool_mode = Some(mode)))
        .extension(code_mode)
        .extension(Search::new())
        .extension(Hosted)
        .tool(ping("direct"))
        .tool(ping("far.deferred").deferred())
        .tool(ping("model_only").with_exposure(ToolExposure::DirectModelOnly))
        .tool(ping("hidden").with_exposure(ToolExposure::Hidden))
}

fn with_ui(agent: AgentBuilder) -> Probe {
    Probe::new(agent.tool(ping("ui.ask")).tool(ping("ui.show").deferred()))
}

async fn description(probe: &Probe, tool: &str) -> String {
    let plan = probe.plan().await;
    let specs = plan.router().model_visible_specs();
    specs.iter().find(|spec| spec.tool_names() == [ToolName::from(tool)]).unwrap().description().to_owned()
}

async fn reachable(probe: &Probe) -> Value {
    let names = value(probe, "Object.keys(tools).sort()").await;
    assert_eq!(value(probe, "ALL_TOOLS.map(tool => tool.name).sort()").await, names);
    names
}

#[tokio::test]
async fn the_mode_comes_from_the_role_then_the_model_then_the_features() {
    let (direct, both, only) = (&["ping"][..], &["exec", "wait", "ping"][..], &["exec", "wait"][..]);
    for (of_model, code_mode, code_mode_only, expected) in [
        (None, false, false, direct),
        (None, true, false, both),
        (None, false, true, only),
        (None, true, true, only),
        (Some(ToolMode::Direct), true, true, direct),
        (Some(ToolMode::CodeMode), false, true, both),
        (Some(ToolMode::CodeModeOnly), false, false, only),
    ] {
        let model = ScriptedModel::new([done()]).edit_info(|info| info.tool_mode = of_model);
        let agent = Agent::builder(model.clone()).tool(ping("ping")).extension(CodeMode::new());
        let agent =
            agent.feature(Feature::CODE_MODE, code_mode).feature(Feature::CODE_MODE_ONLY, code_mode_only);
        assert_eq!(turn(&model, agent).await.tool_names(), expected);
    }
    let guardian = every_exposure(ToolMode::CodeModeOnly, CodeMode::new()).role(
        Role::new("guardian")
            .only(["exec_command", "write_stdin", "view_image"])
            .with_tool_mode(ToolMode::Direct),
    );
    assert_eq!(Probe::new(guardian.tool(ping("view_image"))).plan().await.visible(), ["view_image"]);
}

#[tokio::test]
async fn each_mode_shows_its_own_list() {
    for (mode, expected) in [
        (ToolMode::Direct, &["direct", "model_only", "tool_search"][..]),
        (ToolMode::CodeMode, &["exec", "wait", "direct", "model_only", "tool_search"]),
        (ToolMode::CodeModeOnly, &["exec", "wait", "model_only"]),
    ] {
        let plan = Probe::new(every_exposure(mode, CodeMode::new())).plan().await;
        let mut visible = plan.visible();
        visible.retain(|name| name != "web_search");
        assert_eq!(visible, expected);
        assert_has(&json!(plan.router().model_visible_specs()).to_string(), r#"{"type":"web_search""#);
        assert_eq!(plan.registered().contains(&"exec".into()), mode != ToolMode::Direct);
        assert!(plan.registered().contains(&"hidden".into()) && plan.diagnostics().is_empty(), "{plan}");
    }
}

#[tokio::test]
async fn scripts_reach_direct_and_deferred_tools_and_no_others() {
    for mode in [ToolMode::CodeMode, ToolMode::CodeModeOnly] {
        let log = Log::default();
        let probe = Probe::new(every_exposure(mode, CodeMode::new()).observer(log.clone()));
        assert_eq!(reachable(&probe).await, json!(["direct", "far__deferred"]));
        assert_eq!(
            value(&probe, "[await tools.direct(), await tools.far__deferred({})]").await,
            json!(["pong", "pong"])
        );
        for name in ["exec", "wait", "tool_search", "model_only", "hidden", "web_search", "deferred"] {
            thrown(&probe, &format!("tools.{name}({{}})")).await;
            assert_eq!(value(&probe, &format!("'{name}' in tools")).await, false);
        }
        assert_eq!(log.lines(), ["direct completed", "far.deferred completed"]);
    }
}

#[tokio::test]
async fn a_signature_is_shown_with_its_tool_or_else_with_exec() {
    let probe = Probe::new(agent().tool(ping("far.secret").deferred()).extension(Search::new()));
    let double = description(&probe, "double").await;
    assert!(double.starts_with("Double a number."), "{double}");
    assert_has(&double, "double(");
    assert_has(&double, "n: number");
    assert_eq!(probe.call("double", json!({"n": 2})).await.text(), "It is 4.");

    probe.thread().set_feature(Feature::CODE_MODE_ONLY, true);
    let exec = description(&probe, "exec").await;
    for part in ["Double a number.", "double(", "n: number", "Promise<", "searchTools"] {
        assert_has(&exec, part);
    }
    assert!(!exec.contains("far__secret("), "{exec}");

    probe.thread().set_feature(Feature::CODE_MODE_ONLY, false);
    probe.thread().set_feature(Feature::CODE_MODE, false);
    assert_eq!(description(&probe, "double").await, "Double a number.");
}

#[tokio::test]
async fn a_direct_only_namespace_is_listed_and_closed_to_scripts() {
    for mode in [ToolMode::Direct, ToolMode::CodeMode, ToolMode::CodeModeOnly] {
        let probe = with_ui(every_exposure(mode, CodeMode::new()).policy(direct_only_namespaces(["ui"])));
        assert_has(&probe.plan().await.visible().join(" "), "ui.ask ui.show");
        if mode != ToolMode::Direct {
            assert_eq!(reachable(&probe).await, json!(["direct", "far__deferred"]));
            assert_eq!(description(&probe, "model_only").await, "Answer with pong.");
        }
    }
}

#[tokio::test]
async fn an_excluded_namespace_is_unknown_to_scripts() {
    for mode in [ToolMode::CodeMode, ToolMode::CodeModeOnly] {
        let probe = with_ui(every_exposure(mode, CodeMode::new().exclude_namespaces(["ui"])));
        assert_eq!(reachable(&probe).await, json!(["direct", "far__deferred"]));
        thrown(&probe, "tools.ui__ask()").await;
        assert_eq!(
            value(&probe, "(await searchTools('pong')).filter(hit => hit.name.startsWith('ui'))").await,
            json!([])
        );
        assert!(!json!(probe.plan().await.router().model_visible_specs()).to_string().contains("ui__"));
        assert_eq!(probe.call("ui.ask", json!({})).await.text(), "pong");
    }
}

#[tokio::test]
async fn tools_whose_script_names_collide_are_both_reachable() {
    let log = Log::default();
    let probe = Probe::new(agent().tool(ping("a.b")).tool(ping("a__b")).observer(log.clone()));
    printed(&probe, "for (const name in tools) if (name.startsWith('a_')) await tools[name]()").await;
    let mut called = log.lines();
    called.sort();
    assert_eq!(called, ["a.b completed", "a__b completed"]);
}

#[tokio::test]
async fn exec_and_wait_are_reserved_names() {
    let probe = Probe::new(agent().tool(ping("exec")).tool(ping("wait")));
    assert_eq!(probe.plan().await.diagnostics().len(), 2);
    assert_eq!(printed(&probe, "text(1)").await, ["1"]);
}
