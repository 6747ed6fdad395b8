use std::fs;

use crate::support::{Ran, Yard};

#[test]
fn the_demo_runs_real_tools_and_says_that_the_model_is_scripted() {
    let ran = Yard::new().run(&["demo"]).ok().says(&[
        "model in this demo is scripted",
        "< create_goal completed in ",
        "tokens left in this context window",
        "< clock.current_time failed in ",
        "< clock.curr_time completed in ",
        "< update_goal completed in ",
    ]);
    assert_eq!(ran.stderr.matches(" failed in ").count(), 1, "{ran:#?}");
    assert!(!ran.stderr.contains("warning"), "{ran:#?}");
    assert!(ran.stdout.lines().last().unwrap().starts_with("Done."));
}

#[test]
fn the_demo_ignores_the_home_and_leaves_nothing_behind() {
    let (yard, temp) = (Yard::with_config("not TOML"), tempfile::tempdir().unwrap());
    Ran::of(yard.command(&["demo"]).env("TMPDIR", temp.path())).ok();
    assert_eq!(fs::read_dir(yard.home()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0);
}
