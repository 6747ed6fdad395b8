use std::fs;

use crate::support::{Ran, Yard};

#[test]
fn the_demo_runs_real_tools_and_says_that_the_model_is_scripted() {
    let ran = Yard::new().run(&["demo"]).ok().says(&[
        "model in this demo is scripted",
        "> exec_command $ grep printf total.sh\n",
        "exit code 1: $ sh test.sh\n",
        "FAIL  cake 5 241: expected 12.05, got 12.5\n",
        "> apply_patch update total.sh\n",
        "> exec\n  | const tests",
        "\n  > exec_command $ sh test.sh\n",
        "\n    The tests pass.\n",
        "ok    cake 5 241\n",
        "\n+printf '%d.%02d",
    ]);
    assert_eq!(ran.stderr.matches("exit code").count(), 1, "{ran:#?}");
    let confined = toolyard::sandbox::LocalEnvironment::new(".").unwrap().confinement().is_ok();
    assert_eq!(ran.stderr.matches("warning").count(), usize::from(!confined), "{ran:#?}");
    assert!(ran.stdout.lines().last().unwrap().starts_with("Done."));
}

#[test]
fn the_demo_applies_its_patch_only_after_a_resume_and_an_approval() {
    let ran = Yard::new().run(&["demo"]).ok();
    let steps = [
        "< apply_patch waiting",
        "The turn waits for approval of call_3",
        "The thread is closed",
        "The demo resumes it, and approves call_3",
        "< apply_patch completed",
    ];
    let places = steps.map(|step| ran.stderr.find(step).unwrap_or_else(|| panic!("no `{step}` in {ran:#?}")));
    assert!(places.is_sorted(), "{ran:#?}");
}

#[test]
fn the_demo_for_a_machine_without_a_shell_fixes_the_file() {
    let (yard, work) =
        (Yard::with_config(include_str!("../../demo/config.toml")), tempfile::tempdir().unwrap());
    fs::write(work.path().join("total.sh"), include_str!("../../demo/project/total.sh")).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/script-without-shell.json");
    let unasked = "tools.apply_patch.require_approval=false";
    yard.run(&["run", "-C", work.path().to_str().unwrap(), "-c", unasked, "--script", script, "Fix it."])
        .ok()
        .says(&["< read_file completed", "\n    The cents are padded.\n"]);
}

#[test]
fn the_demo_ignores_the_home_and_leaves_nothing_behind() {
    let (yard, temp) = (Yard::with_config("not TOML"), tempfile::tempdir().unwrap());
    Ran::of(yard.command(&["demo"]).env("TMPDIR", temp.path())).ok();
    assert_eq!(fs::read_dir(yard.home()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0);
}
