//! The order of sources, and who wins a name.

use toolyard_core::{Planner, PlannerBuilder};
use toolyard_extension_api::*;

use super::support::*;
use super::toys::{code_mode, search};

#[tokio::test]
async fn ranks_decide_the_list_and_the_winner_whatever_the_order_of_registration() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut lists = std::collections::HashSet::new();
    for _ in 0..20 {
        let mut sources = [
            offering("z", &["shell", "n.z"]).ranked(Rank(-50)),
            offering("y", &["resources"]).ranked(Rank(-40)),
            offering("x", &["utility", "contested"]).ranked(Rank(-30)),
            offering("w", &["agents"]).ranked(Rank(-20)),
            offering("v1", &["mcp1", "n.v"]).ranked(Rank(-10)),
            offering("v2", &["mcp2", "contested"]).ranked(Rank(-10)),
            offering("u", &["extension", "contested"]),
            offering("t", &["dynamic"]).ranked(Rank(10)),
            hosted_search().ranked(Rank(20)),
        ];
        rng.shuffle(&mut sources);
        let router =
            plan(&sources.into_iter().fold(Planner::builder(), PlannerBuilder::extension).build()).await;
        let order = "shell n.v n.z resources utility contested agents mcp1 mcp2 extension dynamic web_search";
        assert_eq!(visible(&router).join(" "), order);
        assert_eq!(call(&router, "contested").await, "x");
        lists.insert(router.model_visible_specs().json().get().to_owned());
    }
    assert_eq!(lists.len(), 1);
}

#[tokio::test]
async fn a_contributor_ranks_as_an_extension_under_its_types_name_by_default() {
    struct Plain;
    impl ToolContributor for Plain {
        fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
            tools.add(tool("plain"));
        }
    }
    let planner = Planner::builder().extension(offering("A", &["dynamic"]).ranked(Rank(10))).extension(Plain);
    let router = plan(&planner.extension(offering("z", &["mcp"]).ranked(Rank(-10))).build()).await;
    assert_eq!(visible(&router), ["mcp", "plain", "dynamic"]);
    assert_eq!(router.plan().get("plain").unwrap().source(), "Plain");
}

fn rivals() -> PlannerBuilder {
    Planner::builder().extension(offering("second", &["find"])).extension(offering("first", &["find"]))
}

#[tokio::test]
async fn the_first_of_a_name_wins_the_list_and_the_registry_with_a_warning() {
    let router = plan(&rivals().build()).await;
    assert_eq!(router.model_visible_specs().iter().map(ToolSpec::description).collect::<Vec<_>>(), ["first"]);
    assert_eq!(call(&router, "find").await, "first");
    let reason =
        "`first` already has a tool of this name; rename it, or move it into a namespace with a policy";
    assert_eq!(diagnostics(&router), [format!("`find` of `second` is skipped: {reason}")]);
    assert_eq!(omitted(&router), [format!("find of second: {reason}")]);
    assert_eq!(router.error(), None);
}

#[tokio::test]
async fn the_strict_option_makes_a_clash_an_error() {
    let router = plan(&rivals().strict_names().build()).await;
    assert!(router.error().unwrap().message.starts_with("`find` of `second` is skipped: `first`"));
}

#[tokio::test]
async fn a_policy_can_settle_a_clash_with_a_namespace() {
    let policy = policy_fn(|_, catalog| {
        catalog
            .tools_mut()
            .filter(|tool| tool.source() == "second")
            .for_each(|tool| _ = tool.move_to_namespace("n", "N."));
    });
    let router = plan(&rivals().policy(policy).strict_names().build()).await;
    assert_eq!((visible(&router), router.error()), (vec!["find".into(), "n.find".into()], None));
    assert_eq!([call(&router, "find").await, call(&router, "n.find").await], ["first", "second"]);
}

#[tokio::test]
async fn one_name_in_different_namespaces_is_no_clash() {
    let names = ["create_event", "calendar.create_event", "gmail.create_event"];
    let router = plan(
        &names.iter().fold(Planner::builder(), |planner, name| planner.tool(saying(name, name))).build(),
    )
    .await;
    assert_eq!(visible(&router), names);
    for name in names {
        assert_eq!(call(&router, name).await, name);
    }
}

#[tokio::test]
async fn no_rank_can_take_a_reserved_name() {
    let greedy = offering("greedy", &["exec", "tool_search", "mine.exec"]).ranked(Rank(-50));
    let router =
        plan(&Planner::builder().extension(greedy).extension(search()).extension(code_mode()).build()).await;
    assert_eq!(visible(&router), ["mine.exec"]);
    assert_absent(&router, "exec").await;
    assert!(diagnostics(&router)[0].starts_with("`exec` of `greedy` is skipped: `exec` reserves this name"));
}
