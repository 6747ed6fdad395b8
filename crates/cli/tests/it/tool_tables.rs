use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::Yard;

const MOVED: &str = "[tools.get_goal]\nnamespace = 'goals'\n[tools.create_goal]\nnamespace = 'goals'\n";

#[test]
fn a_moved_tool_is_offered_and_called_by_its_new_name() {
    let (yard, server) = Yard::serving([Reply::call("goals.get_goal", json!({})), Reply::text("None.")]);
    yard.run(&["run", "Go", "-c", "tools.get_goal.namespace=goals"]).ok();
    assert!(server.request(0).offers("goals__get_goal") && !server.request(0).offers("get_goal"));
    assert_eq!(server.request(1).output_json("call_1")["goal"], json!(null));
}

#[test]
fn a_table_covers_a_namespace_that_another_table_made() {
    let yard = Yard::with_config(format!("{MOVED}[tools.'goals.*']\ndefer = true"));
    let why = yard.run(&["tools", "--why", "goals.create_goal"]).ok();
    assert!(why.stdout.contains("deferred") && why.stdout.contains("`defer = true`"), "{}", why.stdout);
    assert_eq!(why.stderr, "");
    assert!(yard.run(&["search", "create_goal"]).ok().stdout.contains("goals.create_goal"));
}

#[test]
fn approval_holds_under_either_name_and_is_refused_without_a_terminal() {
    for key in ["tools.create_goal.require_approval=true", "tools.'goals.*'.require_approval=true"] {
        let yard = Yard::with_config(MOVED);
        let ran = yard.run(&["call", "goals.create_goal", r#"{"objective": "Win"}"#, "-c", key]);
        assert!(
            ran.refused(1, &[])
                .stdout
                .starts_with("Tool call not run: it was not approved: there is no terminal")
        );
        let why = yard.run(&["tools", "--why", "goals.create_goal", "-c", key]).ok();
        assert!(why.stdout.contains("`require_approval = true`"), "{}", why.stdout);
    }
}

#[test]
fn a_tool_that_needs_approval_is_left_out_where_nobody_is_ever_asked() {
    let yard = Yard::with_config("approval_policy = 'never'\ntools.get_goal.require_approval = true");
    let why = yard.run(&["tools", "--why", "get_goal"]).ok().stdout;
    assert!(why.contains("is left out") && why.contains("`approval_policy` is \"never\""), "{why}");
}

#[test]
fn what_cannot_be_moved_gets_a_warning() {
    let yard = Yard::with_config("tools.apply_patch.namespace = 'files'\ntools.tool_search.defer = true");
    yard.run(&["tools"]).ok().says(&["`apply_patch` is not moved", "tool_search reaches the other tools"]);
    yard.run(&["tools", "-c", "tools.get_goal.namespace_description=Goals."]).ok().says(&["no `namespace`"]);
}

#[test]
fn why_finds_a_moved_tool_by_its_old_name_and_hints_from_a_flat_one() {
    let yard = Yard::with_config(MOVED);
    let why = yard.run(&["tools", "--why", "get_goal"]).ok().stdout;
    assert!(why.starts_with("goals.get_goal is in the plan") && why.contains("moved from"), "{why}");
    yard.run(&["tools", "--why", "goals__get_goal"]).refused(2, &["try goals.get_goal"]);
}
