//! What the model is shown, what it can call, and why.

use std::time::Duration;

use toolyard_core::{Planner, ToolCallRuntime};
use toolyard_extension_api::*;

use super::support::*;
use super::toys::search;

#[tokio::test]
async fn a_hosted_spec_is_visible_and_never_dispatched() {
    let router = plan(&Planner::builder().extension(hosted_search()).build()).await;
    assert_eq!(json!(router.model_visible_specs()), json!([{"type": "web_search"}]));
    assert!(call(&router, "web_search").await.starts_with("unsupported call: web_search"));
    let item: ResponseItem = serde_json::from_value(json!({"type": "web_search_call", "id": "w1"})).unwrap();
    let mut calls = ToolCallRuntime::new(router, CancellationToken::new());
    assert_eq!(calls.submit(item.clone()).item, item);
    assert_eq!(calls.drain().await.entries, []);
}

#[tokio::test]
async fn an_override_changes_only_the_exposure_except_that_hidden_is_serial() {
    let (timeout, limit) = (Duration::from_secs(9), TruncationPolicy::Bytes(99));
    let original = tool("n.f").parallel().with_timeout(timeout).with_output_limit(limit).with_keywords("k");
    for (exposure, concurrency) in [
        (ToolExposure::Deferred, Concurrency::Parallel),
        (ToolExposure::DirectModelOnly, Concurrency::Parallel),
        (ToolExposure::Hidden, Concurrency::Serial),
    ] {
        let policy =
            policy_fn(move |_, catalog| catalog.get_mut("n.f").unwrap().expose(exposure, "the host says so"));
        let router =
            plan(&Planner::builder().tool(original.clone()).policy(policy).extension(search()).build()).await;
        let planned = router.plan().get("n.f").unwrap();
        assert_eq!(
            (planned.exposure(), planned.concurrency(), planned.spec()),
            (exposure, concurrency, &original.spec())
        );
        assert_eq!((planned.timeout(), planned.output_limit()), (Some(timeout), Some(limit)));
        assert_eq!(planned.search_info(), original.search_info().as_ref());
        assert_eq!(call(&router, "n.f").await, "ran");
    }
}

#[tokio::test]
async fn a_namespace_merges_at_its_first_place_with_its_first_description_and_sorted() {
    let planner = Planner::builder()
        .tool(tool("first"))
        .tool(tool("n.zeta"))
        .tool(tool("between"))
        .tool(tool("n.beta").with_namespace_description("Earlier."))
        .tool(tool("n.alpha").with_namespace_description("Later."));
    let router = plan(&planner.build()).await;
    assert_eq!(visible(&router), ["first", "n.alpha", "n.beta", "n.zeta", "between"]);
    assert_eq!(router.model_visible_specs().len(), 3);
    assert_eq!(json!(router.model_visible_specs())[1]["description"], "Earlier.");
}

#[tokio::test]
async fn what_a_provider_cannot_carry_is_unlisted_with_a_diagnostic_and_still_runs() {
    let planner = Planner::builder().tool(tool("plain")).tool(tool("n.f")).extension(hosted_search()).build();
    let on = |shapes| plan_with(&planner, settings_with(|settings| settings.provider.tool_shapes = shapes));
    let no_hosted = "`web_search` is not offered: the provider `provider` cannot carry hosted tools";
    let router = on(ToolShapes::Lowered).await;
    assert_eq!(visible(&router), ["plain", "n.f"]);
    assert_eq!(diagnostics(&router), [no_hosted]);
    let router = on(ToolShapes::FunctionsOnly).await;
    assert_eq!(visible(&router), ["plain"]);
    assert_eq!(
        diagnostics(&router),
        ["`n.f` is not offered: the provider `provider` cannot carry namespaces", no_hosted]
    );
    assert_eq!(call(&router, "n.f").await, "ran");
}

#[tokio::test]
async fn a_tool_whose_feature_is_off_is_neither_seen_nor_called() {
    const DICE: Feature = Feature::off("dice");
    let dice =
        source("dice", |step, tools| _ = tools.add_if(step.enabled(DICE), tool("roll"), "`dice` is off"));
    let planner = Planner::builder().extension(dice.revised(|_| Revision::FIXED)).build();
    let on = plan_with(&planner, settings_with(|settings| settings.features.set(DICE, true))).await;
    assert_eq!((visible(&on), call(&on, "roll").await), (vec!["roll".into()], "ran".into()));
    let off = plan(&planner).await;
    assert_absent(&off, "roll").await;
    assert_eq!(omitted(&off), ["roll of dice: `dice` is off"]);
}

#[tokio::test]
async fn what_a_role_excludes_is_neither_seen_nor_called_even_if_hidden() {
    let planner = Planner::builder()
        .extension(offering(
            "shell",
            &["exec_command", "write_stdin", "view_image", "apply_patch", "mcp.view_image"],
        ))
        .extension(hosted_search())
        .tool(tool("shell_command").with_exposure(ToolExposure::Hidden));
    let router = plan_with(
        &planner.build(),
        settings_with(|settings| {
            settings.role = Role::new("guardian").only(["exec_command", "write_stdin", "view_image"])
        }),
    )
    .await;
    assert_eq!(visible(&router), ["exec_command", "write_stdin", "view_image"]);
    for name in ["apply_patch", "shell_command", "mcp.view_image"] {
        assert_absent(&router, name).await;
    }
    assert!(omitted(&router).contains(&"apply_patch of shell: the role `guardian` excludes it".into()));
}

#[tokio::test]
async fn a_role_judges_a_moved_tool_by_its_own_name_whatever_else_is_installed() {
    let moving = || {
        let policy = policy_fn(|_, catalog| {
            catalog.tools_mut().for_each(|tool| _ = tool.move_to_namespace("n", "N."))
        });
        Planner::builder().tool(tool("allowed")).tool(tool("excluded")).policy(policy)
    };
    for planner in [moving().build(), moving().extension(search()).build()] {
        let router =
            plan_with(&planner, settings_with(|settings| settings.role = Role::new("r").only(["allowed"])))
                .await;
        assert_eq!(visible(&router), ["n.allowed"]);
    }
}

#[tokio::test]
async fn the_model_alone_decides_whether_a_request_allows_parallel_calls() {
    for (tool, model_can) in [(tool("serial"), true), (tool("parallel").parallel(), false)] {
        let settings = settings_with(|settings| settings.model.supports_parallel_tool_calls = model_can);
        let router = plan_with(&Planner::builder().tool(tool.clone()).build(), settings).await;
        assert_eq!(router.prompt(History::new()).parallel_tool_calls, model_can);
        assert_eq!(router.plan().get(tool.name()).unwrap().concurrency(), tool.concurrency());
    }
}

#[tokio::test]
async fn a_lite_request_has_no_hosted_tools_and_no_parallel_calls() {
    let planner = Planner::builder().tool(tool("plain")).extension(hosted_search()).build();
    let router =
        plan_with(&planner, settings_with(|settings| settings.model.use_responses_lite = true)).await;
    assert_eq!(visible(&router), ["plain"]);
    assert!(!router.prompt(History::new()).parallel_tool_calls);
}

#[tokio::test]
async fn the_plan_explains_every_tool() {
    let policy = policy_fn(|_, catalog| {
        catalog.get_mut("quiet").unwrap().expose(ToolExposure::Hidden, "too noisy");
        catalog.remove("too risky", |tool| tool.name().name() == "wipe");
    });
    let planner = Planner::builder().extension(offering("crm", &["find", "quiet", "wipe"])).policy(policy);
    let router = plan(&planner.tool(saying("wordy", &"word ".repeat(400))).build()).await;
    let rows = router
        .plan()
        .tools()
        .map(|tool| (tool.name().name(), tool.source(), tool.exposure(), tool.is_visible(), tool.reason()));
    let expected = [
        ("find", "crm", ToolExposure::Direct, true, "as its source declares"),
        ("quiet", "crm", ToolExposure::Hidden, false, "too noisy"),
        ("wordy", "host", ToolExposure::Direct, true, "as its source declares"),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!(omitted(&router), ["wipe of crm: too risky"]);
    let listed = router.plan().tools().filter(|tool| tool.is_visible());
    let (estimate, sent) = (
        listed.map(PlannedTool::estimated_tokens).sum::<usize>(),
        router.model_visible_specs().json().get().len() / 4,
    );
    assert!(estimate.abs_diff(sent) < 16, "estimated {estimate} tokens, sent {sent}");
}

#[tokio::test]
async fn strict_is_sent_only_with_a_schema_that_qualifies_and_defer_loading_never() {
    let mut open = FunctionSpec::new("open", "O.", json!({"type": "object"}));
    (open.strict, open.defer_loading) = (true, true);
    let router = plan(&Planner::builder().tool(tool("closed").strict()).tool(Raw(open.into())).build()).await;
    let list = json!(router.model_visible_specs());
    assert_eq!(
        (&list[0]["strict"], &list[1]["strict"], list[1].get("defer_loading")),
        (&json!(true), &json!(false), None)
    );
    let warning =
        "`open` of `host` is sent without `strict`: an object in it lacks `additionalProperties: false`";
    assert_eq!(diagnostics(&router), [warning]);
}
