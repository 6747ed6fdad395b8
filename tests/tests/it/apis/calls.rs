//! Every form of tool and result.

use serde_json::json;
use toolyard::models::ContentItem;
use toolyard::{
    Agent, Defaults, Feature, ModelInfo, NoArguments, PayloadKind, ResponseItem, TokenUsage, ToolError,
    ToolOutput, tool_fn,
};
use toolyard_testkit::{Barrier, Reply};

use super::{Api, Ledger, arguments, done, on_every_api, pay};

on_every_api!(
    a_deferred_tool_runs_by_its_name_with_no_search,
    a_hit_that_the_provider_refuses_is_dropped_and_the_turn_goes_on,
    a_direct_call_makes_a_round_trip,
    parallel_calls_overlap_and_answer_in_order,
    namespaces_keep_tools_of_one_name_apart,
    freeform_input_arrives_untouched,
    a_tool_that_a_search_found_stays_callable,
    a_script_calls_tools_and_has_one_output,
    an_image_result_reaches_the_model,
    a_failed_call_is_reported,
    awkward_schemas_are_taken,
    tools_over_the_cap_are_reached_by_search,
);

async fn a_direct_call_makes_a_round_trip(api: Api) {
    let mut usage = TokenUsage::new(100, 7);
    usage.cached_input_tokens = 60;
    let first = Reply::text("One moment.").and(pay("Zoë \"Z\"").deltas(3)).token_usage(usage);
    let server = api.serve([first, done()]);
    let thread = api.agent(&server).tool(Ledger::default().tool("pay")).build().unwrap().thread();
    let answer = thread.run("Pay.").await.unwrap();

    assert_eq!((&*answer.text, answer.usage), ("All done.", usage));
    let next = server.request(1);
    assert_eq!(next.outline(), ["user: Pay.", "assistant: One moment.", "call call_1 pay", "output call_1"]);
    let instructions = next.prompt().instructions.as_deref().unwrap();
    assert!(instructions.starts_with("Be brief.\n\n") && !instructions.contains("coding"), "{instructions}");
    assert_eq!(arguments(&next), [json!({"to": "Zoë \"Z\""})]);
    assert_eq!(next.output("call_1"), "paid Zoë \"Z\"");
    assert_eq!(next.body()["tools"], server.request(0).body()["tools"]);
}

async fn parallel_calls_overlap_and_answer_in_order(api: Api) {
    let server = api.serve([(0..3).map(|_| Reply::call("meet", json!({}))).collect(), done()]);
    let agent = api.agent(&server).tool(Barrier::new(3).tool("meet").parallel());
    agent.build().unwrap().thread().run("Meet.").await.unwrap();
    assert_eq!(server.request(1).outline()[4..], ["output call_1", "output call_2", "output call_3"]);
    assert_eq!(server.request(1).outputs(), ["met"; 3]);
}

async fn namespaces_keep_tools_of_one_name_apart(api: Api) {
    let long = format!("{}.{}", "bank".repeat(12), "pay".repeat(15));
    let names = ["bank.pay", "shop.pay", "bank__pay", &long];
    let server =
        api.serve([names.iter().map(|name| Reply::call(*name, json!({"to": name}))).collect(), done()]);
    let ledgers = names.map(|name| (name, Ledger::default()));
    let agent =
        ledgers.iter().fold(api.agent(&server), |agent, (name, ledger)| agent.tool(ledger.tool(name)));
    let thread = agent.build().unwrap().thread();
    thread.run("Pay.").await.unwrap();

    for (name, ledger) in ledgers {
        assert_eq!(ledger.paid(), [name]);
    }
    assert_eq!(
        Vec::from_iter(thread.history().items().filter_map(ResponseItem::tool_name)),
        names.map(Into::into)
    );
}

async fn freeform_input_arrives_untouched(api: Api) {
    let script = "// \"quoted\" \\ {braces}\n\ttext('é😀' + \"\\\\\");\n";
    let server = api.serve([Reply::custom_call("exec", script).deltas(2), done()]);
    let thread = api.agent(&server).feature(Feature::CODE_MODE, true).build().unwrap().thread();
    thread.run("Go.").await.unwrap();

    let history = thread.history();
    let call = history.items().find(|item| item.call_kind().is_some());
    assert!(matches!(call, Some(ResponseItem::CustomToolCall(call)) if call.input == script), "{call:?}");
    assert!(server.request(1).output("call_1").ends_with("é😀\\"), "{:?}", server.request(1).outputs());
}

async fn a_tool_that_a_search_found_stays_callable(api: Api) {
    let call = |to| Reply::call("bank.pay", json!({"to": to}));
    let server =
        api.serve([Reply::search(json!({"query": "pay bill"})), call("Ann"), done(), call("Bo"), done()]);
    let ledger = Ledger::default();
    let thread = api.agent(&server).tool(ledger.tool("bank.pay").deferred()).build().unwrap().thread();
    thread.run("Pay.").await.unwrap();
    thread.run("Again.").await.unwrap();

    assert_eq!(ledger.paid(), ["Ann", "Bo"]);
    assert_eq!(thread.history().items().find_map(ResponseItem::call_kind), Some(PayloadKind::ToolSearch));
    assert!(!server.request(0).offers("bank__pay") && !server.request(0).offers("bank.pay"));
    assert!(server.request(1).output("call_1").contains("pay"));
    assert_eq!(server.request(1).offers("bank__pay"), api != Api::Responses);
    assert_eq!(server.request(4).body()["tools"], server.request(1).body()["tools"]);
}

async fn a_script_calls_tools_and_has_one_output(api: Api) {
    let script = "for (const to of ['Ann', 'Bo']) text(await tools.bank__pay({to}));";
    let server = api.serve([Reply::custom_call("exec", script), done()]);
    let ledger = Ledger::default();
    let agent = api.agent(&server).tool(ledger.tool("bank.pay")).feature(Feature::CODE_MODE_ONLY, true);
    agent.build().unwrap().thread().run("Pay both.").await.unwrap();

    assert_eq!(ledger.paid(), ["Ann", "Bo"]);
    assert_eq!(server.request(1).outline(), ["user: Pay both.", "call call_1 exec", "output call_1"]);
    let told = server.request(1).output("call_1");
    assert!(told.contains("paid Ann") && told.contains("paid Bo"), "{told}");
}

async fn an_image_result_reaches_the_model(api: Api) {
    const PIXEL: &str = "data:image/png;base64,\
        iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let look = tool_fn("look", "Take a picture.", |_: NoArguments, _| async {
        Ok(ToolOutput::content(vec![ContentItem::text("the screen"), ContentItem::image(PIXEL)]))
    });
    // The second call tempts a client to put the picture between the two results.
    let server = api.serve([Reply::call("look", json!({})).and(pay("Ann")), done()]);
    let agent = api.agent(&server).tool(look).tool(Ledger::default().tool("pay"));
    agent.build().unwrap().thread().run("Look.").await.unwrap();

    let next = server.request(1);
    assert!(next.output("call_1").starts_with("the screen"));
    let items = next.items();
    let holders = Vec::from_iter(items.iter().filter(|item| json!(item).to_string().contains(PIXEL)));
    let holders = Vec::from_iter(holders.iter().map(|item| item.call_id()));
    assert_eq!(holders, [matches!(api, Api::Responses | Api::Messages).then_some("call_1")]);
}

async fn a_failed_call_is_reported(api: Api) {
    let fail = tool_fn("fail", "Fail.", |_: NoArguments, _| async {
        Err::<String, _>(ToolError::respond("No funds."))
    });
    let mute = tool_fn("mute", "Say nothing.", |_: NoArguments, _| async { Ok("") });
    let calls = ["fail", "mute", "no such tool!"].map(|name| Reply::call(name, json!({})));
    let not_objects = ["[1]", "{\"to\": oops}"].map(|text| Reply::raw_call("pay", text));
    let server = api.serve([calls.into_iter().chain(not_objects).collect(), done()]);
    let ledger = Ledger::default();
    let agent = api.agent(&server).tool(fail).tool(mute).tool(ledger.tool("pay"));
    agent.build().unwrap().thread().run("Try.").await.unwrap();

    let next = server.request(1);
    assert!(next.output("call_1").contains("No funds."));
    assert!(next.output("call_3").contains("no such tool!"), "{}", next.output("call_3"));
    assert_eq!((next.outputs().len(), ledger.paid().len()), (5, 0));
    if api == Api::Messages {
        assert_eq!(
            [1, 2, 3, 4, 5].map(|n| next.failed(&format!("call_{n}"))),
            [true, false, true, true, true]
        );
    }
}

async fn awkward_schemas_are_taken(api: Api) {
    #[derive(serde::Deserialize, toolyard::JsonSchema)]
    #[schemars(crate = "toolyard::schemars")]
    #[serde(untagged)]
    enum Pick {
        Many { of: Vec<serde_json::Value> },
        Labelled { labels: serde_json::Map<String, serde_json::Value> },
    }
    let count = tool_fn("count", "Count things.", |pick: Pick, _| async move {
        Ok(match pick {
            Pick::Many { of } => format!("{} things", of.len()),
            Pick::Labelled { labels } => format!("{} labels", labels.len()),
        })
    });
    let calls =
        [json!({"of": [1, "b"]}), json!({"labels": {"a": 1}})].map(|input| Reply::call("count", input));
    let server = api.serve([calls.into_iter().collect(), done()]);
    api.agent(&server).tool(count).build().unwrap().thread().run("Count.").await.unwrap();
    assert_eq!(server.request(1).outputs(), ["2 things", "1 labels"]);
}

async fn tools_over_the_cap_are_reached_by_search(api: Api) {
    let search = Reply::search(json!({"query": "zebra"}));
    let server = api.serve([search, Reply::call("zebra", json!({"to": "Ann"})), done()]);
    // Chat Completions has this cap unless told otherwise.
    let provider = api.provider(&server);
    let provider = if api == Api::Chat { provider } else { provider.max_tools(Some(128)) };
    let agent =
        Agent::builder(provider.client(ModelInfo::new("some-model")).unwrap()).extension(Defaults::new());
    let (others, ledger) = (Ledger::default(), Ledger::default());
    let agent = (0..199).fold(agent, |agent, n| agent.tool(others.tool(&format!("tool_{n:03}"))));
    agent.tool(ledger.tool("zebra")).build().unwrap().thread().run("Pay.").await.unwrap();

    assert_eq!(ledger.paid(), ["Ann"]);
    assert!(server.request(0).offers("tool_search") && !server.request(0).offers("zebra"));
    assert!(server.request(1).output("call_1").contains("zebra"));
    assert_eq!(server.request(1).offers("zebra"), api != Api::Responses);
    assert!(server.requests().iter().all(|request| request.tool_names().len() <= 128));
}

async fn a_deferred_tool_runs_by_its_name_with_no_search(api: Api) {
    let name = if api == Api::Responses { "bank.pay" } else { "bank__pay" };
    let server =
        api.serve([Reply::call(name, json!({"to": "Ann"})), Reply::call("bank__pai", json!({})), done()]);
    let ledger = Ledger::default();
    let agent = api.agent(&server).tool(ledger.tool("bank.pay").deferred()).build().unwrap();
    agent.thread().run("Pay.").await.unwrap();
    assert_eq!(ledger.paid(), ["Ann"]);
    let hint = server.request(2).outputs().remove(1);
    assert!(hint.contains("pay`") && hint.contains("tool_search"), "{hint}");
}

async fn a_hit_that_the_provider_refuses_is_dropped_and_the_turn_goes_on(api: Api) {
    let name = if api == Api::Responses { "pay" } else { "bank__pay" };
    let refusal = Reply::status(400, format!("Invalid schema for function '{name}': it is odd."));
    let server = api.serve([Reply::search(json!({"query": "pay a bill"})), refusal, done()]);
    let agent = api.agent(&server).tool(Ledger::default().tool("bank.pay").deferred()).build().unwrap();
    assert_eq!(agent.thread().run("Pay.").await.unwrap().text, "All done.");
    let offers = |place: usize| server.request(place).body().to_string().contains("Pay a bill.");
    assert_eq!([offers(1), offers(2)], [true, false]);
}
