use serde_json::json;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{CLOCK, Yard};

const ON: &str = "features.code_mode=true";

fn visible(yard: &Yard, setting: &str) -> Vec<String> {
    let listing = yard.run(&["tools", "--json", "-c", CLOCK, "-c", setting]).ok().json();
    let tools = listing["tools"].as_array().unwrap().iter().filter(|tool| tool["visible"] == true);
    tools.map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
fn the_features_and_the_model_choose_the_mode() {
    let yard = Yard::new();
    let direct = visible(&yard, "features.code_mode=false");
    assert!(!direct.contains(&"exec".into()));
    for setting in [ON, "features.code_mode.enabled=true"] {
        assert_eq!(visible(&yard, setting), [vec!["exec".into(), "wait".into()], direct.clone()].concat());
    }
    for setting in ["features.code_mode_only=true", "model_info.tool_mode=code_mode_only"] {
        assert_eq!(visible(&yard, setting), ["exec", "wait"]);
    }
}

#[test]
fn namespaces_can_be_closed_to_scripts() {
    let yard = Yard::with_config("features.code_mode_only = true");
    let nested = |setting| {
        let script = "text('clock__curr_time' in tools)";
        let ran = yard.run(&["call", "exec", script, "-c", CLOCK, "-c", setting]).ok();
        assert_eq!(ran.stderr, "");
        ran.stdout.ends_with("true\n")
    };
    let direct_only = "features.code_mode.direct_only_tool_namespaces=['clock']";
    let excluded = "features.code_mode.excluded_tool_namespaces=['clock']";
    assert_eq!([nested(ON), nested(direct_only), nested(excluded)], [true, false, false]);
    assert_eq!(visible(&yard, direct_only), ["exec", "wait", "curr_time"]);
    assert_eq!(visible(&yard, excluded), ["exec", "wait", "curr_time"]);
}

#[test]
fn each_limit_reaches_the_script() {
    let yard = Yard::new();
    for (key, limit, script, word) in [
        ("max_script_memory_bytes", 2_000_000, "text('x'.repeat(4e6).length)", "memory"),
        ("max_script_cpu_ms", 1, "for (let i = 0; i < 2e6; i++);", "CPU"),
        ("max_script_calls", 1, "await tools.get_goal({}); await tools.get_goal({})", "call"),
        ("max_script_output_bytes", 100, "text('x'.repeat(200))", "output"),
    ] {
        let call = |limit: &str| yard.run(&["call", "exec", script, "-c", ON, "-c", limit]);
        assert!(call(ON).ok().stdout.starts_with("Script completed"), "{key}");
        let ran = call(&format!("limits.{key}={limit}"));
        assert!(ran.stdout.starts_with("Script failed") && ran.stdout.contains(word), "{ran:#?}");
        call(&format!("limits.{key}=0")).refused(2, &[key]);
    }
}

#[test]
fn the_number_of_running_cells_is_limited() {
    let yard = Yard::new();
    let stay = "yield_control(); await new Promise(done => setTimeout(done, 600000));";
    yard.script(json!([
        {"items": [{"call": "exec", "input": stay}]},
        {"items": [{"call": "exec", "input": "text(1)"}]},
        {"items": [{"text": "Done."}]},
    ]));
    let run = |limit| yard.run(&["run", "--script", "script.json", "Go.", "-c", ON, "-c", limit]).ok();
    assert!(!run("limits.max_cells=2").says(&["still running as cell 1"]).stderr.contains("< exec failed"));
    run("limits.max_cells=1").says(&["< exec failed"]);
}

#[test]
fn the_transcript_shows_a_script_its_calls_and_its_notifications() {
    let yard = Yard::new();
    let script = "notify('half\\x1b[2J');\nawait tools.clock__curr_time({});\ntext('all done');";
    yard.script(json!([{"items": [{"call": "exec", "input": script}]}, {"items": [{"text": "Done."}]}]));
    let run = ["run", "--script", "script.json", "Go.", "-c", ON, "-c", CLOCK];
    yard.run(&run).ok().says(&[
        "> exec\n  | notify('half\\x1b[2J');\n  | await tools.clock__curr_time({});\n",
        "\n  ! half\\u{1b}[2J\n",
        "\n  > clock.curr_time {}\n",
        "\n  < clock.curr_time completed",
        "\n    all done\n",
    ]);
    let events = yard.run(&[&run[..], &["--json"]].concat()).ok().events();
    assert!(events.iter().any(|event| event["type"] == "notification" && event["text"] == "half\x1b[2J"));
}

#[test]
fn a_called_script_waits_for_mcp_servers() {
    let server = ScriptedMcp::stdio(json!({"tools": [tool("find", json!({"text": "Found it."}))]}));
    let (command, args) = (json!(server.command()), json!(server.args()));
    let yard = Yard::with_config(format!(
        "mcp.startup_wait_ms = 0\n[mcp_servers.shop]\ncommand = {command}\nargs = {args}"
    ));
    let script = "notify('asking'); text((await tools.mcp__shop__find({})).content[0].text)";
    let ran = yard.run(&["call", "exec", script, "-c", ON]).ok().says(&["! asking"]);
    assert!(ran.stdout.ends_with("Found it.\n"), "{ran:#?}");
}

/// The ids of the running processes that descend from `ancestor` and run scripts.
#[cfg(target_os = "linux")]
fn workers_of(ancestor: u32) -> Vec<u32> {
    let parent = |id: &u32| stat(*id)?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok();
    let ids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
    ids.filter(|id| is_worker(*id) && std::iter::successors(Some(*id), parent).any(|id| id == ancestor))
        .collect()
}

#[cfg(target_os = "linux")]
fn is_worker(id: u32) -> bool {
    stat(id).is_some_and(|stat| stat.contains("(toolyard-cell) ") && !stat.contains(") Z "))
}

#[cfg(target_os = "linux")]
fn stat(id: u32) -> Option<String> {
    std::fs::read_to_string(format!("/proc/{id}/stat")).ok()
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_runs_in_a_worker_that_does_not_outlive_a_killed_host() {
    use std::io::{BufRead, BufReader};

    let script = "notify('busy'); let a = []; for (let i = 0; i < 60; i++) a = [a, a]; a.flat(Infinity)";
    for (setting, count) in
        [("features.code_mode.enabled=true", 1), ("features.code_mode.in_process=true", 0)]
    {
        let yard = Yard::with_config("features.code_mode.enabled = true");
        let mut host = yard.command(&["call", "exec", script, "-c", setting]).spawn().unwrap();
        let mut said = BufReader::new(host.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("! busy")));
        let workers = workers_of(host.id());
        host.kill().unwrap();
        host.wait().unwrap();
        assert_eq!(workers.len(), count);
        let is_gone = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            !workers.iter().copied().any(is_worker)
        };
        assert!((0..6000).any(is_gone));
    }
}

#[cfg(unix)]
#[test]
fn a_script_has_the_hosts_time_zone() {
    let yard = Yard::new();
    let mut call = yard.command(&["call", "exec", "text(new Date(0).getTimezoneOffset())", "-c", ON]);
    assert!(crate::support::Ran::of(call.env("TZ", "IST-5:30")).ok().stdout.ends_with("\n-330\n"));
}
