//! The default composition's plan for every combination of the facts that gate it.

use std::path::Path;

use toolyard::models::{AgentVersion, ToolMode};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{AgentSpawner, ChildOptions, Defaults, Role};
use toolyard_testkit::{Agent, CancellationToken, Probe, Reply, ScriptedModel};

const GOALS: [&str; 3] = ["get_goal", "create_goal", "update_goal"];
const REVIEW: [&str; 3] = ["exec_command", "write_stdin", "view_image"];
const SCRIPTS: [&str; 2] = ["exec", "wait"];
const V1: [&str; 5] = [
    "multi_agent_v1.spawn_agent",
    "multi_agent_v1.send_input",
    "multi_agent_v1.wait_agent",
    "multi_agent_v1.close_agent",
    "multi_agent_v1.resume_agent",
];
const V2: [&str; 6] = [
    "collaboration.spawn_agent",
    "collaboration.send_message",
    "collaboration.followup_task",
    "collaboration.wait_agent",
    "collaboration.interrupt_agent",
    "collaboration.list_agents",
];

#[derive(Clone, Copy, Debug)]
struct Case {
    guardian: bool,
    depth: u32,
    version: AgentVersion,
    mode: ToolMode,
    search: bool,
    environments: usize,
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (guardian, search) in [(false, false), (false, true), (true, false), (true, true)] {
        for version in [AgentVersion::Disabled, AgentVersion::V1, AgentVersion::V2] {
            for mode in [ToolMode::Direct, ToolMode::CodeMode, ToolMode::CodeModeOnly] {
                for environments in 0..3 {
                    cases.extend((0..3).map(|depth| Case {
                        guardian,
                        depth,
                        version,
                        mode,
                        search,
                        environments,
                    }));
                }
            }
        }
    }
    cases
}

#[derive(Debug, PartialEq)]
struct Tools {
    visible: Vec<String>,
    registered: Vec<String>,
}

fn sorted(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut names: Vec<_> = names.into_iter().map(Into::into).collect();
    names.sort();
    names
}

impl Case {
    /// The rules as the manual gives them. Nothing here asks the product.
    fn expected(self) -> Tools {
        let (mut direct, mut unlisted) = (Vec::new(), Vec::new());
        if self.environments > 0 {
            direct.extend(REVIEW);
        }
        if self.guardian {
            return Tools { visible: sorted(direct.clone()), registered: sorted(direct) };
        }
        direct.push("update_plan");
        if self.environments > 0 {
            direct.push("apply_patch");
            unlisted.push("shell_command");
        }
        if self.depth == 0 {
            direct.extend(GOALS);
            match self.version {
                AgentVersion::V1 if self.search => {
                    unlisted.extend(V1);
                    // Where there are only scripts, they do the searching.
                    direct.extend((self.mode != ToolMode::CodeModeOnly).then_some("tool_search"));
                }
                AgentVersion::V1 => direct.extend(V1),
                AgentVersion::V2 => direct.extend(V2),
                _ => {}
            }
        }
        if self.mode != ToolMode::Direct {
            direct.extend(SCRIPTS);
        }
        let visible = if self.mode == ToolMode::CodeModeOnly { SCRIPTS.to_vec() } else { direct.clone() };
        Tools { visible: sorted(visible), registered: sorted([direct, unlisted].concat()) }
    }

    fn probe(self, folder: &Path) -> (Probe, ScriptedModel) {
        let model = ScriptedModel::new([Reply::text("Done.")]).edit_info(|info| {
            info.multi_agent_version = self.version;
            info.tool_mode = Some(self.mode);
            info.supports_search_tool = self.search;
        });
        let role = if self.guardian { toolyard::guardian_role() } else { Role::default() };
        let agent =
            Agent::builder(model.clone()).extension(Defaults::new()).role(role.with_depth(self.depth));
        let environments =
            (0..self.environments).map(|n| LocalEnvironment::new(folder).unwrap().id(format!("e{n}")));
        (Probe::new(environments.fold(agent, |agent, environment| agent.extension(environment))), model)
    }
}

#[tokio::test]
async fn every_combination_shows_and_registers_what_the_rules_say() {
    let (folder, cases) = (tempfile::tempdir().unwrap(), cases());
    assert_eq!(cases.len(), 324);
    for case in cases {
        let plan = case.probe(folder.path()).0.plan().await;
        let planned = Tools { visible: sorted(plan.visible()), registered: sorted(plan.registered()) };
        assert_eq!(planned, case.expected(), "{case:?}\n{plan}");
        assert_eq!(plan.diagnostics(), [""; 0], "{case:?}");
        for tool in ["exec_command", "view_image"].into_iter().filter(|_| case.environments > 0) {
            let spec = serde_json::to_value(plan.tool(tool).spec()).unwrap();
            let picks = spec["parameters"]["properties"].get("environment_id").is_some();
            assert_eq!(picks, case.environments > 1, "{tool} in {case:?}");
        }
    }
}

#[tokio::test]
async fn a_spawned_child_is_shown_the_tools_of_the_next_depth() {
    let folder = tempfile::tempdir().unwrap();
    for case in cases().into_iter().filter(|case| case.depth == 0) {
        let (probe, model) = case.probe(folder.path());
        let plan = probe.plan().await;
        let step = plan.router().step();
        let spawner = step.capability::<dyn AgentSpawner>().unwrap();
        let child = spawner.spawn(step, ChildOptions::new("worker")).await.unwrap();
        child.run("Task.".into(), CancellationToken::new()).await.unwrap();
        let shown = sorted(model.last_request().tool_names());
        assert_eq!(shown, Case { depth: 1, ..case }.expected().visible, "{case:?}");
    }
}
