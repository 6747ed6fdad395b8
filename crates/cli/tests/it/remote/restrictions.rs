//! Only what both sides allow holds.

use serde_json::Value;
use toolyard_testkit::Reply;
use toolyard_testkit::loopback::{Response, Server};

use super::{Far, adding, escalated, exec, has, there};
use crate::support::Yard;

const FREE: &str = "sandbox_mode = 'danger-full-access'\n";

/// The output of a call, and whether it made the file `made`.
fn call(host: &str, far: &str, arguments: Value) -> (String, bool) {
    let far = Far::new(far);
    let ran =
        Yard::with_config(far.key() + host).run(&["call", "exec_command", &there(arguments).to_string()]);
    assert_eq!(far.links().len(), 1, "{ran:#?}");
    (ran.stdout, far.path("made").exists())
}

#[test]
fn either_side_makes_it_read_only() {
    let read_only = "sandbox_mode = 'read-only'\n";
    for script in ["touch made", &adding("made")] {
        let made = [(FREE, FREE), (read_only, FREE), (FREE, read_only)]
            .map(|(host, far)| call(host, far, exec(script)).1);
        assert_eq!(made, [true, false, false], "{script}");
    }
}

#[test]
fn nobody_is_asked_if_either_side_never_asks() {
    let (never, untrusted) = ("approval_policy = 'never'\n", "approval_policy = 'untrusted'\n");
    for (host, far) in [(never, ""), ("", never)] {
        has(&call(host, far, escalated("touch made")).0, &["approval policy is Never"]);
    }
    for (host, far) in [(never, untrusted), (untrusted, never)] {
        let (output, made) = call(host, far, exec("touch made"));
        assert!(!made && output.contains("the approval policy is never to ask"), "{output}");
    }
    has(&call(untrusted, FREE, exec("touch made")).0, &["no terminal at which to ask"]);
}

#[test]
fn a_prefix_holds_only_if_neither_side_would_ask() {
    let listed = "unconfined_prefixes = [['touch']]\n";
    let sides = [(listed, listed), (FREE, listed), (listed, FREE), ("", listed), (listed, "")];
    assert_eq!(
        sides.map(|(host, far)| call(host, far, escalated("touch made")).1),
        [true, true, true, false, false]
    );
}

#[test]
fn the_network_needs_both_sides() {
    let server = Server::start(|_| Response::new(200)).unwrap();
    let script =
        format!("python3 -c \"import urllib.request as u; u.urlopen('{}')\" && touch made", server.url());
    let open = "sandbox_workspace_write.network_access = true\n";
    let listed = &*format!("sandbox.allowed_domains = ['{}']\n", server.address());
    for (host, far, reached) in [
        (open, open, true),
        (open, FREE, true),
        (listed, open, true),
        ("", open, false),
        ("", FREE, false),
        ("", listed, false),
        (open, "", false),
    ] {
        assert_eq!(call(host, far, exec(&script)).1, reached, "{host} with {far}");
    }
}

#[test]
fn a_resumed_thread_keeps_its_restrictions_there() {
    let far = Far::new("");
    let touch = Reply::call("exec_command", there(exec("touch made"))).id("a");
    let (yard, server) = Yard::serving([Reply::text("Hi."), touch, Reply::text("Done.")]);
    yard.configure(&far.key());
    let thread = yard.run(&["run", "-c", "sandbox_mode=read-only", "Hi"]).ok().thread.unwrap();
    yard.run(&["run", "--resume", &thread, "Go"]).ok();
    has(&server.request(2).output("a"), &["Read-only file system"]);
    assert!(!far.path("made").exists());
}

#[test]
fn the_far_sides_rules_for_tools_cover_what_the_host_sends() {
    for (rule, script, refusal) in [
        ("tools.exec_command.enabled = false", "touch made".into(), "allow no commands"),
        ("tools.enabled_tools = ['view_image']", "touch made".into(), "allow no commands"),
        ("tools.exec_command.require_approval = true", "touch made".into(), "no terminal at which to ask"),
        (
            "tools = {exec_command.namespace = 'sh', 'sh.*'.enabled = false}",
            "touch made".into(),
            "allow no commands",
        ),
        ("tools.Bash.enabled = false", "touch made".into(), "Bash"),
        ("tools.apply_patch.enabled = false", adding("made"), "allow no changes to files"),
    ] {
        let (output, made) = call(FREE, &format!("{FREE}{rule}\n"), exec(&script));
        assert!(!made && output.contains(refusal), "{rule}: {output}");
    }
}

#[test]
fn a_file_that_an_option_of_the_link_names_cannot_be_changed() {
    let yard = Yard::with_config("");
    let file = yard.work().join("link.cfg");
    std::fs::write(&file, "kept").unwrap();
    let link = format!("environments.box.command=['false', '--config={}']", file.display());
    let ran =
        yard.run(&["call", "exec_command", r#"{"cmd": "echo more >> link.cfg; echo tried"}"#, "-c", &link]);
    assert!(ran.stdout.contains("tried") && std::fs::read_to_string(file).unwrap() == "kept", "{ran:#?}");
}
