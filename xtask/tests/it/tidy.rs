use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The faults that `tidy` prints, one a line. Its exit status must agree.
fn tidy(root: Option<&Path>) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).arg("tidy").args(root).output().unwrap();
    let faults = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.success(), faults.is_empty(), "{faults}");
    faults
}

fn last_part(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap()
}

/// A small workspace that starts out tidy.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(TempDir::new().unwrap());
        workspace.append(
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['crates/[!es]*', 'crates/sandbox', 'crates/ext/*', 'crates/support/*']\n",
        );
        let nested = ["ext/goal", "ext/shell", "support/http", "support/retry"];
        for name in ["core", "agent", "lowering", "providers", "sandbox"].into_iter().chain(nested) {
            workspace.package(&format!("crates/{name}"), &format!("toolyard-{}", last_part(name)));
        }
        workspace
    }

    fn root(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    fn append(&self, file: &str, text: &str) {
        let path = self.root().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
    }

    fn package(&self, folder: &str, name: &str) {
        self.append(&format!("{folder}/src/lib.rs"), "");
        let manifest = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n");
        self.append(&format!("{folder}/Cargo.toml"), &manifest);
    }

    /// Adds a dependency between two folders of `crates/`, always under another name than the package's.
    fn depend(&self, user: &str, table: &str, used: &str, more: &str) {
        let (package, path) = (last_part(used), self.root().join("crates").join(used));
        let entry =
            format!("[{table}.x]\npackage = 'toolyard-{package}'\npath = '{}'\n{more}\n", path.display());
        self.append(&format!("crates/{user}/Cargo.toml"), &entry);
    }

    fn faults(&self) -> String {
        tidy(Some(&self.root()))
    }

    #[track_caller]
    fn assert_fault(&self, expected: &str) {
        let faults = self.faults();
        assert!(faults.contains(expected), "no `{expected}` in:\n{faults}");
    }
}

#[test]
fn this_workspace_is_tidy() {
    assert_eq!(tidy(None), "");
}

#[test]
fn allowed_edges_and_any_dev_dependency_pass() {
    let workspace = Workspace::new();
    workspace.depend("agent", "dependencies", "core", "");
    workspace.depend("providers", "dependencies", "lowering", "");
    workspace.depend("ext/goal", "dev-dependencies", "agent", "");
    workspace.depend("ext/shell", "dependencies", "support/http", "");
    workspace.depend("support/http", "dependencies", "support/retry", "");
    assert_eq!(workspace.faults(), "");
}

#[test]
fn a_forbidden_edge_fails_and_names_both_crates() {
    for (user, used) in [
        ("core", "ext/goal"),
        ("core", "providers"),
        ("core", "lowering"),
        ("ext/goal", "core"),
        ("ext/goal", "agent"),
        ("ext/goal", "ext/shell"),
        ("ext/shell", "sandbox"),
        ("sandbox", "core"),
        ("agent", "providers"),
        ("support/http", "core"),
        ("lowering", "support/http"),
    ] {
        let workspace = Workspace::new();
        workspace.depend(user, "dependencies", used, "");
        let [user, used] = [user, used].map(last_part);
        workspace.assert_fault(&format!("`toolyard-{user}` must not depend on `toolyard-{used}`"));
    }
}

#[test]
fn no_way_of_declaring_a_dependency_hides_it() {
    for (table, more) in [
        ("build-dependencies", ""),
        ("dependencies", "optional = true"),
        ("target.'cfg(target_os = \"haiku\")'.dependencies", ""),
    ] {
        let workspace = Workspace::new();
        workspace.depend("ext/goal", table, "core", more);
        workspace.assert_fault("`toolyard-goal` must not depend on `toolyard-core`");
    }
}

#[test]
fn unknown_crates_wrong_names_and_stray_files_fail() {
    let workspace = Workspace::new();
    workspace.package("crates/utils", "toolyard-utils");
    workspace.package("crates/ext/weather", "toolyard-weather");
    workspace.depend("ext/weather", "dependencies", "core", "");
    workspace.package("crates/ext/web", "toolyard-ext-web");
    workspace.append("notes.txt", "");
    workspace.assert_fault("`toolyard-utils` in crates/utils is an unknown crate");
    workspace.assert_fault("`toolyard-weather` must not depend on `toolyard-core`");
    workspace.assert_fault("must be named `toolyard-web`, not `toolyard-ext-web`");
    workspace.assert_fault("`notes.txt` does not belong at the top level");
}

#[test]
fn a_profile_that_aborts_on_panic_fails() {
    for file in ["Cargo.toml", ".cargo/config.toml"] {
        let workspace = Workspace::new();
        workspace.append(file, "[profile.release]\npanic = 'abort'\n");
        workspace.assert_fault(&format!("the profile `release` in {file} must not set `panic`"));
    }
}

#[test]
fn files_that_import_each_other_are_a_circle_also_through_a_re_export_or_a_path_in_code() {
    let workspace = Workspace::new();
    workspace.append("crates/core/src/lib.rs", "mod a;\nmod b;\npub use a::A;\n");
    workspace.append("crates/core/src/a.rs", "use crate::{b::{Other as Alias, Renamed}};\n");
    workspace.append("crates/core/src/b/mod.rs", "mod c;\nmod d;\npub(crate) use c::{C as Renamed};\n");
    workspace.append("crates/core/src/b/c.rs", "fn f() { let _ = '\"'; super::d::g::<u8>(); }\n");
    workspace.append(
        "crates/core/src/b/d.rs",
        "// use crate::A;\nconst S: [&str; 2] = [\"\\\"crate::A\", r#\"\"crate::A\"#];\nmod inner { use super::c::S; }\n",
    );
    assert_eq!(workspace.faults(), "");
    workspace.append("crates/core/src/b/d.rs", "fn g<'a>(_: &'a crate::A) {}\n");
    workspace
        .assert_fault("files of crates/core import each other in a circle: a.rs → b/c.rs → b/d.rs → a.rs\n");
}

#[test]
fn a_parent_with_code_of_its_own_can_close_a_circle_in_any_crate() {
    let workspace = Workspace::new();
    workspace.append("crates/ext/goal/src/lib.rs", "mod a;\nfn f() { a::g() }\n");
    workspace.append("crates/ext/goal/src/a.rs", "use super::f;\n");
    workspace.assert_fault("crates/ext/goal import each other in a circle: lib.rs → a.rs → lib.rs");
}
