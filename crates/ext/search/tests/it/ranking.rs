use toolyard_extension_api::{json, serde_json};
use toolyard_search::{Document, Finder, Lexical};

fn finder(tools: &[(&str, &str)]) -> Finder {
    let documents: Vec<_> = tools.iter().map(|(name, text)| Document::new(*name, *text, json!({}))).collect();
    Finder::new(&Lexical::new(), documents)
}

fn names(finder: &Finder, query: &str, limit: impl Into<Option<usize>>) -> Vec<String> {
    finder.find(query, limit).iter().map(|document| document.name().to_string()).collect()
}

#[test]
fn identifiers_and_unspaced_scripts_are_split() {
    let finder = finder(&[
        ("listTableRecords", ""),
        ("show_calendars", ""),
        ("send-mail", ""),
        ("startHTTPServer", "Serves URLs from GitHub."),
        ("zh", "查询城市天气"),
        ("reversed", "气天"),
        ("ja", "カレンダーを開く"),
        ("ko", "날씨를 조회합니다"),
    ]);
    for (query, tool) in [
        ("table record", "listTableRecords"),
        ("calendar", "show_calendars"),
        ("mail", "send-mail"),
        ("http", "startHTTPServer"),
        ("url", "startHTTPServer"),
        ("github", "startHTTPServer"),
        ("天气", "zh"),
        ("城", "zh"),
        ("カレンダー", "ja"),
        ("날씨", "ko"),
    ] {
        assert_eq!(names(&finder, query, 1), [tool], "{query}");
    }
    assert!(finder.find("zebra", 8).is_empty() && finder.find(" ", 8).is_empty());
}

#[test]
fn a_name_outweighs_a_description_which_outweighs_a_parameter() {
    let documents = vec![
        Document::new("a", "", json!({"properties": {"invoice": {}}})),
        Document::new("b", "An invoice.", json!({})),
        Document::new("c_invoice", "", json!({})),
    ];
    assert_eq!(names(&Finder::new(&Lexical::new(), documents), "invoice", 8), ["c_invoice", "b", "a"]);
}

#[test]
fn a_catalog_entry_is_found_by_its_source_and_nested_parameters() {
    let entry = json!({"namespace": "orchard", "name": "pick", "description": null, "inputSchema": {
        "properties": {"apples": {"items": {"anyOf": [{"properties": {"pear": {"description": "A plum."}}}]}}},
        "$defs": {"Loop": {"oneOf": [{"enum": ["quince", 3]}, {"$ref": "#/$defs/Loop"}]}},
    }});
    let finder = Finder::new(&Lexical::new(), vec![serde_json::from_value::<Document>(entry).unwrap()]);
    for query in ["orchard", "apple", "pear", "plum", "quince"] {
        assert_eq!(names(&finder, query, 8), ["orchard.pick"], "{query}");
    }
}

#[test]
fn a_vast_schema_is_read_from_the_top_and_only_so_far() {
    let mut branches = vec![json!({}); 5000];
    branches.push(json!({"description": "buried"}));
    let schema = json!({"properties": {"shallow": {"anyOf": branches}}});
    let finder = Finder::new(&Lexical::new(), vec![Document::new("vast", "", schema)]);
    assert_eq!((finder.find("shallow", 8).len(), finder.find("buried", 8).len()), (1, 0));
}

#[test]
fn an_exact_name_is_first_in_every_spelling() {
    let finder = finder(&[
        ("mcp__crm.get_user", ""),
        ("crm.get_user_get_user", "Get a user: the mcp crm get user."),
        ("crm.getuser", ""),
        ("crm.getUser", ""),
        ("crm.about", ""),
    ]);
    let spellings = ["get_user", "GET_USER", "mcp__crm.get_user", "mcp__crm__get_user", "crm.get_user"];
    for query in spellings.into_iter().chain(["crm__get_user", "load `get_user`, please", "Use get_user."]) {
        assert_eq!(names(&finder, query, 1), ["mcp__crm.get_user"], "{query}");
    }
    // `about` is a stop word, which the ranker never sees.
    for name in ["getuser", "getUser", "about"] {
        assert_eq!(names(&finder, name, 1), [format!("crm.{name}")]);
    }
}

#[test]
fn a_plain_word_in_a_sentence_names_no_tool() {
    let finder = finder(&[("search", "Look on the web."), ("search_flights", "Find cheap flights.")]);
    assert_eq!(names(&finder, "search for cheap flights", 1), ["search_flights"]);
}

#[test]
fn listed_names_survive_the_limit_among_similar_tools() {
    let wanted: Vec<_> = (0..10).map(|n| format!("get_item_{n}")).collect();
    let mut tools: Vec<_> =
        wanted.iter().map(|name| Document::new(format!("a.{name}"), "", json!({}))).collect();
    tools.extend((0..30).map(|n| Document::new(format!("b{n}.get_item_0"), "", json!({}))));
    tools
        .extend((0..30).map(|n| Document::new(format!("get_items_{n}"), "Get item 0 1 2 3 4 5.", json!({}))));
    let finder = Finder::new(&Lexical::new(), tools);
    for (count, limit) in [(6, Some(6)), (10, None)] {
        let found = finder.find(&wanted[..count].join(", "), limit);
        assert_eq!(found.iter().map(|tool| tool.name().name()).collect::<Vec<_>>(), wanted[..count]);
    }
}

#[test]
fn ties_go_by_name_whatever_the_catalogs_order() {
    let all: Vec<_> = (10..50).map(|n| format!("t{n}")).collect();
    for seed in 0..5 {
        let mut tools: Vec<_> = all.iter().map(|name| (name.as_str(), "Same words.")).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut tools);
        assert_eq!(names(&finder(&tools), "words", None), all[..8]);
    }
}
