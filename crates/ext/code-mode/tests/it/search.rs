//! Finding tools from a script.

use toolyard_search::Search;
use toolyard_testkit::*;

use crate::support::*;

fn with_deferred(count: usize) -> Probe {
    let refund = tool_fn("shop.refundOrder", "Give money back.", |input: Number, _| async move { Ok(input) });
    let agent =
        agent().extension(Search::new()).feature(Feature::CODE_MODE_ONLY, true).tool(refund.deferred());
    Probe::new(
        (0..count).fold(agent, |agent, n| agent.tool(ping(format!("bulk.tool_{n}").as_str()).deferred())),
    )
}

#[tokio::test]
async fn a_script_finds_reads_and_calls_one_of_thousands_of_tools() {
    let probe = with_deferred(3000);
    let shown = json!(probe.plan().await.router().model_visible_specs()).to_string();
    assert!(shown.len() < 10_000, "{} bytes", shown.len());

    let hit = value(&probe, "(await searchTools('refund an order'))[0]").await;
    assert_eq!(
        (&hit["name"], &hit["description"]),
        (&json!("shop__refundOrder"), &json!("Give money back."))
    );
    assert_has(hit["declaration"].as_str().unwrap(), "n: number");
    assert_eq!(value(&probe, "describeTool('shop__refundOrder')").await, hit["declaration"]);
    assert_eq!(
        value(&probe, "await tools[(await searchTools('money'))[0].name]({n: 7})").await,
        json!({"n": 7})
    );
    let counts =
        "[ALL_TOOLS.length, (await searchTools('pong')).length, (await searchTools('pong', 3)).length]";
    assert_eq!(value(&probe, counts).await, json!([3004, 8, 3]));
    assert_eq!(value(&probe, "await searchTools('zebra')").await, json!([]));
}

#[tokio::test]
async fn a_script_gets_the_hits_that_tool_search_gives() {
    let probe = with_deferred(30);
    let hits =
        value(&probe, "(await searchTools('tool_17 pong', 4)).map(hit => hit.name.slice(6)).sort()").await;
    probe.thread().set_feature(Feature::CODE_MODE_ONLY, false);
    let direct = probe.call("tool_search", json!({"query": "tool_17 pong", "limit": 4})).await.text();
    let direct: Value = serde_json::from_str(&direct).unwrap();
    let mut names: Vec<_> =
        direct[0]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str()).collect();
    names.sort();
    assert_eq!((hits, names.len()), (json!(names), 4));
}

#[tokio::test]
async fn without_a_ranker_deferred_tools_are_still_listed_and_callable() {
    let probe = Probe::new(agent().feature(Feature::CODE_MODE_ONLY, true).tool(ping("far.away").deferred()));
    assert_eq!(
        value(&probe, "await tools[ALL_TOOLS.find(tool => /away/.test(tool.name)).name]()").await,
        "pong"
    );
}

#[tokio::test]
async fn a_scripts_search_learns_and_lists() {
    let folder = tempfile::tempdir().unwrap();
    let search = Search::new().learn_in(folder.path());
    let agent = agent().extension(search.clone()).feature(Feature::CODE_MODE_ONLY, true);
    let probe = Probe::new(agent.tool(ping("net.a").deferred()).tool(ping("net.b").deferred()));
    let names = async |query: &str| {
        value(&probe, &format!("(await searchTools('{query}')).map(hit => hit.name)")).await
    };
    assert_eq!(names("net latency").await, json!(["net__a", "net__b"]));
    value(&probe, "await tools.net__b({})").await;
    assert_eq!(names("latency").await, json!(["net__b"]));
    assert_eq!(names("net.* from 2").await, json!(["net__b"]));
    search.saved().await.unwrap();
}
