//! What a model is told after a miss, and how it pages through a source.

use toolyard_extension_api::*;
use toolyard_providers::{Provider, WireApi};
use toolyard_search::Search;
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel, ScriptedServer};

use crate::support::{Shelf, found};

const MISS: &str = "No tool matches. Try other words for the action and its object. To list a source's tools, search for its \
    name and `.*`, as in `Shelf.*`.\nSources, with how many tools each has: Shelf (1), mail (1), sky (3).";

fn shelf() -> Shelf {
    Shelf::of(["sky.c", "sky.a", "sky.b", "mail.send", "plain"], "Text.")
}

fn probe(shelf: Shelf) -> Probe {
    Probe::new(Probe::agent().extension(Search::new()).extension(shelf))
}

#[tokio::test]
async fn every_api_is_told_of_the_sources_and_of_the_next_page_once() {
    use WireApi::{Chat, Messages, Responses};
    for (api, native) in
        [(Responses, true), (Responses, false), (Chat, false), (Messages, true), (Messages, false)]
    {
        let replies = [
            Reply::search(json!({"query": "zebra"})),
            Reply::search(json!({"query": "sky.*", "limit": 2})),
            Reply::search(json!({"query": "sky.* from 3", "limit": 2}))
                .and(Reply::search(json!({"query": " "}))),
            Reply::call("sky.c", json!({})),
            Reply::text("Done."),
        ];
        let server = match api {
            Responses => ScriptedServer::responses(replies),
            Chat => ScriptedServer::chat(replies),
            _ => ScriptedServer::messages(replies),
        };
        let server = server.unwrap();
        let provider = Provider::new("test", server.base_url()).wire_api(api).native_tools(native);
        let agent = Agent::builder(provider.client(ModelInfo::new("m")).unwrap());
        agent.extension(Search::new()).extension(shelf()).build().unwrap().thread().run("Go.").await.unwrap();
        for (request, text) in [
            (1, MISS),
            (2, "listed tools 1 to 2 of the 3 in `sky`. For the next, search for `sky.* from 3`."),
            (3, "listed tools 3 to 3 of the 3 in `sky`. There are no more."),
            (3, "`query` is empty."),
            (4, "ran sky.c"),
        ] {
            let body = server.request(request).body().to_string();
            assert_eq!(body.matches(&text.replace('\n', "\\n")).count(), 1, "{api:?} {native}: {body}");
        }
    }
}

#[tokio::test]
async fn a_source_is_listed_by_name_in_any_spelling() {
    let probe = probe(shelf());
    for query in ["sky.*", " SKY.* ", "mcp__sky__*", "`sky/*`", "sky.* from 0", "sky.* From 1"] {
        assert_eq!(found(&probe, json!({"query": query})).await, ["sky.a", "sky.b", "sky.c"], "{query}");
    }
    assert_eq!(found(&probe, json!({"query": "Shelf.*"})).await, ["plain"]);
    for (query, text) in [
        ("sea.*", "No source has that name. To list"),
        ("sky.* from 4", "The tools of `sky` end at 3."),
        ("*", "Shelf (1), mail (1), sky (3)."),
        ("* from 4", "The sources end at 3."),
    ] {
        let report = probe.call("tool_search", json!({"query": query})).await;
        assert!(report.text().contains(text), "{}", report.text());
    }
}

#[tokio::test]
async fn a_page_that_is_full_says_where_the_next_starts() {
    let model = ScriptedModel::new([Reply::search(json!({"query": "big.* from 2"})), Reply::text("Done.")]);
    let shelf = Shelf::of((0..9).map(|n| format!("big.t{n}")), &"word ".repeat(4000));
    let agent = Agent::builder(model.clone()).extension(Search::new()).extension(shelf);
    agent.build().unwrap().thread().run("Go.").await.unwrap();
    let items = json!(model.request(1).items()).to_string();
    assert!(items.contains("\"t3\"") && !items.contains("\"t4\"") && items.contains("`big.* from 5`"));
}

#[tokio::test]
async fn many_sources_are_paged_too() {
    let probe = probe(Shelf::of((0..500).map(|n| format!("source{n}.a")), "Text."));
    let (mut query, mut seen) = (Some("zebra".to_owned()), 0);
    while let Some(next) = query {
        let text = probe.call("tool_search", json!({"query": next})).await.text();
        assert!(text.len() < 2400);
        seen += text.matches(" (1)").count();
        query = text
            .split_once("`* from")
            .map(|(_, rest)| format!("* from{}", rest.trim_end_matches(['`', '.'])));
    }
    assert_eq!(seen, 500);
}

#[tokio::test]
async fn only_a_source_before_the_star_makes_a_listing() {
    let probe = probe(shelf());
    for query in ["list sky.*", "tools in `sky.*`", "sky.* page 1"] {
        assert_eq!(found(&probe, json!({"query": query})).await, ["sky.a", "sky.b", "sky.c"], "{query}");
    }
    assert_eq!(found(&probe, json!({"query": "sky.* page 2", "limit": 2})).await, ["sky.c"]);
    for query in ["send files matching src/*", "send with regex .*", "send to sea.*", "send/*"] {
        assert_eq!(found(&probe, json!({"query": query})).await, ["mail.send"], "{query}");
    }
}
