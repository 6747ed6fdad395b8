//! `toolyard` as an agent, for the programs that drive one: Codex's Python SDK, and two clients of ACP.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_testkit::{MessageRole, Reply, Request, ResponseItem, ScriptedServer};

use super::node::{ACP_SDK, ACPX, EVERYTHING, Packages};
use crate::python::Python;

/// Without its own copy of Codex, and so with every dependency named.
const CODEX_SDK: [&str; 2] = ["--no-deps", "openai-codex==0.173.0"];
const PYTHON: [&str; 4] =
    ["agent-client-protocol==1.2.0", "jsonschema>=4.23,<5", "packaging>=26.2", "pydantic>=2.12,<3"];

/// A home whose model does what the prompt names, and a project.
struct Stage<'a> {
    binary: &'a Path,
    folder: TempDir,
    _model: ScriptedServer,
}

pub(super) fn codex(binary: &Path, packages: &Packages, target: &Path) -> Result<()> {
    let (stage, folder) = (Stage::new(binary)?, target.join("interop-codex"));
    Python::install(&folder.join("sdk"), &CODEX_SDK)?;
    let python = Python::install(&target.join("interop-agent"), &PYTHON)?;
    let mut script = python.script(include_str!("codex_sdk.py"));
    script.arg(binary).arg(folder.join("sdk")).arg(codex_schema(&folder)?);
    stage
        .run(script.arg(json!(packages.arguments(EVERYTHING)).to_string()), "Codex's Python SDK")
        .map(print_lines)
}

pub(super) fn acp(binary: &Path, packages: &Packages, target: &Path) -> Result<()> {
    let mut script =
        Python::install(&target.join("interop-agent"), &PYTHON)?.script(include_str!("acp_sdk.py"));
    script.arg(binary).arg(packages.root(ACP_SDK).join("schema/v1/schema.json"));
    script.arg(json!(packages.arguments(EVERYTHING)).to_string());
    print_lines(Stage::new(binary)?.run(&mut script, "ACP's Python SDK")?);

    let stage = Stage::new(binary)?;
    let mut acpx = Command::new("node");
    acpx.arg(packages.root(ACPX).join("dist/cli.js")).env("HOME", stage.folder.path());
    acpx.args([
        "--agent",
        &format!("'{}' acp", stage.binary.display()),
        "--approve-all",
        "--format",
        "json",
        "exec",
        "work",
    ]);
    let printed = stage.run(&mut acpx, "acpx")?;
    let messages: Vec<Value> = printed.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let kinds: Vec<_> =
        messages.iter().filter_map(|message| message["params"]["update"]["kind"].as_str()).collect();
    ensure!(kinds == ["think", "execute", "edit", "execute"], "acpx saw these calls: {kinds:?}");
    ensure!(
        messages.iter().any(|message| message["method"] == "session/request_permission"),
        "acpx was not asked"
    );
    ensure!(
        messages.iter().any(|message| message["result"]["stopReason"] == "end_turn"),
        "the turn did not end"
    );
    ensure!(
        ["new.txt", "work"].iter().all(|file| stage.project().join(file).exists()),
        "acpx's turn made no files"
    );
    println!("interop: acpx runs a turn with a command, a patch and a permission request");
    Ok(())
}

/// The folder of the protocol's schema, as Codex itself writes it.
fn codex_schema(folder: &Path) -> Result<PathBuf> {
    let (schema, home) = (folder.join("schema"), folder.join("home"));
    if !schema.join("ServerNotification.json").exists() {
        crate::codex::install(&folder.join("codex"))?;
        fs::create_dir_all(&home)?;
        let mut codex = Command::new(crate::codex::find(&folder.join("codex"))?);
        codex.args(["app-server", "generate-json-schema", "--experimental", "--out"]).arg(&schema);
        ensure!(codex.env("CODEX_HOME", home).status()?.success(), "Codex cannot write its schema");
        fs::remove_dir_all(folder.join("codex"))?;
    }
    Ok(schema)
}

fn print_lines(printed: String) {
    printed.lines().for_each(|line| println!("interop: {line}"));
}

impl<'a> Stage<'a> {
    fn new(binary: &'a Path) -> Result<Self> {
        let (folder, model) =
            (tempfile::tempdir()?, ScriptedServer::responses([Reply::from_fn(reply).repeated()])?);
        let config = format!(
            "model = 'tiny'\nmodel_provider = 'local'\nmodel_context_window = 100000\n\
             features.default_mode_request_user_input = true\nfeatures.request_permissions_tool = true\n\
             model_info.supports_search_tool = false\nmodel_providers.local.base_url = '{}'\n",
            model.base_url()
        );
        crate::write(&folder.path().join("home/config.toml"), &config)?;
        fs::create_dir(folder.path().join("project"))?;
        Ok(Self { binary, folder, _model: model })
    }

    fn project(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    fn run(&self, client: &mut Command, name: &str) -> Result<String> {
        client.current_dir(self.project()).env("TOOLYARD_HOME", self.folder.path().join("home"));
        let output = client.env("NO_PROXY", "127.0.0.1,localhost").stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {name}"))?;
        let printed = String::from_utf8(output.stdout)?;
        ensure!(output.status.success(), "{name} ended with {}:\n{printed}", output.status);
        Ok(printed)
    }
}

/// Makes the calls that the prompt's first word names, one a step, and then repeats the last output.
fn reply(request: &Request) -> Reply {
    let (prompt, items) = (request.user_text(), request.items());
    let is_prompt =
        |item: &&ResponseItem| matches!(item, ResponseItem::Message(said) if said.role == MessageRole::User);
    let step = items
        .iter()
        .rev()
        .take_while(|item| !is_prompt(item))
        .filter(|item| item.tool_name().is_some())
        .count();
    let (word, file) = prompt.split_once(' ').unwrap_or((&prompt, &prompt));
    let run = |script: &str| Reply::call("exec_command", json!({"cmd": script}));
    let escalate = json!({"cmd": format!("touch {file}"), "sandbox_permissions": "require_escalated", "justification": "Needed."});
    let (escalate, patch) = (
        Reply::call("exec_command", escalate),
        run("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.txt\n+hi\n*** End Patch\nEOF"),
    );
    let plan = Reply::call("update_plan", json!({"plan": [{"step": "Work", "status": "in_progress"}]}));
    let choice = json!({"id": "a", "header": "Pick", "question": "Which?", "options": [{"label": "One", "description": "1"}]});
    let calls = match word {
        "work" => vec![Reply::reasoning("First a plan.").and(plan), run("echo hello"), patch, escalate],
        "touch" => vec![escalate],
        "patch" => vec![patch],
        "fail" => vec![run("exit 3")],
        "echo" => vec![Reply::call("mcp__peer.echo", json!({"message": "through MCP"}))],
        "form" => vec![Reply::call("mcp__peer.trigger_elicitation_request", json!({}))],
        "ask" => vec![Reply::call("request_user_input", json!({"questions": [choice]}))],
        "widen" => {
            vec![Reply::call("request_permissions", json!({"permissions": {"network": {"enabled": true}}}))]
        }
        "lookup" => vec![Reply::call("lookup", json!({}))],
        "spawn" => vec![Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Hello"}))],
        "hang" => return Reply::text("Wait.").and(Reply::hang()),
        "break" => return Reply::status(400, "No."),
        _ => return Reply::text(format!("You said {prompt}.")).usage(10, 2),
    };
    calls
        .into_iter()
        .nth(step)
        .unwrap_or_else(|| Reply::text(request.outputs().pop().unwrap_or_default()).usage(10, 2))
}
