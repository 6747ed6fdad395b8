//! Every gate, closed alone and then opened, as `toolyard tools --why` tells it.

use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use self::State::{Deferred, Hidden, Listed, Out, Unlisted};
use crate::support::{Ran, Yard};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Listed,
    Deferred,
    /// Callable and direct, but not in the request.
    Unlisted,
    Hidden,
    Out,
}

/// Tools; settings under which they are offered; the one setting more that closes the gate; its effect; the reason.
type Gate = (&'static str, &'static str, &'static str, State, &'static str);

const SESSIONS: &str = "exec_command write_stdin";
const GOALS: &str = "get_goal create_goal update_goal";
const V1: &str = "multi_agent_v1.spawn_agent multi_agent_v1.close_agent";
const V2: &str = "collaboration.spawn_agent collaboration.send_message";
const RESOURCES: &str = "list_mcp_resources list_mcp_resource_templates read_mcp_resource";
const CLOCK: &str = "features.current_time_reminder.enabled=true";
const SLEEP: &str =
    "features.current_time_reminder.enabled=true features.current_time_reminder.sleep_tool=true";
const FANOUT: &str = "features.enable_fanout=true";
const PERMISSIONS: &str = "features.request_permissions_tool=true";
const CODE: &str = "features.code_mode=true";
const HOSTED: &str = "web_search=live";
const IMAGE: &str = "image_gen.imagegen";
const IMAGES: &str = "features.image_generation=true images.env_key=ART_KEY";
const NOTES: &str = "memories.list memories.read memories.search memories.add_ad_hoc_note";

#[rustfmt::skip]
const WORKSPACE: &[Gate] = &[
    (SESSIONS, "", "features.shell_tool=false", Out, "the feature `shell_tool` is off"),
    (SESSIONS, "", "model_info.shell_type=disabled", Out, "`shell_type` is `disabled`"),
    (SESSIONS, "", "features.unified_exec=false", Out, "the feature `unified_exec` is off"),
    (SESSIONS, "", "model_info.shell_type=shell_command", Out, "`shell_type` is `shell_command`"),
    ("shell_command", "features.unified_exec=false", "features.unified_exec=true", Hidden, "`unified_exec` is on"),
    ("shell_command", "features.unified_exec=false", "features.shell_tool=false", Out, "`shell_tool` is off"),
    ("apply_patch", "", "model_info.apply_patch_tool_type=disabled", Out, "`apply_patch_tool_type` is not `freeform`"),
    ("read_file search_files edit_file write_file", "", "model_info.file_tools=false", Out, "`file_tools` is not `true`"),
    ("view_image", "", "model_info.input_modalities=['text']", Hidden, "`input_modalities` lack `image`"),
];

#[rustfmt::skip]
const UTILITIES: &[Gate] = &[
    ("update_plan", "", "features.update_plan=false", Out, "the feature `update_plan` is off"),
    ("update_plan", "", "collaboration_mode=plan", Hidden, "`collaboration_mode` is `plan`"),
    ("wait_for_environment", "features.deferred_executor=true", "features.deferred_executor=false", Out, "`deferred_executor` is off"),
    ("request_permissions", PERMISSIONS, "features.request_permissions_tool=false", Out, "`request_permissions_tool` is off"),
    ("request_permissions", PERMISSIONS, "approval_policy=never", Out, "the approval policy is `never`"),
    ("new_context get_context_remaining", "features.token_budget=true", "features.token_budget=false", Out, "`token_budget` is off"),
    ("clock.curr_time clock.sleep", SLEEP, "features.current_time_reminder.enabled=false", Out, "`current_time_reminder` is off"),
    ("clock.sleep", SLEEP, "features.current_time_reminder.sleep_tool=false", Out, "`sleep_tool`"),
    ("read_output", "features.kept_outputs=true", "features.kept_outputs=false", Out, "`kept_outputs` is off"),
    (GOALS, "", "features.goals=false", Out, "the feature `goals` is off"),
    (GOALS, "", "--role=child", Out, "a sub-agent"),
];

#[rustfmt::skip]
const AGENTS: &[Gate] = &[
    (V1, "", "features.multi_agent=false", Out, "the feature `multi_agent` is off"),
    (V1, "", "features.multi_agent_v2=true", Out, "the feature `multi_agent_v2` is on"),
    (V1, "", "model_info.multi_agent_version=v2", Out, "`multi_agent_version` is `v2`"),
    (V1, "", "model_info.multi_agent_version=disabled", Out, "`multi_agent_version` is `disabled`"),
    (V1, "", "agents.max_depth=0", Out, "at depth 0, and `agents.max_depth` is 0"),
    (V1, "", "--role=child", Out, "at depth 1, and `agents.max_depth` is 1"),
    (V2, "features.multi_agent_v2=true", "features.multi_agent_v2=false", Out, "`multi_agent_v2` is off"),
    (V2, "model_info.multi_agent_version=v2", "features.multi_agent=false", Out, "`multi_agent` is off"),
    ("spawn_agents_on_csv", FANOUT, "features.enable_fanout=false", Out, "`enable_fanout` is off"),
    ("spawn_agents_on_csv", FANOUT, "features.multi_agent=false", Out, "`multi_agent` is off"),
    ("spawn_agents_on_csv", FANOUT, "agents.max_depth=0", Out, "`agents.max_depth` is 0"),
];

#[rustfmt::skip]
const PLANNING: &[Gate] = &[
    ("exec wait", CODE, "features.code_mode=false", Out, "`code_mode` and `code_mode_only` are off"),
    ("exec wait", CODE, "model_info.tool_mode=direct", Out, "the model's `tool_mode` is `direct`"),
    ("exec wait", CODE, "--role=guardian", Out, "the role"),
    ("exec", CODE, "tools.exec.enabled=false", Out, "[tools.\"exec\"] has `enabled = false`"),
    ("update_plan", "", "features.code_mode_only=true", Unlisted, "`code_mode_only`, so only scripts call it"),
    ("tool_search", "", "model_info.supports_search_tool=false", Out, "`supports_search_tool` is false"),
    ("tool_search", "", "features.code_mode_only=true", Out, "`code_mode_only`, so scripts find"),
    ("tool_search", "", "features.multi_agent=false", Out, "no searchable tool is deferred"),
    ("update_plan tool_search", "", "tools.enabled_tools=['multi_agent_v1.spawn_agent']", Out, "`tools.enabled_tools` does not list it"),
    ("update_plan", "", "tools.update_plan.enabled=false", Out, "[tools.\"update_plan\"] has `enabled = false`"),
    ("update_plan apply_patch", "", "--role=guardian", Out, "the role `guardian` excludes it"),
    ("update_goal", "", "model_providers.openai.max_tools=8", Deferred, "`openai` takes at most 8 tools"),
    ("update_goal", "", "limits.max_tools=7", Out, "limit of 7 tools"),
    ("clock.curr_time", CLOCK, "limits.max_spec_bytes=10", Out, "limit"),
];

#[rustfmt::skip]
const MCP: &[Gate] = &[
    (RESOURCES, "", "mcp_servers.shop.enabled=false", Out, "every MCP server has `enabled = false`"),
    ("mcp__shop.find", "", "mcp_servers.shop.enabled=false", Out, "the MCP server `shop` has `enabled = false`"),
    ("mcp__shop.find", "", "mcp_servers.shop.disabled_tools=['find']", Out, "in its server's `disabled_tools`"),
    ("mcp__shop.find", "", "mcp_servers.shop.enabled_tools=[]", Out, "not in its server's `enabled_tools`"),
    ("mcp__shop.find", "", "mcp_servers.shop.command=no-such-program", Out, "the MCP server `shop` has failed"),
];

#[rustfmt::skip]
const EXTENSIONS: &[Gate] = &[
    ("web.run", "features.standalone_web_search=true", "features.standalone_web_search=false", Out, "`standalone_web_search` is off"),
    ("web_search", HOSTED, "web_search=disabled", Out, "`web_search` is `disabled`"),
    ("web_search", HOSTED, "features.standalone_web_search=true", Out, "`web.run` is planned"),
    ("web_search", HOSTED, "model_provider=anthropic", Out, "`anthropic` cannot carry hosted tools"),
    ("web_search", HOSTED, "model_info.use_responses_lite=true", Unlisted, "Responses Lite"),
    (IMAGE, IMAGES, "features.image_generation=false", Out, "the feature `image_generation` is off"),
    (IMAGE, IMAGES, "model_provider=ollama", Out, "`ollama` is not set up for image generation"),
    (IMAGE, IMAGES, "model_info.input_modalities=['text']", Out, "takes no image input"),
    (IMAGE, IMAGES, "images.env_key=UNSET", Out, "`UNSET` holds none"),
    (NOTES, "features.memories=true", "features.memories=false", Out, "the feature `memories` is off"),
    ("skills.list skills.read", "features.skills=true", "features.skills=false", Out, "the feature `skills` is off"),
    ("skills.list skills.read", "features.skills=true", "skills.folders=[]", Out, "no usable skill"),
];

/// A later setting overrides an earlier one.
fn why(yard: &Yard, tool: &str, settings: &str) -> (State, String) {
    let mut args = vec!["tools", "--json", "--why", tool];
    for setting in settings.split_whitespace() {
        args.extend((!setting.starts_with("--")).then_some("-c"));
        args.push(setting);
    }
    let ran = Ran::of(yard.command(&args).env("ART_KEY", "art-key")).ok();
    assert!(!ran.stderr.contains("unknown"), "{settings}: {}", ran.stderr);
    let listing = ran.json();
    let (planned, omitted) = (&listing["tools"][0], &listing["omitted"][0]);
    let (state, entry): (_, &Value) = match planned["exposure"].as_str() {
        None => (Out, omitted),
        Some("hidden") => (Hidden, planned),
        Some("deferred") => (Deferred, planned),
        Some(_) if planned["visible"] == true => (Listed, planned),
        Some(_) => (Unlisted, planned),
    };
    (state, entry["reason"].as_str().unwrap().to_owned())
}

fn check(yard: &Yard, gates: &[Gate]) {
    let mut faults = Vec::new();
    for &(tools, open, close, state, reason) in gates {
        for tool in tools.split(' ') {
            let opened = why(yard, tool, open);
            if !matches!(opened.0, Listed | Deferred) || opened.0 == state {
                faults.push(format!("{tool} with `{open}`: {opened:?}"));
            }
            let closed = why(yard, tool, &format!("{open} {close}"));
            if closed.0 != state || !closed.1.contains(reason) {
                faults
                    .push(format!("{tool} with `{open} {close}`: {closed:?}, not {state:?} for {reason:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn shop(server: &ScriptedMcp) -> Yard {
    let (command, args) = (json!(server.command()), json!(server.args()));
    Yard::with_config(format!("[mcp_servers.shop]\ncommand = {command}\nargs = {args}"))
}

#[test]
fn the_gates_of_commands_and_files() {
    check(&Yard::new(), WORKSPACE);
}

#[test]
fn the_gates_of_utilities_and_goals() {
    check(&Yard::new(), UTILITIES);
}

#[test]
fn the_gates_of_agents() {
    check(&Yard::new(), AGENTS);
}

#[test]
fn the_gates_of_modes_roles_policies_and_limits() {
    check(&Yard::new(), PLANNING);
}

#[test]
fn the_gates_of_the_web_images_memories_and_skills() {
    let yard = Yard::new();
    let skill = yard.home().join("skills/pdf");
    std::fs::create_dir_all(&skill).unwrap();
    std::fs::write(skill.join("SKILL.md"), "---\nname: pdf\ndescription: Fill forms.\n---\nThe steps.")
        .unwrap();
    check(&yard, EXTENSIONS);
}

#[test]
fn the_gates_of_mcp() {
    let server = ScriptedMcp::stdio(json!({"tools": ["find"]}));
    check(&shop(&server), MCP);
}

#[test]
fn a_server_can_keep_a_tool_from_the_model() {
    let mut panel = tool("panel", json!({}));
    panel["_meta"] = json!({"ui": {"visibility": ["app"]}});
    let server = ScriptedMcp::stdio(json!({"tools": [panel]}));
    let yard = shop(&server);
    assert_eq!(why(&yard, "mcp__shop.panel", ""), (Out, "its `_meta.ui.visibility` lacks `model`".into()));
    yard.run(&["tools", "--why", "mcp__shop.other"]).refused(2, &["no source offers"]);
}

#[test]
fn a_gate_that_no_switch_opens_has_a_reason_too() {
    let yard = Yard::new();
    for (tools, reason) in [
        (RESOURCES, "no MCP server is configured"),
        ("list_available_plugins_to_install request_plugin_install", "has no plugin installer"),
        ("report_agent_job_result", "not a worker of a CSV job"),
        ("request_user_input", "such as a terminal"),
    ] {
        for tool in tools.split(' ') {
            let (state, given) = why(&yard, tool, "");
            assert!(state == Out && given.contains(reason), "{tool}: {state:?}, {given}");
        }
    }
}

#[test]
fn every_tool_in_the_reference_is_planned_or_explained() {
    let listing = Yard::new().run(&["tools", "--json"]).ok().json();
    let entries = ["tools", "omitted"].into_iter().flat_map(|key| listing[key].as_array().unwrap());
    let mut known: Vec<_> = entries
        .map(|entry| [&entry["namespace"], &entry["name"]].map(Value::as_str))
        .map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join("."))
        .collect();
    let reference = include_str!("../../../../docs/reference/tools.md");
    let mut documented: Vec<_> =
        reference.lines().filter_map(|line| line.strip_prefix("- `")?.split('`').next()).collect();
    known.sort();
    known.dedup();
    documented.sort_unstable();
    assert_eq!(known, documented);
}
