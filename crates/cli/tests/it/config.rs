use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::{CLOCK, Ran, Yard};

const SLEEP: &str = "features.current_time_reminder={enabled=true, sleep_tool=true}";

fn has(yard: &Yard, tool: &str, args: &[&str]) -> bool {
    let ran = yard.run(&[&["tools", "--json"], args].concat()).ok();
    assert_eq!(ran.stderr, "");
    ran.planned().contains(&tool.to_owned())
}

#[test]
fn a_feature_is_a_switch_or_a_table_and_the_two_forms_combine() {
    let switch = Yard::with_config("features.current_time_reminder = true");
    assert!(has(&switch, "curr_time", &[]) && !has(&switch, "sleep", &[]));
    assert!(has(&switch, "sleep", &["-c", "features.current_time_reminder.sleep_tool=true"]));

    let table = Yard::with_config("[features.current_time_reminder]\nenabled = false\nsleep_tool = true");
    assert!(!has(&table, "curr_time", &[]));
    assert!(has(&table, "sleep", &["-c", CLOCK]));
}

#[test]
fn overrides_count_on_both_sides_of_the_command_and_the_last_wins() {
    let before = ["-c", CLOCK, "-c", "features.goals=true"];
    let after = ["tools", "--json", "-c", "features.goals=false", "-c", "features.update_plan=false"];
    let yard = Yard::with_config("tools.enabled_tools = ['update_plan', 'get_goal', 'clock.curr_time']");
    assert_eq!(yard.run(&[&before[..], &after].concat()).ok().planned(), ["curr_time"]);
}

#[test]
fn only_the_home_or_the_named_file_is_read() {
    let yard = Yard::with_config("features.token_budget = true");
    yard.write("config.toml", CLOCK);
    assert!(has(&yard, "new_context", &[]) && !has(&yard, "curr_time", &["-C", "."]));
    let named = ["--config", "config.toml", "-C", ".."];
    assert!(has(&yard, "curr_time", &named) && !has(&yard, "new_context", &named));
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_home_is_the_platforms_folder() {
    let (yard, user) = (Yard::new(), tempfile::tempdir().unwrap());
    std::fs::create_dir_all(user.path().join(".config/toolyard")).unwrap();
    std::fs::write(user.path().join(".config/toolyard/config.toml"), CLOCK).unwrap();
    Ran::of(yard.command(&["call", "clock.curr_time"]).env("TOOLYARD_HOME", "").env("HOME", user.path()))
        .ok();
}

#[test]
fn a_bom_and_crlf_make_no_difference() {
    let (yard, server) = Yard::serving([Reply::text("Hello.").repeated()]);
    let rest = std::fs::read_to_string(yard.home().join("config.toml")).unwrap();
    let clean = format!("instructions = '''\nOne.\nTwo.'''\n{rest}");
    yard.write("windows.toml", format!("\u{feff}{}", clean.replace('\n', "\r\n")));
    assert_eq!(yard.run(&["run", "Hi", "--config", "windows.toml"]).ok().stderr, "");
    assert_eq!(crate::support::base(&server.request(0)), "One.\nTwo.");
}

#[test]
fn each_unknown_key_gets_one_warning_that_names_it() {
    let yard = Yard::with_config(
        "colour = 'red'\n[features]\nflight = true\ngoals = {enabled = true, size = 3}\n[limits]\nmax_step = 1\n\
         [model_info]\ncontext = 1\n[models.'a.b']\nwindow = 1\n[model_providers.local]\nurl = 'x'\n\
         [telemetry]\nhost = 'x'\nport = 1\n",
    );
    let ran =
        yard.run(&["tools", "-c", "one.two=3"]).ok().says(&["`one.two` on the command line", "config.toml"]);
    let named: Vec<_> = ran.stderr.lines().map(|line| line.split('`').nth(1).unwrap()).collect();
    assert_eq!(
        named,
        [
            "colour",
            "features.flight",
            "features.goals.size",
            "limits.max_step",
            "model_info.context",
            "model_providers.local.url",
            "models.\"a.b\".window",
            "one.two",
            "telemetry",
        ]
    );
}

#[test]
fn a_providers_label_and_an_empty_table_are_not_unknown() {
    let yard = Yard::with_config("[mcp_servers]\n[models]\n[model_providers.local]\nname = 'Mine'\n");
    assert_eq!(yard.run(&["tools"]).ok().stderr, "");
}

#[test]
fn a_bad_file_gets_one_line_with_the_place() {
    Yard::with_config("model = 'a'\nmodel = 'b'")
        .run(&["tools"])
        .refused(2, &["config.toml:2:1", "duplicate"]);
    Yard::with_config(b"model = 'caf\xe9'").run(&["tools"]).refused(2, &["config.toml", "save it as UTF-8"]);
    Yard::new().run(&["tools", "--config", "absent.toml"]).refused(2, &["absent.toml", "--config"]);
}

#[test]
fn a_bad_value_gets_one_line_with_its_key() {
    for (assignment, key) in [
        ("features.goals='yes'", "`features.goals`"),
        ("features=1", "`features`"),
        ("limits.max_steps=0", "`limits.max_steps`"),
        ("model_info.context_window=-1", "`model_info.context_window`"),
        ("models.big.shell_type='fish'", "`models.big.shell_type`"),
        ("temperature=nan", "`temperature`"),
    ] {
        Yard::with_config(assignment).run(&["tools"]).refused(2, &[key, "config.toml"]);
        Yard::new().run(&["tools", "-c", assignment]).refused(2, &[key, "on the command line"]);
    }
    for malformed in ["model", "=1", "#model=1"] {
        Yard::new().run(&["tools", "-c", malformed]).refused(2, &["KEY=VALUE"]);
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_not_printed() {
    for config in ["[model_providers.local]\nhttp_headers = 'sesame'", "token = 'sesame"] {
        assert!(!Yard::with_config(config).run(&["tools"]).refused(2, &[]).stderr.contains("sesame"));
    }
}

#[test]
fn a_models_own_table_is_over_model_info_and_under_the_top_level_keys() {
    let yard = Yard::with_config(
        "features.token_budget = true\nmodel_info.context_window = 1000\nmodels.'big.1'.context_window = 2000",
    );
    let left = |args: &[&str]| {
        let answer = yard.run(&[&["call", "get_context_remaining"], args].concat()).ok().stdout;
        answer.split(' ').nth(2).unwrap().to_owned()
    };
    assert_eq!(left(&["--model", "small"]), "900");
    assert_eq!(left(&["--model", "big.1"]), "1800");
    assert_eq!(left(&["--model", "big.1", "-c", "model_context_window=3000"]), "2700");
    assert_eq!(left(&["-c", "model_auto_compact_token_limit=500"]), "500");
}

#[test]
fn plan_mode_refuses_update_plan() {
    let ran =
        Yard::with_config("collaboration_mode = 'plan'").run(&["call", "update_plan", r#"{"plan": []}"#]);
    assert!(ran.refused(1, &[]).stdout.contains("Plan mode"));
}

#[test]
fn the_limits_on_plans_calls_and_turns_apply() {
    let (yard, server) = Yard::serving([Reply::call("get_goal", json!({})).repeated()]);
    assert_eq!(
        yard.run(&["run", "Go", "-c", "limits.max_steps=3"]).says(&["limits.max_steps"]).status,
        Some(1)
    );
    assert_eq!(server.requests().len(), 3);

    assert_eq!(yard.run(&["tools", "--json", "-c", "limits.max_tools=3"]).planned().len(), 3);
    assert_eq!(yard.run(&["tools", "--json", "-c", "limits.max_spec_bytes=9"]).planned().len(), 0);
    let long = yard.run(&["call", "get_goal", "{          }", "-c", "limits.max_argument_bytes=7"]);
    assert!(long.refused(1, &[]).stdout.contains('7'));
}

#[test]
fn a_time_out_is_set_for_all_tools_or_for_one() {
    for limit in ["limits.call_timeout_ms=1", "tools.'clock.sleep'.timeout_ms=1"] {
        let args = ["call", "clock.sleep", r#"{"duration_ms": 30000}"#, "-c", SLEEP, "-c", limit];
        assert!(Yard::new().run(&args).refused(1, &["clock.sleep failed"]).stdout.contains("time"));
    }
}

#[test]
fn output_is_cut_for_all_tools_or_for_one_and_can_be_kept() {
    let goal = json!({"objective": "word ".repeat(400)}).to_string();
    let output =
        |args: &[&str]| Yard::new().run(&[&["call", "create_goal", &goal], args].concat()).ok().stdout;
    assert!(output(&[]).len() > 2000);
    assert!(output(&["-c", "tool_output_token_limit=100"]).len() < 1000);
    assert!(output(&["-c", "tools.create_goal.output_token_limit=100"]).len() < 1000);
    assert!(
        output(&["-c", "tool_output_token_limit=100", "-c", "features.kept_outputs=true"])
            .contains("read_output")
    );
}

#[test]
fn one_tool_can_be_switched_off_and_a_wrong_name_for_a_limit_gets_a_warning() {
    assert!(!has(&Yard::with_config("tools.get_goal.enabled = false"), "get_goal", &[]));
    Yard::with_config("tools.get_gaol.timeout_ms = 5").run(&["tools"]).ok().says(&["warning", "get_gaol"]);
}

#[test]
fn a_damaged_goal_database_is_named_and_left_alone() {
    let yard = Yard::new();
    let (path, content) = (yard.home().join("goals.sqlite"), "not a database ".repeat(100));
    std::fs::write(&path, &content).unwrap();
    yard.run(&["tools"]).refused(2, &["goals.sqlite"]);
    yard.run(&["tools", "-c", "features.goals=false"]).ok();
    assert_eq!(std::fs::read_to_string(path).unwrap(), content);
}

#[test]
fn the_limits_on_a_viewed_image_and_a_silent_wait_reach_their_tools() {
    let (yard, server) = Yard::serving([Reply::text("Hello.")]);
    yard.write("x.png", "1234");
    let call = ["call", "view_image", r#"{"path": "x.png"}"#, "-c", "limits.max_image_bytes=3"];
    let ran = yard.run(&call).refused(1, &["view_image failed"]);
    assert!(ran.stdout.contains("has 4 bytes, and the limit is 3"), "{ran:#?}");

    yard.run(&["run", "Hi", "-c", "background_terminal_max_timeout=7654"]).ok();
    assert!(server.request(0).body()["tools"].to_string().contains("5000 (default) to 7654."));
}

#[test]
fn every_documented_limit_is_read_and_refuses_zero() {
    let page = include_str!("../../../../docs/reference/configuration.md");
    let (_, table) = page.split_once("## `[limits]`").unwrap();
    let first_cells = table.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    let names: Vec<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(names.contains(&"max_job_rows"), "{names:?}");
    let yard = Yard::new();
    for name in names.into_iter().filter(|name| !["answer_retries", "max_stop_blocks"].contains(name)) {
        let key = format!("limits.{name}");
        yard.run(&["tools", "-c", &format!("{key}=0")]).refused(2, &[&key]);
    }
}
