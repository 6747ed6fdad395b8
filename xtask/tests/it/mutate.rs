use std::process::Command;

#[test]
fn every_mutation_still_fits_the_source() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).args(["mutate", "--check"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
