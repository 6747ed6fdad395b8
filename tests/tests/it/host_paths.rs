//! What a library host keeps inside the workspace is out of the model's reach, with no setting.

use std::fs;

use tempfile::TempDir;
use toolyard::hooks::CommandHooks;
use toolyard::mcp::{LoginFolder, Mcp, McpServer};
use toolyard::memories::Memories;
use toolyard::patch::Undo;
use toolyard::sandbox::LocalEnvironment;
use toolyard::{Defaults, FileStore};
use toolyard_testkit::*;

const KEPT: &str = "what the host wrote";
const HIDDEN: [&str; 4] = ["threads/ann.jsonl", "undo/a", "logins/a.json", "notes/.tenants/@ann/a.md"];
const PROTECTED: [&str; 4] = ["notes/a.md", "hook.sh", "server.sh", "listings/a.json"];

fn project(files: &[&str]) -> TempDir {
    let project = tempfile::tempdir().unwrap();
    for file in files.iter().map(|name| project.path().join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, KEPT).unwrap();
    }
    project
}

fn host(project: &TempDir) -> AgentBuilder {
    let at = |name: &str| project.path().join(name);
    let server = McpServer::stdio("idle", "true").args([at("server.sh").to_str().unwrap()]);
    let mcp = Mcp::builder().server(server).login_store(LoginFolder::new(at("logins")));
    let hook = json!({"PreToolUse": [{"matcher": "update_plan", "hooks": [{"type": "command", "command": "sh hook.sh"}]}]});
    Probe::agent()
        .extension(Defaults::new().mcp(mcp.cache_dir(at("listings")).build().unwrap()))
        .extension(CommandHooks::new().events(&hook, "the test").unwrap())
        .extension(Memories::new(at("notes")))
        .extension(Undo::new(at("undo")))
        .thread_store(FileStore::new(at("threads")))
}

fn local(project: &TempDir) -> LocalEnvironment {
    LocalEnvironment::new(project.path()).unwrap()
}

async fn run(probe: &Probe, command: &str) -> String {
    probe.call("exec_command", json!({"cmd": command})).await.text()
}

#[tokio::test]
async fn commands_and_patches_reach_only_the_projects_own_files() {
    let files = [&HIDDEN[..], &PROTECTED, &["own.txt"]].concat();
    for is_lent in [false, true] {
        let project = project(&files);
        let probe = if is_lent {
            let lent = std::sync::Arc::new(Environments::of(local(&project)));
            Probe::of_thread(host(&project).build().unwrap().thread_options().capability(lent))
        } else {
            Probe::new(host(&project).extension(local(&project)))
        };
        for file in &files {
            let read = run(&probe, &format!("cat {file}")).await;
            assert_eq!(read.contains(KEPT), !HIDDEN.contains(file), "{file}: {read}");
            run(&probe, &format!("echo forged > {file}")).await;
            probe
                .call(
                    "apply_patch",
                    json!(format!("*** Begin Patch\n*** Delete File: {file}\n*** End Patch")),
                )
                .await;
            let left = fs::read_to_string(project.path().join(file)).ok();
            assert_eq!(left.as_deref(), (*file != "own.txt").then_some(KEPT), "{file}");
        }
    }
}

#[tokio::test]
async fn a_command_cannot_make_a_folder_that_the_host_will_trust() {
    let project = project(&[]);
    let agent = host(&project).extension(local(&project)).build().unwrap();
    let probe = Probe::of_thread(agent.thread_options().ephemeral());
    for folder in ["threads", "undo", "notes", "logins", "listings", "own"] {
        run(&probe, &format!("mkdir -p {folder}; echo forged > {folder}/a")).await;
        assert_eq!(project.path().join(folder).join("a").exists(), folder == "own", "{folder}");
    }
}

#[tokio::test]
async fn a_host_may_reveal_its_logs_or_work_in_their_folder() {
    let project = project(&["threads/ann.jsonl"]);
    let revealed = Probe::new(host(&project).extension(local(&project).reveal("threads")));
    assert!(run(&revealed, "cat threads/ann.jsonl").await.contains(KEPT));

    let inside = LocalEnvironment::new(project.path().join("threads")).unwrap();
    run(&Probe::new(host(&project).extension(inside)), "touch made").await;
    assert!(project.path().join("threads/made").exists());
}
