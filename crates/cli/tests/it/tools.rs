use serde_json::json;

use crate::support::{CLOCK, Yard};

#[test]
fn the_table_needs_no_key_or_model_and_writes_nothing() {
    let yard = Yard::new();
    let ran = yard.run(&["tools"]).ok();
    let row = |name| ran.stdout.lines().find(|line| line.starts_with(name)).unwrap();
    let cells = |name| row(name).split_whitespace().collect::<Vec<_>>();
    assert_eq!(cells("TOOL"), ["TOOL", "SOURCE", "EXPOSURE", "VISIBLE", "TOKENS"]);
    assert_eq!(cells("update_plan")[..4], ["update_plan", "Builtins", "direct", "yes"]);
    assert!(cells("update_plan")[4].parse::<u32>().unwrap() > 0);
    assert!(row("clock.curr_time").ends_with("the feature `current_time_reminder` is off"));
    assert_eq!(ran.stderr, "");
    assert_eq!(std::fs::read_dir(yard.home()).unwrap().count(), 0);
}

#[test]
fn why_explains_a_tool_on_either_side_of_its_gate() {
    let yard = Yard::new();
    let off = yard.run(&["tools", "--why", "clock.curr_time"]).ok().stdout;
    assert!(
        off.starts_with("clock.curr_time is left out") && off.contains("`current_time_reminder` is off"),
        "{off}"
    );
    let on = yard.run(&["tools", "--why", "clock.curr_time", "-c", CLOCK]).ok().stdout;
    assert!(on.starts_with("clock.curr_time is in the plan") && on.contains("parallel"), "{on}");
}

#[test]
fn why_refuses_an_unknown_name_and_supplies_a_missing_namespace() {
    Yard::new().run(&["tools", "--why", "nothing"]).refused(2, &["nothing", "toolyard tools"]);
    Yard::new().run(&["tools", "--why", "curr_time"]).refused(2, &["try clock.curr_time"]);
}

#[test]
fn json_has_the_planned_and_the_omitted() {
    let yard = Yard::new();
    let listing = yard.run(&["tools", "--json", "--why", "clock.curr_time", "-c", CLOCK]).ok().json();
    let tool = &listing["tools"][0];
    assert_eq!(
        json!([tool["namespace"], tool["name"], tool["exposure"], tool["visible"], tool["spec"]["type"]]),
        json!(["clock", "curr_time", "direct", true, "namespace"])
    );
    assert_eq!(
        yard.run(&["tools", "--json", "--why", "get_goal", "-c", "features.goals=false"]).ok().json(),
        json!({"tools": [], "omitted": [{"name": "get_goal", "source": "Goals", "reason": "the feature `goals` is off"}]})
    );
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    assert_eq!(Yard::new().run_unread(&["tools"]).ok().stderr, "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    crate::support::Ran::of(Yard::new().command(&["tools"]).stdout(full)).refused(1, &["standard output"]);
}

#[test]
fn json_has_each_schema_in_the_order_that_the_model_sees() {
    let listing = Yard::new().run(&["tools", "--json", "--why", "update_plan"]).ok().stdout;
    assert!(listing.find(r#""plan":{"#).unwrap() < listing.find(r#""explanation":{"#).unwrap(), "{listing}");
}
