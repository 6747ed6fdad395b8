use crate::support::{CLOCK, Yard};

const PLAN: &str = r#"{"plan": [{"step": "Work", "status": "pending"}]}"#;

#[test]
fn a_call_prints_what_the_model_would_get() {
    let ran = Yard::new().run(&["call", "update_plan", PLAN]).ok();
    assert_eq!((&*ran.stdout, &*ran.stderr), ("Plan updated\n", ""));
}

#[test]
fn a_namespaced_tool_is_called_without_arguments() {
    let time = Yard::new().run(&["call", "clock.curr_time", "-c", CLOCK]).ok().stdout;
    assert!(time.starts_with("It is 2") && time.ends_with(" UTC.\n"), "{time}");
}

#[test]
fn arguments_come_from_standard_input_even_with_a_bom() {
    let ran = Yard::new().run_with_input(&["call", "update_plan", "-"], format!("\u{feff}{PLAN}\r\n"));
    assert_eq!(ran.ok().stdout, "Plan updated\n");
}

#[test]
fn bad_arguments_fail_with_the_text_for_the_model() {
    let ran = Yard::new().run(&["call", "update_plan", r#"{"plan": 3}"#]).refused(1, &["update_plan failed"]);
    assert!(ran.stdout.contains("plan") && ran.stdout.contains("array"), "{ran:#?}");
}

#[test]
fn an_unknown_tool_fails_and_a_gated_one_says_why() {
    let unknown = Yard::new().run(&["call", "update_plam"]).refused(1, &["update_plam"]);
    assert!(unknown.stdout.starts_with("unsupported call: update_plam"), "{unknown:#?}");
    Yard::new().run(&["call", "clock.curr_time"]).refused(1, &["`current_time_reminder` is off"]);
}

#[test]
fn state_goes_to_the_home_whatever_the_working_directory() {
    let (yard, elsewhere) = (Yard::new(), tempfile::tempdir().unwrap());
    let relative_home = yard.write("marker", "").with_file_name("state");
    let note = r#"{"filename": "2026-03-14T09-30-00-ship.md", "note": "Ship"}"#;
    let mut command =
        yard.command(&["call", "memories.add_ad_hoc_note", note, "-c", "features.memories=true", "-C"]);
    crate::support::Ran::of(command.arg(elsewhere.path()).env("TOOLYARD_HOME", "state")).ok();
    assert!(relative_home.join("memories").exists());
    assert_eq!(std::fs::read_dir(elsewhere.path()).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn the_keys_of_providers_and_services_that_are_not_in_use_are_masked() {
    let yard = Yard::with_config(
        "sandbox_mode = 'danger-full-access'\nmodel_providers.groq.http_headers.X-Api-Key = 'key-in-the-config'",
    );
    yard.write("keys", "key-of-a-provider key-of-the-search key-in-the-config");
    let mut command = yard.command(&["call", "exec_command", r#"{"cmd": "cat keys"}"#]);
    command.envs([("ANTHROPIC_API_KEY", "key-of-a-provider"), ("BRAVE_API_KEY", "key-of-the-search")]);
    let ran = crate::support::Ran::of(&mut command).ok();
    assert!(ran.stdout.ends_with("[masked secret] [masked secret] [masked secret]\n"), "{ran:#?}");
}
