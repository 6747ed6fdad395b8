//! The model reads only of tools that it can reach.

use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::support::*;

async fn told(reshape: fn(&mut Catalog)) -> Option<String> {
    let shop = source("shop", |_, tools| {
        tools.add(tool("buy")).add(tool("sell")).withhold("lend", "it is closed");
        tools.instruct("Be fair.").instruct("Try `buy`.").instruct("Try `sell`.").instruct("Try `lend`.");
    });
    let policy = policy_fn(move |_, catalog| reshape(catalog));
    let planner = Planner::builder().extension(shop).policy(policy).build();
    let router = plan_in(&planner, &planner.thread().build(), settings()).await;
    router.prompt(History::new()).instructions.map(|text| text.replace("\n\n", " "))
}

#[tokio::test]
async fn a_text_follows_the_tools_that_it_names() {
    assert_eq!(told(|_| {}).await.unwrap(), "Be fair. Try `buy`. Try `sell`.");
    let removed = told(|catalog| catalog.forbid(&"buy".into(), "no")).await;
    assert_eq!(removed.unwrap(), "Be fair. Try `sell`.");
    let hidden = told(|catalog| catalog.get_mut("sell").unwrap().expose(ToolExposure::Hidden, "no")).await;
    assert_eq!(hidden.unwrap(), "Be fair. Try `buy`.");
    let moved = told(|catalog| catalog.move_to_namespace(&"buy".into(), "market", "")).await;
    assert_eq!(moved.unwrap(), "Be fair. Try `market.buy`. Try `sell`.");
    assert_eq!(told(|catalog| catalog.remove("no", |_| true)).await, None);
}
