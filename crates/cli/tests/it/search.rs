use serde_json::json;

use crate::support::Yard;

fn yard() -> Yard {
    let yard = Yard::new();
    let catalog = json!([
        {"namespace": "my-mail", "name": "send.message", "description": "Send an email.", "inputSchema": {}},
        {"namespace": "my-mail", "name": "listInbox", "description": "List each email.", "inputSchema": {}},
        {"namespace": "sky", "name": "forecast", "description": "Tell the weather.", "inputSchema": {}},
    ]);
    yard.write("catalog.json", format!("\u{feff}{catalog:#}").replace('\n', "\r\n"));
    yard
}

#[test]
fn each_line_gets_one_line_with_the_catalogs_own_names() {
    let args = ["search", "--catalog", "catalog.json", "--json", "--limit", "1"];
    let ran = yard().run_with_input(&args, "\u{feff}send an email\r\n\r\nzebra\r\nweather").ok();
    assert_eq!(
        ran.stdout,
        "[{\"namespace\":\"my-mail\",\"name\":\"send.message\"}]\n[]\n[]\n[{\"namespace\":\"sky\",\"name\":\"forecast\"}]\n"
    );
}

#[test]
fn a_person_gets_names_and_descriptions() {
    let ran = yard().run(&["search", "weather", "--catalog", "catalog.json", "-C", ".."]).ok();
    assert_eq!(ran.stdout, "sky.forecast  Tell the weather.\n");
}

#[test]
fn a_bad_catalog_is_refused_with_its_place() {
    let yard = Yard::new();
    yard.write("bad.json", "[\n{\"namespace\": \"a\"}]");
    yard.run(&["search", "x", "--catalog", "bad.json"]).refused(2, &["bad.json", "`name`", "line 2"]);
    yard.run(&["search", "x", "--catalog", "none.json"]).refused(2, &["none.json"]);
}

#[test]
fn a_plan_with_nothing_deferred_says_what_to_do() {
    let yard = Yard::with_config("features.multi_agent = false");
    yard.run(&["search", "x"]).ok().says(&["no deferred tool", "--catalog"]);
}

#[test]
fn the_hybrid_ranker_says_what_it_lacks() {
    let yard = yard();
    let folder = format!("search.model_dir='{}'", yard.work().display());
    let ran =
        yard.run(&["search", "x", "--catalog", "catalog.json", "-c", "search.ranker=hybrid", "-c", &folder]);
    assert_ne!(ran.status, Some(0));
    ran.says(&[if cfg!(feature = "hybrid-search") { "model" } else { "--features hybrid-search" }]);
}

#[test]
fn usage_ranks_as_if_its_searches_had_happened_and_saves_nothing() {
    let yard = yard();
    let past =
        |name: &str| json!({"query": "need an umbrella", "relevant": [{"namespace": "sky", "name": name}]});
    yard.write("usage.jsonl", format!("\u{feff}{}\r\n\r\n{}\r\n", past("forecast"), past("gone")));
    let search = |usage| yard.run(&["search", "umbrella", "--catalog", "catalog.json", "--usage", usage]);
    assert_eq!(search("usage.jsonl").ok().says(&["`sky.gone`"]).stdout, "sky.forecast  Tell the weather.\n");
    assert!(!yard.home().join("search").exists());

    yard.write("bad.jsonl", format!("{}\n{{\"query\": \"x\"}}", past("forecast")));
    search("bad.jsonl").refused(2, &["bad.jsonl", "`relevant`", "line 2"]);
    yard.write("array.json", json!([past("forecast")]).to_string());
    search("array.json").refused(2, &["JSON array", "one object on each line"]);
    let missing = search("none.jsonl");
    assert!(!missing.stderr.contains("each line"), "{}", missing.stderr);
    missing.refused(2, &["none.jsonl"]);
}

#[test]
fn an_operators_example_finds_a_tool() {
    let yard =
        Yard::with_config("[tools.update_plan]\ndefer = true\nexample_queries = ['groceries checklist']\n");
    let found = yard.run(&["search", "groceries", "--json"]).ok().json();
    assert_eq!(found, json!([{"namespace": null, "name": "update_plan"}]));
}

#[test]
fn an_example_for_no_tool_gets_a_warning() {
    let yard = Yard::with_config("[tools.update_plam]\nexample_queries = ['groceries']\n");
    yard.run(&["search", "groceries"]).ok().says(&["update_plam", "no such tool"]);
}

#[test]
fn a_miss_names_the_sources_and_a_listing_its_next_page() {
    let yard = yard();
    let search = |query| yard.run(&["search", query, "--catalog", "catalog.json", "--limit", "1"]).ok();
    search("zebra").says(&["No tool matches", "my-mail (2), sky (1)"]);
    search("my-mail.*").says(&["1 to 1 of the 2", "`my-mail.* from 2`"]);
}
