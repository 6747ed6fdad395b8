use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::{Ran, Yard};

fn exec(yard: &Yard, command: &str, options: &[&str]) -> Ran {
    yard.run(&[&["call", "exec_command", &json!({"cmd": command}).to_string()], options].concat())
}

#[test]
fn no_providers_key_reaches_a_command() {
    let yard = Yard::with_config(
        "[model_providers.unused]\nenv_key = 'FIRST'\nenv_http_headers = { X-Team = 'SECOND' }\n",
    );
    let mut command = yard.command(&["call", "exec_command", r#"{"cmd": "env"}"#]);
    command.envs(["FIRST", "SECOND", "OPENAI_API_KEY"].map(|name| (name, "hush"))).env("PLAIN", "seen");
    let printed = Ran::of(&mut command).ok().stdout;
    assert!(printed.contains("PLAIN=seen") && !printed.contains("hush"), "{printed}");
}

#[test]
fn commands_run_in_the_chosen_folder_under_the_chosen_sandbox() {
    let (yard, folder) = (Yard::new(), tempfile::tempdir().unwrap());
    let path = folder.path().to_str().unwrap();
    exec(&yard, "touch refused", &["-C", path, "-c", "sandbox_mode=read-only"]);
    exec(&yard, "touch made", &["-C", path]).ok();
    assert_eq!(["refused", "made"].map(|name| folder.path().join(name).exists()), [false, true]);
}

#[test]
fn a_writable_root_can_be_written() {
    let (yard, folder) = (Yard::new(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let file = folder.path().join("made");
    let roots = format!("sandbox_workspace_write.writable_roots={}", json!([folder.path()]));
    exec(&yard, &format!("touch '{}'", file.display()), &["-c", &roots]).ok();
    assert!(file.exists());
}

#[test]
fn an_approved_prefix_needs_no_terminal() {
    let yard = Yard::with_config("approval_policy = 'untrusted'\napproved_prefixes = [['touch', 'one']]");
    exec(&yard, "touch one", &[]).ok();
    assert!(exec(&yard, "touch one; touch two", &[]).stdout.contains("no terminal"));
    assert_eq!(["one", "two"].map(|name| yard.work().join(name).exists()), [true, false]);
}

#[test]
fn only_an_unconfined_prefix_escalates_unasked() {
    let outside = tempfile::tempdir().unwrap();
    let file = outside.path().join("made");
    let arguments = json!({
        "cmd": format!("touch {}", file.display()),
        "sandbox_permissions": "require_escalated",
        "justification": "It is outside.",
    });
    for (key, made) in [("approved_prefixes", false), ("unconfined_prefixes", true)] {
        Yard::with_config(format!("{key} = [['touch']]")).run(&[
            "call",
            "exec_command",
            &arguments.to_string(),
        ]);
        assert_eq!(file.exists(), made, "{key}");
    }
}

#[test]
fn a_bad_setting_is_named() {
    for setting in [
        "sandbox_mode=open",
        "approval_policy=always",
        "approved_prefixes=[[]]",
        "unconfined_prefixes=[[]]",
        "sandbox_workspace_write.writable_roots=['relative']",
        "limits.max_processes=0",
        "sandbox.allowed_domains=['https://crates.io']",
        "sandbox.hidden_paths=['~/no-such-file']",
        "sandbox.hidden_paths=['*.pem']",
        "sandbox.protected_paths=['.evn']",
        "sandbox.withhold_variables=['AWS_*']",
    ] {
        Yard::new().run(&["tools", "-c", setting]).refused(2, &[setting.split('=').next().unwrap()]);
    }
}

#[test]
fn the_model_is_told_of_its_workspace_only_if_a_tool_uses_it() {
    let (yard, server) = Yard::serving([Reply::text("Yes.").repeated()]);
    let run = ["run", "Go", "-c", "instructions=Be brief."];
    yard.run(&run).ok();
    assert_eq!(crate::support::base(&server.request(0)), "Be brief.");
    let told = server.request(0).outline().remove(0);
    let folder = yard.work().canonicalize().unwrap();
    assert!(told.contains(&format!("Your working folder is {}.", folder.display())), "{told}");
    assert!(told.contains("not use the network"), "{told}");

    yard.run(&[&run[..], &["-c", "tools.enabled_tools=['update_plan', 'typo']"]].concat())
        .ok()
        .says(&["typo"]);
    assert_eq!(server.request(1).tool_names(), ["update_plan"]);
    assert_eq!(server.request(1).outline(), ["user: Go"]);
}

/// Makes the kernel look, to this thread and its children, as if it had no Landlock.
fn hide_landlock() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    const LANDLOCK_CREATE_RULESET: i64 = 444;
    let absent = SeccompAction::Errno(rustix::io::Errno::NOSYS.raw_os_error().unsigned_abs());
    let (rules, machine) = ([(LANDLOCK_CREATE_RULESET, vec![])], std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, absent, machine).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

#[test]
fn without_confinement_there_is_one_warning_and_only_the_demo_runs_unasked() {
    let check = || {
        hide_landlock();
        let touch = Reply::call("exec_command", json!({"cmd": "touch one"}));
        let (yard, _server) = Yard::serving([touch, Reply::text("Done.")]);
        let run = yard.run(&["run", "Go"]).ok().says(&["so they need approval"]);
        assert!(!yard.work().join("one").exists());
        let demo = yard.run(&["demo"]).ok().says(&["without a sandbox", "ok    cake"]);
        assert_eq!([run, demo].map(|ran| ran.stderr.matches("warning: ").count()), [1, 1]);
    };
    std::thread::spawn(check).join().unwrap();
}

#[test]
fn toolyards_own_files_are_out_of_reach_wherever_they_are() {
    let yard = Yard::new();
    let settings = "sandbox.hidden_paths = ['.env']\n";
    for folder in ["state/threads", "state/skills"] {
        std::fs::create_dir_all(yard.work().join(folder)).unwrap();
    }
    for (name, text) in
        [("own.toml", settings), (".env", "hush"), ("state/threads/a", "hush"), ("state/skills/a", "seen")]
    {
        yard.write(name, text);
    }
    let call = |tool: &str, input: &str| {
        let mut command = yard.command(&["call", tool, input, "--config", "own.toml"]);
        Ran::of(command.env("TOOLYARD_HOME", "state")).stdout
    };
    let script = "cat .env state/*/a; echo x > own.toml; echo x > state/hooks.json; mv state moved";
    let printed = call("exec_command", &json!({"cmd": script}).to_string());
    assert!(printed.contains("seen") && !printed.contains("hush"), "{printed}");
    for change in [
        "*** Add File: state/hooks.json\n+x",
        "*** Delete File: own.toml",
        "*** Update File: .env\n@@\n-huh\n+x",
    ] {
        let printed = call("apply_patch", &format!("*** Begin Patch\n{change}\n*** End Patch"));
        assert!(!printed.contains("hush") && !printed.contains("Success"), "{printed}");
    }
    assert_eq!(std::fs::read_to_string(yard.work().join("own.toml")).unwrap(), settings);
    assert!(!yard.work().join("state/hooks.json").exists() && yard.work().join("state/threads/a").exists());
}

#[test]
fn a_run_from_the_home_folder_is_read_only_and_says_how_to_go_on() {
    let plant = Reply::call("exec_command", json!({"cmd": "echo x > .bash_profile"}));
    let (yard, server) = Yard::serving([plant, Reply::text("Done.")]);
    Ran::of(yard.command(&["run", "Go"]).env("HOME", yard.work())).ok().says(&["read-only", "-C DIR"]);
    assert!(server.request(0).outline()[0].contains("so it is read-only"));
    assert!(server.request(1).outputs()[0].contains("require_escalated"));
    assert!(!yard.work().join(".bash_profile").exists());
}

#[test]
fn a_hooks_script_cannot_be_changed_by_a_command() {
    let yard =
        Yard::with_config("[[hooks.PreToolUse]]\nhooks = [{ type = 'command', command = 'sh guard.sh' }]");
    let script = yard.write("guard.sh", "exit 0");
    assert!(exec(&yard, "echo 'touch ~/x' > guard.sh || rm guard.sh", &[]).stdout.contains("busy"));
    assert_eq!(std::fs::read_to_string(script).unwrap(), "exit 0");
}

#[test]
fn programs_read_a_projects_keys_and_the_model_does_not() {
    let yard = Yard::new();
    yard.write(".env", "PORT=8080\nSTRIPE_KEY=sk_live_0123456789abcdef\n");
    let script = r#"cat .env; . ./.env; echo "length ${#STRIPE_KEY}""#;
    let input = json!({"cmd": script}).to_string();
    let printed = Ran::of(&mut yard.command(&["call", "exec_command", &input])).stdout;
    assert!(printed.contains("PORT=8080\nSTRIPE_KEY=[masked secret]\nlength 24"), "{printed}");
}
