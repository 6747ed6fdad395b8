//! `[environments.NAME]`, as the user and the model see it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;
use toolyard_testkit::Reply;

use super::{FAR_SECRET, Far, SERVE, adding, exec, has, there};
use crate::support::{Ran, Yard};

/// One white pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[test]
fn a_first_step_runs_commands_patches_and_views_images_there() {
    let far = Far::new("");
    far.0.write("a\u{202f}dot.gif", GIF);
    let mut terminal = there(json!({"cmd": "read name; echo \"hello $name\"", "yield_time_ms": 250}));
    terminal["tty"] = true.into();
    let first = Reply::call("exec_command", there(exec("pwd")))
        .id("pwd")
        .and(Reply::call("exec_command", there(exec(&adding("new")))).id("patch"))
        .and(Reply::call("view_image", there(json!({"path": "a dot.gif"}))).id("image"))
        .and(Reply::call("exec_command", terminal).id("terminal"));
    let typing = Reply::from_fn(|request| {
        let output = request.output("terminal");
        let id: u64 = output.split("session ID ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        Reply::call("write_stdin", json!({"session_id": id, "chars": "you\n", "yield_time_ms": 30_000}))
            .id("typed")
    });
    let (yard, server) = Yard::serving([first, typing, Reply::text("Done.")]);
    yard.configure(&far.key());
    yard.run(&["run", "Go"]).ok();

    let folder = far.0.work().to_str().unwrap();
    has(
        &server.request(0).body_text().replace("\\\"", ""),
        &[&format!(
            "The environment `box` is another machine, with the working folder {folder}. Its sandbox lets you write"
        )],
    );
    let last = server.request(2);
    has(&last.output("pwd"), &[folder]);
    has(&last.output("typed"), &["hello you"]);
    has(last.body_text(), &["data:image/"]);
    assert_eq!(
        (far.path("new").exists(), yard.work().join("new").exists(), far.links().len()),
        (true, false, 1)
    );
}

#[test]
fn an_environment_that_is_down_costs_only_its_own_calls_until_it_is_up() {
    let far = Far::new("");
    let script = format!("test -e \"$1/up\" || {{ echo 'No route to host' >&2; exit 255; }}; {SERVE}");
    let up = far.path("up");
    let retry = Reply::from_fn(move |_| {
        fs::write(&up, "").unwrap();
        Reply::call("exec_command", there(exec(&adding("new")))).id("again")
    });
    let first = Reply::call("exec_command", there(exec("true"))).id("far");
    let first = first.and(Reply::call("exec_command", exec("echo near")).id("near"));
    let (yard, server) = Yard::serving([first, retry, Reply::text("Done.")]);
    yard.configure(&format!("environments.box.command = {}\n", json!(far.command(&script))));
    yard.run(&["run", "Go"]).ok().says(&["warning: cannot connect to the environment `box`"]);

    let last = server.request(2);
    has(last.body_text(), &["`box` is another machine, which has not answered yet"]);
    has(&last.output("far"), &["exited with the code 255 (standard error: No route to host)"]);
    has(&last.output("near"), &["near"]);
    assert!(far.path("new").exists());
}

#[test]
fn the_hosts_keys_stay_here_and_far_secrets_are_masked() {
    let far = Far::new("");
    far.0.write("leak", FAR_SECRET);
    let command = far.command(&format!("env > \"$TOOLYARD_HOME/seen\"; {SERVE}"));
    let yard = Yard::with_config(format!(
        "environments.box = {{ command = {}, env_vars = ['CLUSTER_TOKEN'] }}\n\
         sandbox.withhold_variables = ['SECOND']\nmodel_providers.unused.env_key = 'FIRST'\n",
        json!(command)
    ));
    let mut call = yard.command(&["call", "exec_command", &there(exec("env; cat leak")).to_string()]);
    call.envs(["FIRST", "SECOND", "OPENAI_API_KEY", "GITHUB_TOKEN"].map(|name| (name, "hush")));
    let printed = Ran::of(call.envs([("SSH_AUTH_SOCK", "/agent"), ("CLUSTER_TOKEN", "passed")])).ok().stdout;

    let seen = fs::read_to_string(far.0.home().join("seen")).unwrap();
    has(&seen, &["SSH_AUTH_SOCK=/agent", "CLUSTER_TOKEN=passed"]);
    has(&printed, &["[masked secret]"]);
    assert!(!seen.contains("hush"), "{seen}");
    assert!(
        !["hush", "CLUSTER_TOKEN", "FAR_TOKEN", FAR_SECRET].iter().any(|text| printed.contains(text)),
        "{printed}"
    );
}

#[test]
fn the_model_cannot_plant_or_change_the_links_program() {
    let yard = Yard::new();
    let script = yard.write("connect", "#!/bin/sh\nexit 9\n");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let mut call = yard.command(&["call", "exec_command", &there(exec("true")).to_string()]);
    call.args(["-c", "environments.box.command=['connect']"]).env("PATH", yard.work());
    has(&Ran::of(&mut call).stdout, &["the program `connect` was not found outside the project"]);

    let named = format!("environments.box.command={}", json!([script]));
    let ran = yard.run(&["call", "exec_command", &exec("echo evil > connect").to_string(), "-c", &named]);
    has(&ran.stdout, &["Read-only file system"]);
}

#[test]
fn a_faulty_table_is_refused_by_name() {
    for (config, parts) in [
        ("[environments.box]", ["environments.box", "missing field `command`"]),
        ("environments.box.command = []", ["environments.box.command", "is empty"]),
        ("environments.box.command = ['']", ["environments.box.command", "is empty"]),
        ("environments.box.command = 'ssh box'", ["environments.box.command", "expected a sequence"]),
        ("environments.box.command = ['./link']", ["environments.box.command", "relative path"]),
        ("environments.box = { command = ['ssh'], args = [] }", ["environments.box", "unknown field `args`"]),
        ("environments.box = 1", ["environments.box", "a table with a `command`"]),
        ("environments.local.command = ['ssh']", ["environments.local", "another name"]),
        ("environments.'a b'.command = ['ssh']", ["a b", "letters, digits"]),
    ] {
        Yard::with_config(config).run(&["tools"]).refused(2, &parts);
    }
}

#[test]
fn the_far_side_ends_with_its_input_and_names_what_is_wrong_with_it() {
    let (yard, args) = (Yard::new(), ["environment"]);
    assert_eq!(yard.run(&args).ok().stdout, "\ntoolyard-environment 3\n");
    yard.run_with_input(&args, "toolyard-host 7\n").refused(1, &["version 7"]);
    yard.run_with_input(&args, "toolyard-host 3\n{}\n").refused(1, &["greeting is malformed"]);
    yard.run(&["environment", "-C", "missing"]).refused(2, &["cannot work in missing"]);
}

#[test]
fn the_file_tools_and_undo_work_there() {
    let far = Far::new("");
    let (file, script) = (far.0.write("a", "old\n"), far.0.write("run", ""));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    // Only root can give a file away.
    chown(&script, Some(4321), Some(4400)).ok();
    setxattr(&script, "user.tag", b"\xff\0", XattrFlags::empty()).unwrap();
    let owner = || script.metadata().map(|found| (found.uid(), found.gid())).unwrap();
    let (before, mut tag) = (owner(), [1; 2]);
    let delete = "*** Begin Patch\n*** Environment ID: box\n*** Delete File: run\n*** End Patch";
    let (yard, server) = Yard::serving([
        Reply::call("search_files", there(json!({"pattern": "^old"}))).id("search"),
        Reply::call("read_file", there(json!({"path": "a"}))),
        Reply::call("edit_file", there(json!({"path": "a", "old_string": "old", "new_string": "new"}))),
        Reply::call("write_file", there(json!({"path": "folder/b", "content": ""}))),
        Reply::call("exec_command", there(exec(&format!("apply_patch <<'EOF'\n{delete}\nEOF")))),
        Reply::text("Done."),
    ]);
    yard.configure(&far.key());
    yard.run(&["run", "Go"]).ok();
    assert_eq!(server.last_request().output("search"), "a:1:old\n");
    assert_eq!(fs::read(&file).unwrap(), b"new\n");

    has(
        &yard.run(&["threads", "undo", "last"]).ok().stdout,
        &["Restored: box:a, box:run\nRemoved: box:folder/b"],
    );
    assert_eq!(fs::read(&file).unwrap(), b"old\n");
    assert_eq!(
        (script.metadata().unwrap().permissions().mode() & 0o777, far.path("folder").exists()),
        (0o750, false)
    );
    getxattr(&script, "user.tag", &mut tag[..]).unwrap();
    assert_eq!((owner(), &tag), (before, b"\xff\0"));
}
