//! The order of the stages, and what search and code mode make of each exposure.

use toolyard_core::{Planner, PlannerBuilder, ToolRouter};
use toolyard_extension_api::*;

use super::support::*;
use super::toys::{code_mode, search, surface};

/// Registered against the order in which they run.
fn one_of_each() -> PlannerBuilder {
    Planner::builder()
        .extension(code_mode())
        .extension(search())
        .extension(hosted_search())
        .tool(tool("direct"))
        .tool(tool("deferred").deferred())
        .tool(tool("model_only").with_exposure(ToolExposure::DirectModelOnly))
        .tool(tool("hidden").with_exposure(ToolExposure::Hidden))
}

fn in_mode(mode: ToolMode) -> StepSettings {
    settings_with(|settings| settings.model.tool_mode = Some(mode))
}

async fn script_runs(router: &ToolRouter, name: &str) -> bool {
    answer(router, ResponseItem::CustomToolCall(CustomToolCall::new("c1", "exec", name))).await["output"]
        == "\"ran\""
}

async fn found(router: &ToolRouter) -> Vec<serde_json::Value> {
    let output =
        answer(router, ResponseItem::ToolSearchCall(ToolSearchCall::new("c1", json!({"query": "q"})))).await;
    output["tools"].as_array().unwrap().iter().map(|spec| spec["name"].clone()).collect()
}

#[tokio::test]
async fn exposure_decides_the_list_the_search_and_scripts_but_not_the_registry() {
    let router = plan_with(&one_of_each().build(), in_mode(ToolMode::CodeMode)).await;
    let (list, hits) = (visible(&router), found(&router).await);
    for (name, expected) in [
        ("direct", [true, false, true]),
        ("deferred", [false, true, true]),
        ("model_only", [true, false, false]),
        ("hidden", [false, false, false]),
    ] {
        let reach =
            [list.contains(&name.into()), hits.contains(&name.into()), script_runs(&router, name).await];
        assert_eq!(reach, expected, "{name}");
        assert_eq!(call(&router, name).await, "ran");
    }
}

#[tokio::test]
async fn policies_run_then_search_is_appended_then_code_mode_is_prepended() {
    let policy = policy_fn(|_, catalog| {
        assert!(!catalog.contains("tool_search") && !catalog.contains("exec"));
        catalog.remove("unwanted", |tool| tool.name().name() == "deferred");
        catalog.get_mut("hidden").unwrap().expose(ToolExposure::Deferred, "wanted");
    });
    let router = plan_with(&one_of_each().policy(policy).build(), in_mode(ToolMode::CodeMode)).await;
    assert_eq!(visible(&router), ["exec", "direct", "model_only", "tool_search", "web_search"]);
    assert_eq!(found(&router).await, ["hidden"]);
    assert_eq!(router.model_visible_specs()[0].description(), "direct hidden tool_search");
}

#[tokio::test]
async fn the_role_outranks_the_model_which_outranks_the_features() {
    let planner = one_of_each().tool(tool("view_image")).build();
    let direct = ["direct", "model_only", "view_image", "tool_search", "web_search"];
    let mut settings = settings();
    assert_eq!(visible(&plan_with(&planner, settings.clone()).await), direct);
    settings.features.set(Feature::CODE_MODE, true);
    assert_eq!(visible(&plan_with(&planner, settings.clone()).await), [&["exec"], &direct[..]].concat());
    settings.features.set(Feature::CODE_MODE_ONLY, true);
    assert_eq!(visible(&plan_with(&planner, settings.clone()).await), ["exec", "model_only", "web_search"]);
    settings.model.tool_mode = Some(ToolMode::Direct);
    assert_eq!(visible(&plan_with(&planner, settings.clone()).await), direct);
    (settings.model.tool_mode, settings.role) = (
        Some(ToolMode::CodeModeOnly),
        Role::new("guardian")
            .only(["exec_command", "write_stdin", "view_image"])
            .with_tool_mode(ToolMode::Direct),
    );
    assert_eq!(visible(&plan_with(&planner, settings).await), ["view_image"]);
}

#[tokio::test]
async fn a_deferred_tool_that_nothing_can_find_is_listed() {
    let router = plan(&Planner::builder().tool(tool("deferred").deferred()).build()).await;
    assert_eq!(visible(&router), ["deferred"]);
    assert_eq!(
        router.plan().get("deferred").unwrap().reason(),
        "it is deferred, but nothing in this step could find it"
    );
}

#[tokio::test]
async fn a_surface_that_the_role_excludes_hides_nothing() {
    let mut settings = in_mode(ToolMode::CodeModeOnly);
    settings.role = Role::new("narrow").only(["direct", "deferred"]);
    let router = plan_with(&one_of_each().build(), settings).await;
    assert_eq!(visible(&router), ["direct", "deferred"]);
    assert!(router.plan().get("exec").is_none() && router.plan().get("tool_search").is_none());
}

#[tokio::test]
async fn a_surface_whose_own_tool_is_unusable_hides_nothing() {
    let broken = surface("finder", Placement::Append, |_, catalog, tools| {
        catalog.tools_mut().for_each(PlannedTool::mark_findable);
        tools.add(tool("not a name"));
    });
    let router = plan(&Planner::builder().extension(broken).tool(tool("deferred").deferred()).build()).await;
    assert_eq!(visible(&router), ["deferred"]);
}

#[tokio::test]
async fn a_direct_only_namespace_is_listed_and_closed_to_search_and_scripts() {
    let planner = one_of_each()
        .tool(tool("ui.ask"))
        .tool(tool("ui.pick").deferred())
        .tool(tool("ui.secret").with_exposure(ToolExposure::Hidden))
        .tool(tool("other.ask"))
        .policy(direct_only_namespaces(["ui"]));
    let router = plan_with(&planner.build(), in_mode(ToolMode::CodeModeOnly)).await;
    assert_eq!(visible(&router), ["exec", "model_only", "ui.ask", "ui.pick", "web_search"]);
    assert_eq!(found(&router).await, ["deferred"]);
    assert!(!script_runs(&router, "ui.ask").await && !script_runs(&router, "ui.pick").await);
    assert!(script_runs(&router, "other.ask").await);
}

#[tokio::test]
async fn a_policy_can_remove_a_surface_whose_deferred_tools_are_then_direct() {
    struct NoSearch;

    impl ExposurePolicy for NoSearch {
        fn apply(&self, _step: &StepContext, _catalog: &mut Catalog) {}

        fn apply_to_surface(&self, _step: &StepContext, catalog: &mut Catalog) {
            catalog.remove("unwanted", |tool| tool.name().name() == "tool_search");
        }
    }

    let router = plan_with(&one_of_each().policy(NoSearch).build(), settings()).await;
    assert_eq!(visible(&router), ["direct", "deferred", "model_only", "web_search"]);
}
