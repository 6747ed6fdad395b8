use toolyard_extension_api::*;
use toolyard_providers::Provider;
use toolyard_search::Search;
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel, ScriptedServer};

use crate::support::{Shelf, found};

fn probe(shelf: Shelf) -> Probe {
    Probe::new(Probe::agent().extension(Search::new()).extension(shelf))
}

#[tokio::test]
async fn a_found_tool_is_called_and_leaves_later_requests_with_its_source() {
    for native in [true, false] {
        let server = ScriptedServer::responses([
            Reply::search(json!({"query": "weather"})).and(Reply::search(json!({"query": "zebra"}))),
            Reply::call("sky.today", json!({})),
            Reply::text("Done.").repeated(),
        ])
        .unwrap();
        let client =
            Provider::new("test", server.base_url()).native_tools(native).client(ModelInfo::new("m"));
        let shelf = Shelf::of(["sky.today", "sky.tomorrow", "yesterday"], "The weather.");
        let agent = Agent::builder(client.unwrap()).extension(Search::new()).extension(shelf.clone());
        let thread = agent.build().unwrap().thread();
        thread.run("Go.").await.unwrap();
        let body = |index| server.request(index).body().clone();
        assert_eq!(server.request(0).tool_names(), ["tool_search"]);
        assert_eq!(server.request(2).output("call_3"), "ran sky.today");
        if native {
            assert_eq!(body(1)["tools"], body(0)["tools"]);
        } else {
            assert!(server.request(1).offers("sky__today"));
            assert!(server.request(1).output("call_2").starts_with("No tool matches."));
        }

        for (index, name, word) in [(3, "sky.tomorrow", "tomorrow"), (4, "yesterday", "yesterday")] {
            assert!(body(index - 1).to_string().contains(word));
            shelf.remove(name);
            thread.run("Again.").await.unwrap();
            assert!(!body(index).to_string().contains(word), "{}", body(index));
            assert!(body(index).to_string().contains("The weather."));
        }
        shelf.remove("sky.today");
        thread.run("Again.").await.unwrap();
        assert!(!body(5).to_string().contains("The weather."));
    }
}

#[tokio::test]
async fn hits_are_loadable_specs_merged_by_namespace() {
    let probe = probe(Shelf::of(["sky.a1", "sky.a2"], "The weather."));
    let text = probe.call("tool_search", json!({"query": "weather"})).await.text();
    let hits: Vec<serde_json::Value> = serde_json::from_str(&text).unwrap();
    assert_eq!((hits.len(), &hits[0]["name"]), (1, &json!("sky")));
    let tools = hits[0]["tools"].as_array().unwrap();
    assert_eq!(tools.iter().map(|tool| &tool["defer_loading"]).collect::<Vec<_>>(), [true, true]);
    assert!(!text.contains("output_schema") && !text.contains("ran sky"));
}

#[tokio::test]
async fn a_closed_gate_withholds_the_search_and_exposes_the_tools() {
    let model = || ScriptedModel::new([]);
    for (model, reason) in [
        (model().edit_info(|info| info.supports_search_tool = false), "supports_search_tool"),
        (model().with_tool_shapes(ToolShapes::FunctionsOnly), "only functions"),
        (model().edit_info(|info| info.tool_mode = Some(ToolMode::CodeModeOnly)), "scripts"),
    ] {
        let agent = Agent::builder(model).extension(Search::new()).extension(Shelf::of(["a"], "Text."));
        let plan = Probe::new(agent).plan().await;
        assert_eq!(plan.visible(), ["a"]);
        assert!(plan.why("tool_search").contains(reason));
    }
}

#[tokio::test]
async fn freeform_tools_and_those_without_search_info_are_not_searched() {
    struct Odd(ToolSpec, Option<SearchInfo>);

    #[async_trait]
    impl ToolExecutor for Odd {
        fn spec(&self) -> ToolSpec {
            self.0.clone()
        }

        fn exposure(&self) -> ToolExposure {
            ToolExposure::Deferred
        }

        fn search_info(&self) -> Option<SearchInfo> {
            self.1.clone()
        }

        async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
            Ok(ToolOutput::text(""))
        }
    }

    let raw =
        Odd(FreeformSpec::new("raw", "Text.", FreeformFormat::Text).into(), Some(SearchInfo::default()));
    let shy = Odd(ToolSpec::function("shy", "Text.", Schema::no_parameters()), None);
    let plan = Probe::new(Probe::agent().extension(Search::new()).tool(raw).tool(shy)).plan().await;
    assert_eq!(plan.visible(), ["raw", "shy"]);
}

#[tokio::test]
async fn keywords_find_a_tool() {
    let tool = tool_fn("a", "Text.", |_: NoArguments, _| async { Ok(1) }).with_keywords("zebra").deferred();
    let probe = Probe::new(Probe::agent().extension(Search::new()).tool(tool));
    assert_eq!(found(&probe, json!({"query": "zebras"})).await, ["a"]);
}

#[tokio::test]
async fn the_description_names_sources_within_a_bound() {
    for (sources, ending) in
        [(2, "\n- s0: Things of one kind.\n- s1: Things of one kind."), (300, "\n- s99"), (2000, " more.")]
    {
        let plan = probe(Shelf::of((0..sources).map(|n| format!("s{n}.a")), "Text.")).plan().await;
        let tool = plan.tool("tool_search");
        let text = tool.spec().description();
        assert!(text.ends_with(ending) && text.contains("MCP resources") && text.len() < 4500, "{text}");
        assert_eq!(tool.concurrency(), Concurrency::Parallel);
    }
}

#[tokio::test]
async fn results_are_bounded_in_count_and_bytes() {
    for (words, limit, count) in
        [(1, None, 8), (1, Some(3), 3), (1, Some(1000), 32), (4000, None, 3), (20_000, None, 1)]
    {
        let probe = probe(Shelf::of((0..50).map(|n| format!("t{n}")), &"word ".repeat(words)));
        let arguments =
            limit.map_or(json!({"query": "word"}), |limit| json!({"query": "word", "limit": limit}));
        assert_eq!(found(&probe, arguments).await.len(), count, "{words} words");
    }
}

#[tokio::test]
async fn a_search_that_cannot_run_says_why() {
    let probe = probe(Shelf::of(["a"], "Text."));
    for (arguments, message) in [
        (json!({"query": " "}), "`query` is empty"),
        (json!({"query": "x".repeat(9000)}), "limit of 8192 bytes"),
        (json!({"query": "a", "limit": 0}), "at least 1"),
        (json!({"query": "a", "limit": -2}), "at least 1"),
        (json!({}), "query"),
    ] {
        let report = probe.call("tool_search", arguments).await;
        assert!(report.entry.failed && report.text().contains(message), "{}", report.text());
    }
}

#[tokio::test]
async fn another_tool_cannot_take_the_searchs_name() {
    let rival = tool_fn("tool_search", "Text.", |_: NoArguments, _| async { Ok(1) });
    let agent = Probe::agent().tool(rival).extension(Search::new()).extension(Shelf::of(["a"], "Text."));
    let probe = Probe::new(agent);
    let warnings = probe.plan().await.diagnostics().concat();
    assert!(warnings.contains("`host`") && warnings.contains("`Search`"), "{warnings}");
    assert_eq!(found(&probe, json!({"query": "a"})).await, ["a"]);
}
