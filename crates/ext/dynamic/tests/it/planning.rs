use toolyard_search::Search;

use crate::*;

#[tokio::test]
async fn a_deferred_tool_is_found_by_search_and_flagged_only_there() {
    let model = ScriptedModel::new([
        Reply::search(json!({"query": "invoices"})),
        Reply::call("crm.invoices", json!({"id": 7})),
        Reply::text("Done."),
    ]);
    options(agent(&model).extension(Search::new()), Client::saying("3 open"))
        .start()
        .run("Go")
        .await
        .unwrap();
    assert_eq!(model.request(0).tool_names(), ["lookup", "tool_search"]);
    let found = json!(model.request(1).items().last().unwrap())["tools"][0].clone();
    assert_eq!([&found["name"], &found["description"]], ["crm", "Sales records."]);
    assert_eq!(found["tools"][0]["name"], "invoices");
    assert_eq!(found["tools"][0]["defer_loading"], true);
    assert_eq!(model.request(2).output("call_2"), "3 open");
}

#[tokio::test]
async fn without_search_a_deferred_tool_is_listed_unflagged() {
    let plan = Probe::of_thread(options(Probe::agent().extension(DynamicTools::new()), Client::saying("")))
        .plan()
        .await;
    assert_eq!(plan.visible(), ["lookup", "crm.invoices"]);
    assert!(!json!(plan.tool("crm.invoices").spec()).to_string().contains("defer_loading"));
}

#[tokio::test]
async fn a_built_in_keeps_its_name_and_the_clash_is_reported() {
    let model = ScriptedModel::new([Reply::call("lookup", json!({})), Reply::text("Done.")]);
    let own = tool_fn("lookup", "Look up.", |_: NoArguments, _| async { Ok(42) });
    let probe = Probe::of_thread(options(agent(&model).tool(own), Client::saying("Ada")));
    probe.thread().run("Go").await.unwrap();
    assert_eq!(model.request(1).output("call_1"), "42");
    let events = json!(probe.events()).to_string();
    assert!(events.contains("`lookup` of `DynamicTools` is skipped: `host` already has a tool"), "{events}");
}

#[tokio::test]
async fn tools_that_nobody_could_answer_are_withheld() {
    let agent = agent(&ScriptedModel::default()).build().unwrap();
    let plan = Probe::of_thread(agent.thread_options().data(declarations())).plan().await;
    assert!(plan.registered().is_empty());
    assert!(plan.why("lookup").contains("the thread has no `DynamicClient`, so nobody could answer"));
}

#[tokio::test]
async fn each_thread_has_its_own_tools_and_they_can_be_replaced() {
    let agent = agent(&ScriptedModel::default()).capability::<dyn DynamicClient>(Client::saying(""));
    let agent = agent.build().unwrap();
    let declaring = |name| Probe::of_thread(agent.thread_options().data(declare(&[function(name)])));
    let (bare, first, second) = (Probe::of_thread(agent.thread_options()), declaring("a"), declaring("b"));
    assert!(bare.plan().await.visible().is_empty());
    assert_eq!(first.plan().await.visible(), ["a"]);
    assert_eq!(second.plan().await.visible(), ["b"]);
    first.thread().context().data().insert(declare(&[function("c")]));
    assert_eq!(first.plan().await.visible(), ["c"]);
    assert!(bare.plan().await.visible().is_empty());
}
