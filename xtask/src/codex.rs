//! The pinned Codex: its package, and the settings that keep it to itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toml::{Table, toml};

pub(crate) const VERSION: &str = "0.177.3";

/// Leaves the registry alone if the prefix has this version already.
pub(crate) fn install(prefix: &Path) -> Result<()> {
    if find(prefix).is_ok() {
        return Ok(());
    }
    fs::create_dir_all(prefix).with_context(|| format!("cannot make {}", prefix.display()))?;
    let status = Command::new("npm")
        .args(["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
        .arg(prefix)
        .arg(format!("@openai/codex@{VERSION}"))
        .stdout(std::io::stderr())
        .status()
        .context("cannot run `npm`; put Node and npm on PATH")?;
    ensure!(status.success(), "`npm install` ended with {status}");
    Ok(())
}

/// The native executable. The package's own command is a Node script, whose start would count against Codex.
pub(crate) fn find(prefix: &Path) -> Result<PathBuf> {
    let scope = prefix.join("node_modules/@openai");
    let manifest = fs::read(scope.join("codex/package.json")).unwrap_or_default();
    let pinned =
        serde_json::from_slice::<Value>(&manifest).is_ok_and(|manifest| manifest["version"] == VERSION);
    ensure!(pinned, "{} does not have Codex {VERSION}", prefix.display());

    let entries =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let platforms = entries(scope).flat_map(|package| entries(package.join("vendor")));
    let native = platforms.map(|platform| platform.join("bin/codex")).find(|file| file.is_file());
    native.with_context(|| format!("{} has no Codex for this platform", prefix.display()))
}

/// Turns on `update_plan`, and turns off all that would wait for a network that is not there.
pub(crate) fn settings(base_url: &str) -> Table {
    toml! {
        chatgpt_base_url = base_url
        check_for_update_on_startup = false
        cli_auth_credentials_store = "file"
        mcp_oauth_credentials_store = "file"

        [tools.update_plan]
        enabled = true

        [analytics]
        enabled = false

        [feedback]
        enabled = false

        [otel]
        exporter = "none"
        metrics_exporter = "none"
        trace_exporter = "none"

        [features]
        api_key_model_discovery = false
        apps = false
        daemon_auto_start = false
        daemon_updates = false
        enable_request_compression = false
        in_app_updates = false
        model_catalog_lookup = false
        plugin_sharing = false
        plugins = false
        remote_plugin = false
        skill_mcp_dependency_install = false
        system_proxy_fallback = false
        tool_suggest = false
        unbounded_connection_retries = false
    }
}
