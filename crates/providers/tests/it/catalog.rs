//! What naming a model is enough for.

use toolyard_extension_api::*;
use toolyard_providers::{Provider, WireApi};

fn gateway() -> Provider {
    Provider::new("gateway", "https://models.example.com/v1")
}

fn dollars(model: &ModelInfo, usage: TokenUsage) -> Option<f64> {
    Some(model.prices.as_ref()?.cost(&usage).dollars())
}

#[test]
fn a_client_has_the_facts_of_its_model() {
    let client = Provider::openai().api_key("key").client(ModelInfo::new("gpt-5.2")).unwrap();
    let model = client.model();
    assert_eq!((model.context_window, model.max_output_tokens), (Some(272_000), Some(128_000)));
    assert_eq!(dollars(model, TokenUsage::new(100_000, 10_000)), Some(0.315));
    assert!(model.accepts_images());
    assert!(!Provider::openai().model("o3-mini").accepts_images());
}

#[test]
fn names_match_as_people_write_them() {
    let plain = Provider::anthropic().model("claude-haiku-4-5");
    assert_eq!(plain.context_window, Some(200_000));
    for name in [
        "claude-haiku-4.5",
        "Claude-Haiku-4-5-latest",
        "claude-haiku-4-5-20991231",
        "claude-haiku-4-5@20251001",
        "anthropic/claude-haiku-4.5",
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ] {
        for provider in [Provider::anthropic(), gateway()] {
            let mut model = provider.model(name);
            assert_eq!(std::mem::replace(&mut model.name, plain.name.clone()), name);
            assert_eq!(model, plain, "{name}");
        }
    }
    let window = |id, name| Provider::new(id, "http://127.0.0.1:1/v1").model(name).context_window;
    assert_eq!(window("openai", "gpt-5.2-2031-01-01"), Some(272_000));
    assert_eq!(window("gemini", "models/gemini-2.5-pro"), Some(1_048_576));
    assert_eq!(window("mistral", "codestral"), Some(128_000));
    assert_eq!(window("openrouter", "google/gemini-2.5-pro"), Some(1_048_576));
}

#[test]
fn a_name_that_only_starts_like_a_known_one_is_unknown() {
    for name in ["gpt-5.2-imagined", "gpt", "", "é-2025-01-0é", "gpt-4o 128000", "\nopenai gpt-4o"] {
        let model = Provider::openai().model(name);
        assert_eq!((model.context_window, model.prices), (None, None), "{name}");
    }
}

#[test]
fn a_variant_keeps_its_window_and_not_its_price() {
    for name in ["openai/gpt-4.1-mini:free", "ft:gpt-4.1-mini-2025-04-14:shop::abc"] {
        let model = gateway().model(name);
        assert_eq!((model.context_window, model.prices), (Some(1_047_576), None), "{name}");
    }
}

#[test]
fn an_open_model_has_a_hosts_facts_only_at_that_host() {
    let at_groq = Provider::openai().base_url("https://api.groq.com/openai/v1").model("openai/gpt-oss-120b");
    assert_eq!((at_groq.context_window, at_groq.prices.is_some()), (Some(131_072), true));

    let lookalike = Provider::new("other", "https://notgroq.com/v1");
    for provider in [Provider::ollama(), Provider::llama_cpp(), gateway(), lookalike] {
        for name in ["openai/gpt-oss-120b", "deepseek-r1", "mistral-small", "google/gemma-3-27b-it"] {
            let mut model = provider.model(name);
            (model.looked_up, model.file_tools) = (None, None);
            assert_eq!(model, ModelInfo::new(name));
        }
    }
    assert_eq!(Provider::ollama().model("gpt-4o").prices, None);
}

#[test]
fn claudes_version_says_how_it_thinks_and_searches() {
    use ReasoningForm::{Adaptive, AlwaysAdaptive, Budget, BudgetOrAdaptive};
    for (name, form, binds, native_tools) in [
        ("claude-3-5-sonnet-20241022", ReasoningForm::None, false, Some(false)),
        ("claude-3-7-sonnet-latest", Budget, false, Some(false)),
        ("claude-sonnet-4-20250514", Budget, false, Some(false)),
        ("claude-opus-4-1", Budget, false, Some(false)),
        ("claude-haiku-4-5", Budget, false, None),
        ("claude-sonnet-4-6", BudgetOrAdaptive, false, None),
        ("claude-opus-4-7", Adaptive, false, None),
        ("claude-opus-5", Adaptive, false, None),
        ("claude-fable-5", AlwaysAdaptive, false, None),
        ("claude-mythos-preview", AlwaysAdaptive, false, None),
        ("claude-fable-5-1", AlwaysAdaptive, true, None),
        ("claude-haiku-5-5", Adaptive, true, None),
        ("claude-sonnet-5-5", AlwaysAdaptive, true, None),
        ("claude-opus-5-6", AlwaysAdaptive, true, None),
        ("anthropic/claude-opus-6", AlwaysAdaptive, true, None),
        ("~anthropic/claude-opus-latest", AlwaysAdaptive, true, None),
    ] {
        for provider in [Provider::anthropic(), gateway().wire_api(WireApi::Chat)] {
            let model = provider.model(name);
            let found = (model.reasoning_form, model.binds_reasoning, model.native_tools);
            assert_eq!(found, (Some(form), binds, native_tools), "{name}");
        }
    }
}

#[test]
fn gpts_version_says_which_tools_and_marks_it_takes() {
    use ToolShapes::{Lowered, Native};
    for (name, shapes, breakpoints) in [
        ("gpt-4o", Lowered, false),
        ("gpt-35-turbo", Lowered, false),
        ("o3", Lowered, false),
        ("gpt-5-2025-08-07", Lowered, false),
        ("gpt-5.3-codex", Lowered, false),
        ("gpt-5.4-nano-2026-03-17", Lowered, false),
        ("gpt-5.4-mini", Native, false),
        ("gpt-5.6", Native, true),
        ("gpt-5.10", Native, true),
        ("gpt-7-nova", Native, true),
        ("some-model", Native, false),
    ] {
        let client = Provider::openai().api_key("key").client(name).unwrap();
        let found = (client.provider().tool_shapes, client.model().supports_cache_breakpoints);
        assert_eq!(found, (shapes, breakpoints), "{name}");
    }
    assert_eq!(gateway().client("gpt-5.6").unwrap().provider().tool_shapes, Lowered);
}

#[test]
fn cache_reads_cache_writes_and_tiers_have_their_own_prices() {
    let model = Provider::openai().model("gpt-5.6");
    let usage = |input| {
        let mut usage = TokenUsage::new(input, 1_000);
        (usage.cached_input_tokens, usage.cache_write_input_tokens) = (200_000, 40_000);
        usage
    };
    // 32,000 at $5, 200,000 at $0.50, 40,000 at $6.25 and 1,000 at $30.
    assert_eq!(dollars(&model, usage(272_000)), Some(0.54));
    // 32,001 at $10, 200,000 at $1, 40,000 at $12.50 and 1,000 at $45.
    assert_eq!(dollars(&model, usage(272_001)), Some(1.06501));
    assert!(dollars(&model, TokenUsage::new(u64::MAX, u64::MAX)) > Some(1e9));
}

#[test]
fn the_window_is_the_input_limit_and_compaction_comes_before_the_price_rises() {
    let limits = |model: ModelInfo| (model.context_window, model.auto_compact_token_limit);
    assert_eq!(limits(Provider::openai().model("gpt-5.5")), (Some(922_000), Some(244_800)));
    assert_eq!(limits(Provider::openai().model("gpt-5.1-codex")), (Some(272_000), None));

    let mut large = ModelInfo::new("gpt-5.5");
    large.context_window = Some(800_000);
    assert_eq!(limits(Provider::openai().model(large)), (Some(800_000), None));
}

#[test]
fn what_the_host_sets_wins() {
    let provider = Provider::openai().api_key("key");
    let mut given = ModelInfo::new("gpt-5.2");
    let price = Cost::from_dollars(1.0).unwrap();
    (given.native_tools, given.prices) = (Some(true), Some(Prices::new(price, price)));
    let client = provider.client(given).unwrap();
    assert_eq!(client.provider().tool_shapes, ToolShapes::Native);
    assert_eq!(dollars(client.model(), TokenUsage::new(500_000, 500_000)), Some(1.0));

    let mut edited = provider.model("gpt-5.6");
    (edited.supports_cache_breakpoints, edited.prices, edited.context_window) = (false, None, None);
    assert_eq!(*provider.client(edited.clone()).unwrap().model(), edited);
}

#[test]
fn every_line_of_the_table_is_found_whole() {
    let lines = include_str!("../../src/catalog/models.txt").lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<Vec<_>> = lines.map(|line| line.split(' ').collect()).collect();
    assert!(rows.len() > 100);
    for row in rows {
        let model = Provider::new(row[0], "http://127.0.0.1:1/v1").model(row[1]);
        let fields = model.prices.map_or(5, |prices| 9 + 5 * prices.tiers.len());
        assert_eq!((model.context_window, fields), (row[2].parse().ok(), row.len()), "{row:?}");
    }
}
