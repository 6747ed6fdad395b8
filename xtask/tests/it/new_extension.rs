use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

fn workspace() -> TempDir {
    let root = TempDir::new().unwrap();
    for folder in ["crates/core", "crates/toolyard", "crates/ext/goal"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    root
}

fn new_extension(root: &TempDir, name: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(["new-extension", "--root"]).arg(root.path()).args(["--", name]).output().unwrap()
}

#[test]
fn a_bad_or_taken_name_is_refused_with_its_cause_and_nothing_is_made() {
    let (root, long) = (workspace(), "a".repeat(41));
    let malformed = ["", "Weather", "my_tools", "9lives", "a--b", "a-", "-a", "../up", "a b", "café"];
    let others = [
        (long.as_str(), "the limit is 40"),
        ("toolyard-weather", "use `weather`"),
        ("goal", "taken by crates/ext/goal/"),
        ("core", "taken by crates/core/"),
        ("toolyard", "taken by crates/toolyard/"),
        ("tests", "taken by tests/"),
        ("xtask", "taken by xtask/"),
    ];
    for (name, cause) in malformed.map(|name| (name, "as in `order-book`")).into_iter().chain(others) {
        let output = new_extension(&root, name);
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(cause), "{name}: {said}");
        assert_eq!(fs::read_dir(root.path().join("crates/ext")).unwrap().count(), 1, "{name}");
    }
}

#[test]
fn a_second_run_keeps_the_authors_work() {
    let root = workspace();
    let library = root.path().join("crates/ext/order-book/src/lib.rs");
    assert!(new_extension(&root, "order-book").status.success());
    let made = fs::read_to_string(&library).unwrap();
    assert!(made.contains("pub struct OrderBookTools") && made.contains("\"order_book_note\""), "{made}");

    fs::write(&library, "mine").unwrap();

    assert!(!new_extension(&root, "order-book").status.success());
    assert_eq!(fs::read_to_string(&library).unwrap(), "mine");
}
