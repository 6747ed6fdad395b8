use std::sync::{Arc, Mutex};

use toolyard_extension_api::{
    ApprovalPolicy, BeforeCall, HookCall, NoArguments, ToolError, ToolHook, ToolRules, async_trait, tool_fn,
};

use crate::*;

/// Notes each call, and sends those for `f` to `g`.
#[derive(Clone, Default)]
struct Diverts(Arc<Mutex<Vec<Value>>>);

#[async_trait]
impl ToolHook for Diverts {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let mut input = call.input().clone();
        self.0.lock().unwrap().push(json!([call.names().collect::<Vec<_>>(), input]));
        let Some(folder) = input["file_path"].as_str().and_then(|path| path.strip_suffix("/f")) else {
            return Ok(BeforeCall::Allow);
        };
        input["file_path"] = format!("{folder}/g").into();
        Ok(BeforeCall::Rewrite(input))
    }
}

#[tokio::test]
async fn hooks_see_claude_codes_names_once_and_may_rewrite() {
    let (project, hook) = (Project::new(&[]), Diverts::default());
    let probe = Probe::new(project.agent(model([])).hook(hook.clone()));
    ok(&probe, "write_file", write("f", "a\n")).await;
    ok(&probe, "edit_file", edit("x/../f", "a", "b")).await;
    assert_eq!(ok(&probe, "read_file", json!({"path": "f", "limit": 1})).await, "1\tb\n");
    ok(&probe, "search_files", json!({"pattern": "b", "glob": "g"})).await;
    assert_eq!(ok(&probe, "search_files", json!({"glob": "*"})).await, "g\n");

    let (file, folder) = (project.path("f"), project.0.path().canonicalize().unwrap());
    let patch =
        |verb, body| format!("*** Begin Patch\n*** {verb} File: {}\n{body}\n*** End Patch", file.display());
    let expected = [
        json!([["Write", "write_file", "apply_patch"], {"file_path": file, "content": "a\n", "command": patch("Add", "+a")}]),
        json!([["Edit", "edit_file", "apply_patch"],
            {"file_path": file, "old_string": "a", "new_string": "b", "command": patch("Update", "@@\n-a\n+b")}]),
        json!([["Read", "read_file"], {"file_path": file, "limit": 1}]),
        json!([["Grep", "search_files"], {"pattern": "b", "glob": "g", "path": folder}]),
        json!([["Glob", "search_files"], {"pattern": "*", "path": folder}]),
    ];
    assert_eq!(*hook.0.lock().unwrap(), expected);
}

#[tokio::test]
async fn rules_on_patches_and_the_sandbox_hold() {
    let project = Project::new(&[(".git/HEAD", "")]);
    let ruled = |rules: ToolRules| Probe::new(project.agent(model([])).policy(rules));
    assert_eq!(
        ruled(ToolRules::new().remove("apply_patch")).plan().await.visible(),
        ["read_file", "search_files"]
    );
    refused(
        &ruled(ToolRules::new().require_approval("apply_patch", "it edits")),
        "write_file",
        write("f", ""),
        &["approv"],
    )
    .await;

    let local = LocalEnvironment::new(project.path(".git")).unwrap().approval_policy(ApprovalPolicy::Never);
    let local = local.reveal(project.path(""));
    let probe = Probe::new(
        Agent::builder(model([])).extension(local).extension(Patch::new()).extension(Files::new()),
    );
    refused(&probe, "write_file", write("../f", ""), &["outside of the writable folders"]).await;
    assert!(!project.path("f").exists());
}

#[tokio::test]
async fn they_are_offered_by_the_models_facts_and_give_way_to_a_hosts_tool() {
    let project = Project::new(&[]);
    let plan = Probe::new(project.agent(ScriptedModel::default())).plan().await;
    assert!(plan.why("edit_file").contains("`file_tools`"));

    let own = tool_fn("read_file", "Read.", |_: NoArguments, _| async { Ok("The host's.") });
    assert_eq!(
        ok(&Probe::new(project.agent(model([])).tool(own)), "read_file", json!({})).await,
        "The host's."
    );
}
