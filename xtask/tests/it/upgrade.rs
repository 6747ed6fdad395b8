use std::process::Command;

#[test]
fn a_revision_that_does_not_exist_is_named() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).args(["upgrade", "no-such-tag"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains("at `no-such-tag`"), "{said}");
}
