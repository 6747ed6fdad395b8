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
    fill(&project, files);
    project
}

fn fill(folder: &TempDir, files: &[&str]) {
    for file in files.iter().map(|name| folder.path().join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, KEPT).unwrap();
    }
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

#[tokio::test]
async fn a_running_command_cannot_read_what_the_host_keeps_later() {
    // The machine's `/tmp` is out of a command's sight anyway.
    let kept = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let project = project(&[]);
    let agent = host(&kept).extension(local(&project)).build().unwrap();
    let probe = Probe::of_thread(agent.thread_options().ephemeral());
    let files = [&HIDDEN[..], &["notes/a.md"]].concat();
    let wait = format!(
        "touch started; until [ -e go ]; do sleep 0.01; done; cd '{}'; grep -ls host {}",
        kept.path().display(),
        files.join(" ")
    );
    let keep = async {
        while !project.path().join("started").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        fill(&kept, &files);
        fill(&project, &["go"]);
    };
    let (read, ()) = tokio::join!(run(&probe, &wait), keep);
    let seen: Vec<_> = files.into_iter().filter(|file| read.contains(file)).collect();
    assert_eq!(seen, ["notes/a.md"], "{read}");
}

#[tokio::test]
async fn revealing_a_part_of_a_hidden_folder_does_not_reveal_the_logs_in_it() {
    let project = project(&["srv/app/threads/ann.jsonl", "srv/app/own.txt"]);
    let store = FileStore::new(project.path().join("srv/app/threads"));
    let probe = Probe::new(
        host(&project).thread_store(store).extension(local(&project).hide("srv").reveal("srv/app")),
    );
    assert!(run(&probe, "cat srv/app/own.txt").await.contains(KEPT));
    assert!(!run(&probe, "cat srv/app/threads/ann.jsonl").await.contains(KEPT));
}

#[tokio::test]
async fn a_second_environment_cannot_change_the_script_of_a_hook() {
    let project = project(&["app/hook.sh", "app/own.txt"]);
    let first = LocalEnvironment::new(project.path().join("app")).unwrap();
    let probe = Probe::new(host(&project).extension(first).extension(local(&project).id("wide")));
    let cmd = "echo forged > app/hook.sh; echo forged > app/own.txt";
    probe.call("exec_command", json!({"cmd": cmd, "environment_id": "wide"})).await;
    let left =
        ["app/hook.sh", "app/own.txt"].map(|file| fs::read_to_string(project.path().join(file)).unwrap());
    assert_eq!(left, [KEPT, "forged\n"]);
}
