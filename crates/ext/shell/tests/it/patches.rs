use std::path::Path;
use std::sync::Arc;

use toolyard_extension_api::{
    Environment, FunctionCallError, PatchEngine, ToolInvocation, ToolOutput, async_trait,
};

use crate::*;

struct Echo;

#[async_trait]
impl PatchEngine for Echo {
    async fn apply(
        &self,
        _: &ToolInvocation,
        _: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text(format!("{}: {patch}", cwd.display())))
    }
}

const PLAIN: &str = "apply_patch <<'EOF'\nP\nEOF";

fn patching(fake: &Fake) -> AgentBuilder {
    agent(fake).capability::<dyn PatchEngine>(Arc::new(Echo))
}

#[tokio::test]
async fn a_script_that_is_only_a_patch_goes_to_the_engine() {
    let fake = Fake::new("box");
    let probe = Probe::new(patching(&fake));
    for (script, applied) in [
        (PLAIN, "/project/w: P\n"),
        ("\napply_patch<<\"END\"\n+$x\n EOF\nEOF\nEND\n\n", "/project/w: +$x\n EOF\nEOF\n"),
        ("apply_patch << EOF\r\nP\r\nEOF\r\n", "/project/w: P\r\n"),
        ("cd a/b && apply_patch <<'EOF'\nP\nEOF", "/project/w/a/b: P\n"),
        ("cd '/my files'&&apply_patch <<'EOF'\nP\nEOF", "/my files: P\n"),
    ] {
        for (tool, key) in [("exec_command", "cmd"), ("shell_command", "command")] {
            let report = probe.call(tool, json!({key: script, "workdir": "w"})).await;
            assert_eq!(report.text(), applied);
            assert_eq!([field(&report, "exit_code"), field(&report, "output")], [&json!(0), &json!(applied)]);
        }
    }
    assert!(exec(&probe, &format!("cd missing && {PLAIN}")).await.text().contains("does not exist"));
    probe.check_contract("exec_command", [json!({"cmd": PLAIN})]).await.unwrap();
    probe.check_contract("shell_command", [json!({"command": PLAIN})]).await.unwrap();
    assert!(fake.commands().iter().all(|command| !command.script.contains("apply_patch")));
}

#[tokio::test]
async fn a_patch_with_more_after_it_is_refused_and_any_other_script_goes_to_the_shell() {
    let fake = Fake::new("box");
    let probe = Probe::new(patching(&fake));
    let and_more = PLAIN.replace("'\n", "' && ls\n");
    for script in [format!("{PLAIN}\nls"), format!("{PLAIN}\nls\nEOF"), PLAIN.replace("\nEOF", ""), and_more]
    {
        assert!(exec(&probe, &script).await.text().contains("Send the patch alone"), "{script}");
    }
    let mut scripts = Vec::new();
    scripts.extend(
        ["ls && ", "cd a; ", "cd $A && ", "cd \"$A\" && ", "cd ~ && ", "cd - && ", "x"]
            .map(|s| s.to_owned() + PLAIN),
    );
    for script in &scripts {
        exec(&probe, script).await;
    }
    assert_eq!(fake.commands().into_iter().map(|command| command.script).collect::<Vec<_>>(), scripts);
}

#[tokio::test]
async fn without_the_engine_or_the_right_to_patch_it_is_a_command() {
    let fake = Fake::new("box");
    exec(&Probe::new(agent(&fake)), PLAIN).await;
    exec(&Probe::new(patching(&fake).role(crate::guardian())), PLAIN).await;
    assert_eq!(fake.commands().len(), 2);
}

const BARE: &str = "*** Begin Patch\n*** Add File: a.js\n+const f = x => y\n*** End Patch";

#[tokio::test(start_paused = true)]
async fn no_shell_tool_runs_a_bare_patch() {
    let fake = Fake::new("box");
    let probe = Probe::new(patching(&fake));
    let session = probe.call("exec_command", json!({"cmd": "read;hang", "tty": true})).await;
    let mut scripts = vec![
        BARE.replace('\n', "\r\n"),
        BARE.replace(' ', "\u{a0}"),
        BARE.replace('\n', "\n\t"),
        BARE.replace("*** Begin Patch\n", ""),
        format!("bash -lc '{BARE}'"),
        format!("bash <<'EOF'\n{BARE}\nEOF"),
        format!("cat > a <<EOF; cat <<- 'B C'\nx\nEOF\ny\n\tB C\n{BARE}"),
        format!("echo $((1<<2)) <<< word\n{BARE}"),
        format!("Here's the patch:\n{BARE}\nDon't skip it."),
        BARE.to_lowercase(),
        format!("bash -e -s <<'EOF'\n{BARE}\nEOF"),
        format!("cat <<'EOF' | sh\n{BARE}\nEOF"),
        format!("sh -c 'true'\n{BARE}"),
        "*** Begin Patch ***\n+const f = x => y".into(),
    ];
    let before =
        ["", "\n \t", "\u{feff}\u{200b}", "```diff\n", "# It's ready.\n", "cd 'a b' && ", "apply_patch\n"];
    scripts.extend(before.map(|before| format!("{before}{BARE}\n\n")));
    for script in scripts {
        for (tool, arguments) in [
            ("exec_command", json!({"cmd": script})),
            ("shell_command", json!({"command": script})),
            ("write_stdin", json!({"session_id": field(&session, "session_id"), "chars": script})),
        ] {
            let advice = "nothing was run: this is a patch, and a shell would run each of its lines. Send it to the \
                          `apply_patch` tool, or as the script `apply_patch <<'EOF'`, the patch, and `EOF`.";
            assert_eq!(
                probe.call(tool, arguments).await.text(),
                format!("{tool} failed: {advice}"),
                "{script}"
            );
        }
    }
    let diff = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+const f = x => y";
    assert!(exec(&probe, diff).await.text().contains("this is a patch"));
    let without = exec(&Probe::new(agent(&fake)), BARE).await.text();
    assert!(without.ends_with("It is for `apply_patch`, which you do not have here."), "{without}");
    assert_eq!(fake.commands().len(), 1);
}

#[tokio::test]
async fn a_patch_that_is_data_reaches_the_shell() {
    let fake = Fake::new("box");
    let probe = Probe::new(patching(&fake));
    let scripts = [
        format!("cat > saved <<'EOF'\n{BARE}\nEOF"),
        "git apply <<EOF\n--- a/f\n+++ b/f\nEOF\nls".into(),
        format!("sh -c 'echo hi' && echo '\n{BARE}' > saved"),
        format!("sed -e's/a/b/'\ncat > saved <<'EOF'\n# don't\n{BARE}\nEOF"),
        format!("bash -lc 'cat > saved <<'\"'\"'EOF'\"'\"'\n\n{BARE}\nEOF'"),
        format!("printf %s '\n{BARE}' > saved"),
        format!("echo \"a \\\" b\n{BARE}\""),
        "grep -c '*** Begin Patch' log".into(),
    ];
    for script in &scripts {
        exec(&probe, script).await;
    }
    assert_eq!(fake.commands().into_iter().map(|command| command.script).collect::<Vec<_>>(), scripts);
}
