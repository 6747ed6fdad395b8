//! Node, and the pinned packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const NODE: u32 = 22;
const GET_NODE: &str =
    "put Node 22 or later first on PATH, as from `micromamba create -p DIR -c conda-forge nodejs=22`";
const PRELOAD: &str = "loopback.cjs";

#[derive(Clone, Copy)]
pub(super) struct Package {
    name: &'static str,
    version: &'static str,
}

pub(super) const EVERYTHING: Package =
    Package { name: "@modelcontextprotocol/server-everything", version: "2026.8.31" };
pub(super) const FILESYSTEM: Package =
    Package { name: "@modelcontextprotocol/server-filesystem", version: "2026.8.31" };
pub(super) const CONFORMANCE: Package =
    Package { name: "@modelcontextprotocol/conformance", version: "0.1.16" };
/// Only this one knows the revision 2026-07-28. It is installed under another name, beside the released one.
pub(super) const NEXT_CONFORMANCE: Package =
    Package { name: "conformance-next", version: "npm:@modelcontextprotocol/conformance@0.2.0-alpha.12" };
const CLIENT: Package = Package { name: "@modelcontextprotocol/client", version: "2.6.0" };
pub(super) const ACPX: Package = Package { name: "acpx", version: "0.19.1" };
pub(super) const ACP_SDK: Package = Package { name: "@agentclientprotocol/sdk", version: "2.14.0" };

pub(super) fn check_version() -> Result<()> {
    let output = Command::new("node").arg("--version").output();
    let output = output.with_context(|| format!("cannot run `node`; {GET_NODE}"))?;
    let version = String::from_utf8_lossy(&output.stdout);
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(major >= Some(NODE), "the conformance suite does not run on Node {}; {GET_NODE}", version.trim());
    Ok(())
}

pub(super) struct Packages {
    folder: PathBuf,
}

impl Packages {
    /// Leaves the registry alone if the folder has these versions already.
    pub(super) fn install(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        fs::write(folder.join(PRELOAD), include_str!("loopback.cjs"))?;
        let packages = Self { folder: folder.to_owned() };
        let all = [EVERYTHING, FILESYSTEM, CONFORMANCE, NEXT_CONFORMANCE, CLIENT, ACPX, ACP_SDK];
        if !all.iter().all(|&package| packages.has(package)) {
            let status = Command::new("npm")
                .args(["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
                .arg(folder)
                .args(all.map(|package| format!("{}@{}", package.name, package.version)))
                .status()
                .with_context(|| format!("cannot run `npm`; {GET_NODE}"))?;
            ensure!(status.success(), "`npm install` ended with {status}");
        }
        Ok(packages)
    }

    /// The arguments with which `node` runs the package's program, on loopback only.
    pub(super) fn arguments(&self, package: Package) -> Vec<String> {
        let text = |path: PathBuf| path.display().to_string();
        vec![
            "--require".into(),
            text(self.folder.join(PRELOAD)),
            text(self.root(package).join("dist/index.js")),
        ]
    }

    /// Writes a script where it can import the packages.
    pub(super) fn script(&self, name: &str, source: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        crate::write(&path, source).map(|()| path)
    }

    fn has(&self, package: Package) -> bool {
        let manifest = fs::read(self.root(package).join("package.json")).unwrap_or_default();
        serde_json::from_slice::<Value>(&manifest)
            .is_ok_and(|manifest| manifest["version"].as_str() == package.version.rsplit('@').next())
    }

    pub(super) fn root(&self, package: Package) -> PathBuf {
        self.folder.join("node_modules").join(package.name)
    }
}
