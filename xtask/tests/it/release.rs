use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// One crate, whose feature `b` does not turn `a` on.
fn sample(library: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    let manifest = "[package]\nname = \"sample\"\nedition = \"2024\"\nversion = \"0.1.0\"\n\
                    [features]\ndefault = [\"a\", \"b\"]\na = []\nb = []\n[workspace]\n";
    fs::write(root.path().join("Cargo.toml"), manifest).unwrap();
    fs::create_dir(root.path().join("src")).unwrap();
    fs::write(root.path().join("src/lib.rs"), library).unwrap();
    root
}

/// What the task printed on failure.
fn xtask(root: &TempDir, args: &[&str]) -> Result<(), String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(args).arg("--root").arg(root.path()).env("CARGO_TARGET_DIR", root.path().join("target"));
    let output = command.output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
fn features_that_stand_alone_pass() {
    let root = sample(r#"#[cfg(feature = "a")] pub fn a() {} #[cfg(feature = "b")] pub fn b() {}"#);
    assert_eq!(xtask(&root, &["features"]), Ok(()));
}

#[test]
fn a_feature_that_needs_another_is_named() {
    let root = sample(r#"#[cfg(feature = "a")] pub fn a() {} #[cfg(feature = "b")] pub fn b() { a() }"#);
    let said = xtask(&root, &["features"]).unwrap_err();
    assert!(
        said.contains("cannot find function `a`") && said.ends_with("warnings:\n  sample with b\n"),
        "{said}"
    );
}

#[test]
fn a_warning_fails_the_features_also_when_the_build_is_cached() {
    let root = sample(r#"fn inner() {} #[cfg(any(feature = "a", feature = "b"))] pub fn f() { inner() }"#);
    for _ in 0..2 {
        let said = xtask(&root, &["features"]).unwrap_err();
        assert!(
            said.contains("never used") && said.ends_with("warnings:\n  sample with no feature\n"),
            "{said}"
        );
    }
}

#[test]
fn semver_names_a_revision_that_does_not_exist() {
    let root = sample("");
    assert!(
        Command::new("git").args(["init", "--quiet"]).current_dir(root.path()).status().unwrap().success()
    );
    let said = xtask(&root, &["semver", "v9"]).unwrap_err();
    assert!(said.contains("`v9` is no commit, tag or branch"), "{said}");
}
