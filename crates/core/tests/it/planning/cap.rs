use toolyard_core::{Planner, PlannerBuilder, ToolRouter};
use toolyard_extension_api::*;

use super::support::*;
use super::toys::{code_mode, search};

/// One built-in tool, one of the host, two of an extension and `servers` of MCP servers.
fn crowd(servers: usize) -> PlannerBuilder {
    let mcp = source("mcp", move |_, tools| (0..servers).for_each(|n| _ = tools.add(tool(&format!("m{n}")))));
    let builder = Planner::builder().tool(tool("mine")).extension(offering("apps", &["a0", "a1"]));
    builder.extension(mcp.ranked(Rank(-10))).extension(offering("shell", &["run"]).ranked(Rank(-50)))
}

async fn capped(builder: PlannerBuilder, cap: usize, mode: ToolMode) -> ToolRouter {
    let settings = settings_with(|settings| {
        settings.provider.max_tools = Some(cap);
        settings.model.tool_mode = Some(mode);
    });
    plan_with(&builder.build(), settings).await
}

#[tokio::test]
async fn a_list_at_the_cap_is_left_alone() {
    let router = capped(crowd(4).extension(search()), 8, ToolMode::Direct).await;
    assert_eq!((visible(&router).len(), diagnostics(&router)), (8, vec![]));
}

#[tokio::test]
async fn tools_over_the_cap_are_left_to_search_with_room_for_hits() {
    let router = capped(crowd(5).extension(search()), 8, ToolMode::Direct).await;
    assert_eq!(visible(&router), ["run", "m0", "a0", "a1", "mine", "tool_search"]);
    let limit = "the provider `provider` takes at most 8 tools";
    let warning =
        Diagnostic::warning(format!("{limit} and this step has 9, so 4 of them are left to search"));
    assert_eq!(router.diagnostics().collect::<Vec<_>>(), [&warning]);
    assert_eq!(router.plan().get("m4").unwrap().reason(), format!("{limit}, so it is left to search"));
    assert_eq!(call(&router, "m4").await, "ran");

    let router = capped(crowd(5).extension(search()), 5, ToolMode::Direct).await;
    assert_eq!(visible(&router), ["run", "a0", "mine", "tool_search"]);
}

#[tokio::test]
async fn a_search_that_is_there_already_gets_room_too() {
    let rare = tool("rare").with_exposure(ToolExposure::Deferred);
    let router = capped(crowd(3).tool(rare).extension(search()), 8, ToolMode::Direct).await;
    assert_eq!(visible(&router), ["run", "m0", "a0", "a1", "mine", "tool_search"]);
}

#[tokio::test]
async fn without_a_search_too_many_tools_are_an_error() {
    let router = capped(crowd(5), 8, ToolMode::Direct).await;
    assert_eq!(
        router.error().unwrap().message,
        "the provider `provider` takes at most 8 tools and this step has 9, but no tool search is installed to \
         find the rest; offer fewer tools, or raise the provider's `max_tools`"
    );
    let router = capped(crowd(5).extension(search()), 1, ToolMode::Direct).await;
    assert!(router.error().unwrap().message.contains("too few of them can be left to search"));
}

#[tokio::test]
async fn code_mode_counts_towards_the_cap_and_its_scripts_keep_every_tool() {
    let builder = || crowd(4).extension(search()).extension(code_mode());
    let router = capped(builder(), 8, ToolMode::CodeMode).await;
    assert_eq!(visible(&router), ["exec", "run", "a0", "a1", "mine", "tool_search"]);
    assert!(router.model_visible_specs()[0].description().contains("m3"));

    let router = capped(builder(), 2, ToolMode::CodeModeOnly).await;
    assert_eq!((visible(&router), diagnostics(&router)), (vec!["exec".to_owned()], vec![]));
}
