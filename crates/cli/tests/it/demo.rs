use std::fs;

use crate::support::{Ran, Yard};

#[test]
fn the_demo_runs_real_tools_and_says_that_the_model_is_scripted() {
    let ran = Yard::new().run(&["demo"]).ok().says(&[
        "model in this demo is scripted",
        "> exec_command $ cat total.sh\n",
        "exit code 1: $ sh test.sh\n",
        "FAIL  cake 5 241: expected 12.05, got 12.5\n",
        "> apply_patch update total.sh\n",
        "> exec\n  | const run",
        "\n  > exec_command $ sh test.sh\n",
        "\n  ! The tests pass.\n",
        "3 of 3 amounts are right.\n",
        "ok    cake 5 241\n",
        "\n+printf '%d.%02d",
    ]);
    assert_eq!(ran.stderr.matches("exit code").count(), 1, "{ran:#?}");
    let confined = toolyard::sandbox::LocalEnvironment::new(".").unwrap().confinement().is_ok();
    assert_eq!(ran.stderr.matches("warning").count(), usize::from(!confined), "{ran:#?}");
    assert!(ran.stdout.lines().last().unwrap().starts_with("Done."));
}

#[test]
fn the_demo_ignores_the_home_and_leaves_nothing_behind() {
    let (yard, temp) = (Yard::with_config("not TOML"), tempfile::tempdir().unwrap());
    Ran::of(yard.command(&["demo"]).env("TMPDIR", temp.path())).ok();
    assert_eq!(fs::read_dir(yard.home()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0);
}
