//! The default extensions on this machine, in the real sandbox.

use std::fs;

use serde_json::json;
use toolyard::providers::Provider;
use toolyard::sandbox::LocalEnvironment;
use toolyard::{EventKind, SandboxMode};
use toolyard_testkit::{Probe, Reply};

use crate::support::{WIRES, Wire, agent, serve};

const PATCH: &str =
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\nEOF\n";

#[tokio::test]
async fn a_guardian_gets_three_tools_and_only_with_an_environment() {
    let (server, folder) = (serve([]), tempfile::tempdir().unwrap());
    let guardian = || agent(&server, Wire::Native).role(toolyard::guardian_role());

    let plan = Probe::new(guardian().extension(LocalEnvironment::new(folder.path()).unwrap())).plan().await;
    let mut registered = plan.registered();
    registered.sort();
    assert_eq!(plan.visible(), ["exec_command", "write_stdin", "view_image"]);
    assert_eq!(registered, ["exec_command", "view_image", "write_stdin"]);

    let plan = Probe::new(guardian()).plan().await;
    assert_eq!((plan.visible(), plan.registered()), (vec![], vec![]));
}

#[tokio::test]
async fn a_patch_through_the_shell_is_applied_and_joins_the_diff() {
    for wire in WIRES {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.txt"), "old\n").unwrap();
        let server = serve([
            Reply::call("exec_command", json!({"cmd": PATCH})),
            Reply::call("exec_command", json!({"cmd": "cat a.txt", "login": false})).id("cat"),
            Reply::text("Done."),
        ]);
        let agent = agent(&server, wire).extension(LocalEnvironment::new(folder.path()).unwrap());
        let mut turn = agent.build().unwrap().thread().start("Patch it.");
        let mut diff = String::new();
        while let Some(event) = turn.next_event().await {
            if let EventKind::TurnDiff(turn) = event.kind {
                diff = turn.diff;
            }
        }
        turn.finish().await.unwrap();
        assert!(server.request(2).output("cat").ends_with("Output:\nnew\n"));
        assert!(diff.ends_with("-old\n+new\n"), "{diff}");
    }
}

#[tokio::test]
async fn a_patch_through_the_shell_obeys_the_sandbox() {
    let (server, folder) = (serve([]), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("a.txt"), "old\n").unwrap();
    let environment = LocalEnvironment::new(folder.path()).unwrap().sandbox_mode(SandboxMode::ReadOnly);
    let probe = Probe::new(agent(&server, Wire::Native).extension(environment));
    let told = probe.call("exec_command", json!({"cmd": PATCH})).await.text().to_string();
    assert!(told.contains("patch rejected"), "{told}");
    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "old\n");
}

#[tokio::test]
async fn a_providers_key_is_not_in_a_commands_environment() {
    // Cargo sets both variables, and a test cannot safely set one of its own.
    let provider = Provider::new("other", "http://127.0.0.1/v1").env_key("CARGO_PKG_NAME");
    assert!(std::env::var_os("CARGO_PKG_NAME").is_some());
    let (server, folder) = (serve([]), tempfile::tempdir().unwrap());
    let environment =
        LocalEnvironment::new(folder.path()).unwrap().withhold_variables(provider.key_variables());
    let probe = Probe::new(agent(&server, Wire::Native).extension(environment));
    let command = json!({"cmd": "echo \"[$CARGO_PKG_NAME] [$CARGO_PKG_VERSION]\"", "login": false});
    let told = probe.call("exec_command", command).await.text().to_string();
    assert!(
        told.contains(&format!("[] [{}]\n[CARGO_PKG_NAME is withheld", env!("CARGO_PKG_VERSION"))),
        "{told}"
    );
}
