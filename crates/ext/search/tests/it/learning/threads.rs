//! Which searches a call speaks for.

use toolyard_extension_api::*;
use toolyard_search::Search;
use toolyard_testkit::{Probe, Reply, ScriptedModel};

use super::{agent, find, start, teach};

fn ask(query: &str) -> Reply {
    Reply::search(json!({"query": query}))
}

fn call(tool: &str) -> Reply {
    Reply::call(tool, json!({}))
}

/// What another thread finds for the query, after a turn with these replies.
async fn after(replies: impl IntoIterator<Item = Reply>, query: &str) -> Vec<String> {
    after_turns(vec![replies.into_iter().collect()], query).await
}

/// The same after several, each in a thread of its own.
async fn after_turns(turns: Vec<Vec<Reply>>, query: &str) -> Vec<String> {
    let count = turns.len();
    let folder = tempfile::tempdir().unwrap();
    let search = Search::new().learn_in(folder.path());
    let model =
        ScriptedModel::new(turns.into_iter().flat_map(|turn| turn.into_iter().chain([Reply::text("Done.")])));
    let direct = tool_fn("clock", "Say the hour.", |_: NoArguments, _| async { Ok("noon") });
    let agent = agent(model, &search).tool(direct).secrets(["abcdefghijklmnopqr"]).build().unwrap();
    for _ in 0..count {
        agent.thread().run("Go.").await.unwrap();
    }
    let found = find(&Probe::of_thread(agent.thread_options()), query).await;
    search.saved().await.unwrap();
    found
}

const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn a_call_that_succeeds_makes_its_search_evidence() {
    let replies = || [ask("weather umbrella"), call("sky.history")];
    assert_eq!(after([], "weather").await, ["sky.forecast", "sky.history"]);
    assert_eq!(after(replies(), "weather").await, ["sky.history", "sky.forecast"]);
    assert_eq!(after(replies(), "umbrellas").await, ["sky.history"]);
}

#[tokio::test]
async fn no_call_a_failed_one_or_one_of_a_tool_that_was_not_found_teaches_nothing() {
    assert_eq!(after([ask("weather umbrella")], "umbrella").await, NOTHING);
    assert_eq!(after([ask("parcel umbrella"), call("shop.broken")], "umbrella").await, NOTHING);
    assert_eq!(after([ask("weather umbrella"), call("mail.send")], "umbrella").await, NOTHING);
}

#[tokio::test]
async fn a_miss_is_a_guess_at_the_tool_that_is_then_called_and_it_takes_two_to_make_a_hit() {
    let page = |query| Reply::search(json!({"query": query, "limit": 1}));
    for way in 0..5 {
        let turn = || {
            let later = match way {
                0 => vec![ask("letter")],
                1 => vec![ask("mail.send")],
                2 => vec![page("mail.*"), page("mail.* from 2")],
                3 => vec![ask("postcard stamp"), ask("letter")],
                _ => vec![],
            };
            [ask("postcard")].into_iter().chain(later).chain([call("mail.send")]).collect::<Vec<_>>()
        };
        assert_eq!(after(turn(), "postcard").await, NOTHING, "{way}");
        assert_eq!(after_turns(vec![turn(), turn()], "postcard").await, ["mail.send"], "{way}");
    }
}

#[tokio::test]
async fn one_guess_lifts_a_match_and_only_the_first_deferred_tool_gets_it() {
    let replies = || [ask("umbrella"), call("clock"), call("sky.history"), call("sky.forecast")];
    assert_eq!(after(replies(), "weather umbrella").await, ["sky.history", "sky.forecast"]);
}

#[tokio::test]
async fn a_search_for_something_else_does_not_count() {
    let twice = async |turn: fn() -> Vec<Reply>| after_turns(vec![turn(), turn()], "umbrella").await;
    assert_eq!(twice(|| vec![ask("umbrella").and(ask("letter")), call("mail.send")]).await, NOTHING);
    assert_eq!(twice(|| vec![ask("weather umbrella"), ask("letter"), call("mail.send")]).await, NOTHING);
    // It looks like a failed try, until one of its own hits is called.
    let taken_back = || vec![ask("money umbrella"), ask("mail.*"), call("mail.send"), call("shop.refund")];
    assert_eq!(twice(taken_back).await, ["shop.refund"]);
}

#[tokio::test]
async fn of_two_searches_that_found_a_tool_the_one_that_ranked_it_better_counts() {
    let replies = || [ask("refund umbrella").and(ask("send letter back postcard")), call("shop.refund")];
    assert_eq!(after(replies(), "umbrella").await, ["shop.refund"]);
    assert_eq!(after(replies(), "postcard").await, NOTHING);
}

#[tokio::test]
async fn numbers_and_secrets_are_not_learned() {
    let replies = || [ask("money A1234 abcdefghijklmnopqr umbrella"), call("shop.refund")];
    assert_eq!(after(replies(), "umbrella").await, ["shop.refund"]);
    for query in ["A1234", "abcdefghijklmnopqr", "masked secret"] {
        assert_eq!(after(replies(), query).await, NOTHING, "{query}");
    }
}

#[tokio::test]
async fn one_clients_call_says_nothing_of_anothers_search() {
    let folder = tempfile::tempdir().unwrap();
    let (search, searching) = start(folder.path());
    find(&searching, "money umbrella").await;
    Probe::new(agent(ScriptedModel::default(), &search)).call("shop.refund", json!({})).await;
    assert_eq!(find(&searching, "umbrella").await, NOTHING);
}

#[tokio::test]
async fn an_ephemeral_thread_reads_and_does_not_teach() {
    let folder = tempfile::tempdir().unwrap();
    let (search, lasting) = start(folder.path());
    teach(&lasting, "weather umbrella", "sky.history").await;
    search.saved().await.unwrap();
    let file = || std::fs::read(folder.path().join("learned.json")).unwrap();
    let before = file();

    let agent = agent(ScriptedModel::default(), &search).build().unwrap();
    let passing = Probe::of_thread(agent.thread_options().ephemeral());
    assert_eq!(find(&passing, "umbrella").await, ["sky.history"]);
    teach(&passing, "money voucher", "shop.refund").await;
    search.saved().await.unwrap();
    assert_eq!(find(&lasting, "voucher").await, NOTHING);
    assert_eq!(file(), before);
}

#[tokio::test]
async fn a_search_with_no_place_does_not_learn() {
    let probe = Probe::new(agent(ScriptedModel::default(), &Search::new()));
    teach(&probe, "money umbrella", "shop.refund").await;
    assert_eq!(find(&probe, "umbrella").await, NOTHING);
}

#[tokio::test]
async fn each_tenant_has_only_what_it_taught_in_this_process_and_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let long = "x".repeat(300);
    let ids = [None, Some("acme"), Some("Acme"), Some("../acme"), Some(""), Some(&long), Some(&long[1..])];
    let words = ["apple", "banana", "cherry", "damson", "elder", "fig", "grape"];
    for is_first in [true, false] {
        let search = Search::new().learn_in(folder.path().join("search"));
        let agent = agent(ScriptedModel::default(), &search).build().unwrap();
        for (id, own) in ids.iter().zip(words) {
            let options = agent.thread_options();
            let probe = Probe::of_thread(id.iter().fold(options, |it, id| it.tenant(Tenant::new(*id))));
            if is_first {
                teach(&probe, &format!("money {own}"), "shop.refund").await;
            }
            for word in words {
                assert_eq!(find(&probe, word).await.len(), usize::from(word == own), "{id:?} {word}");
            }
        }
        search.saved().await.unwrap();
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn example_queries_find_a_tool_with_no_place_to_learn_in() {
    let tool = tool_fn("a", "Text.", |_: NoArguments, _| async { Ok(1) }).deferred();
    let tool = tool.with_example_queries(["do I need an umbrella"]);
    let probe = Probe::new(agent(ScriptedModel::default(), &Search::new()).tool(tool));
    assert_eq!(find(&probe, "umbrella needed").await, ["a"]);
}
