//! Builds of packages that stand outside the checkout and depend on it.

use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

pub(crate) fn read(file: &Path) -> Result<String> {
    std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

/// A manifest whose `path`s lead to the checkout, where they began with `prefix`.
pub(crate) fn point_at_checkout(manifest: &mut toml::Value, prefix: &str) {
    for (key, value) in manifest.as_table_mut().into_iter().flatten() {
        match value.as_str().and_then(|path| path.strip_prefix(prefix)) {
            Some(path) if key == "path" => {
                *value = crate::workspace_root().join(path).display().to_string().into();
            }
            _ => point_at_checkout(value, prefix),
        }
    }
}

/// Runs a build. All of them share the checkout's target folder and profile, and so its compiled dependencies.
fn build(command: &mut Command) -> Result<Output> {
    command.env("CARGO_TARGET_DIR", crate::target_folder()?).env("CARGO_PROFILE_DEV_DEBUG", "false");
    command.env("CARGO_TERM_COLOR", "never");
    command.output().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// What a build printed, if it succeeded.
pub(crate) fn succeed(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = build(command)?;
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "{command:?} failed:\n{stderr}{stdout}");
    Ok(stdout.into_owned())
}

/// Runs tests, and requires that each one in `source` passes.
pub(crate) fn pass_tests(command: &mut Command, source: &str) -> Result<usize> {
    let (printed, count) = (succeed(command)?, source.matches("#[tokio::test]").count());
    ensure!(
        count > 0 && printed.contains(&format!("ok. {count} passed")),
        "{count} tests should have passed:\n{printed}"
    );
    Ok(count)
}
