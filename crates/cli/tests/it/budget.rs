//! `[budget]`, and the other limits of a turn.

use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::Yard;

const PRICES: &str = "model_info.prices = { input = 1000, output = 1000 }\n";

fn look() -> Reply {
    Reply::call("get_goal", json!({})).usage(100, 10)
}

#[test]
fn each_limit_names_its_key_and_the_turn_goes_on_under_a_larger_one() {
    for (key, small) in
        [("max_tokens", "200"), ("max_cost_usd", "0.2"), ("max_calls", "1"), ("max_seconds", "0.001")]
    {
        let (yard, server) = Yard::serving([look(), look(), Reply::text("Done.")]);
        yard.configure(&format!("{PRICES}budget.{key} = {small}\n"));
        let ran = yard.run(&["run", "Go"]);
        let id = ran.thread.clone().unwrap();
        let ran = ran.says(&[&format!("raise `budget.{key}`"), &format!("toolyard run --resume {id}")]);
        assert!(ran.status == Some(1) && server.requests().len() <= 2, "{ran:#?}");
        let larger = format!("budget.{key}=1000000");
        assert_eq!(yard.run(&["run", "--resume", &id, "-c", &larger]).ok().stdout, "Done.\n");
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_budget_in_dollars_needs_prices() {
    let (yard, _server) = Yard::serving([look().repeated()]);
    let ran = yard.run(&["run", "Go", "-c", "budget.max_cost_usd=1"]).says(&["`model_info.prices`"]);
    assert_eq!(ran.status, Some(1));
}

#[test]
fn a_call_that_keeps_failing_ends_the_turn() {
    let (yard, server) = Yard::serving([Reply::call("nothing", json!({})).repeated()]);
    let ran = yard.run(&["run", "Go", "-c", "limits.max_repeated_failures=2"]);
    assert_eq!((ran.says(&["`limits.max_repeated_failures`"]).status, server.requests().len()), (Some(1), 2));
}

#[test]
fn a_slip_in_the_budget_is_an_error() {
    for (config, advice) in [
        ("budget.max_token = 5", "write `max_tokens`"),
        ("budget.dollars = 5", "`max_cost_usd`"),
        ("budgets.max_tokens = 5", "write `budget`"),
        ("limits.max_cost_usd = 5", "belongs in `[budget]`"),
        ("budget = 5", "expected a table"),
        ("budget.max_tokens = 0", "budget.max_tokens"),
        ("budget.max_calls = -1", "budget.max_calls"),
        ("budget.max_cost_usd = nan", "above 0"),
        ("budget.max_seconds = inf", "above 0"),
        ("budget.max_seconds = '5'", "budget.max_seconds"),
    ] {
        Yard::with_config(config).run(&["tools"]).refused(2, &[advice]);
    }
    Yard::with_config("max_tokens = 5").run(&["tools"]).ok().says(&["unknown key"]);
}
