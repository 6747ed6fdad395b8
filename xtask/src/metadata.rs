//! The part of `cargo metadata` that the checks read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Metadata {
    packages: Vec<Package>,
    pub(crate) workspace_root: PathBuf,
    pub(crate) target_directory: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Package {
    manifest_path: PathBuf,
    pub(crate) name: String,
    pub(crate) version: String,
    /// The registries that may take it, or `None` for any.
    publish: Option<Vec<String>>,
    /// As the manifest declares them, whatever the platform and the features.
    pub(crate) dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
pub(crate) struct Dependency {
    /// The package's own name, even if the manifest renames it.
    pub(crate) name: String,
    pub(crate) kind: Option<DependencyKind>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DependencyKind {
    Dev,
    Build,
}

impl Metadata {
    pub(crate) fn read(root: &Path) -> Result<Self> {
        let output = crate::cargo(root)
            .args(["metadata", "--format-version=1", "--no-deps"])
            .output()
            .with_context(|| format!("cannot run cargo in {}", root.display()))?;
        ensure!(
            output.status.success(),
            "cargo metadata failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).context("cannot read the output of cargo metadata")
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter()
    }

    pub(crate) fn published(&self) -> impl Iterator<Item = &Package> {
        self.members()
            .filter(|member| member.publish.as_ref().is_none_or(|registries| !registries.is_empty()))
    }

    /// A member's folder below the root, with `/` on every platform.
    pub(crate) fn folder(&self, member: &Package) -> String {
        let folder = member.manifest_path.parent().unwrap_or(&member.manifest_path);
        let folder = folder.strip_prefix(&self.workspace_root).unwrap_or(folder);
        folder.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    }
}
