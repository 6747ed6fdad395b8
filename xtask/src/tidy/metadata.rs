//! The part of `cargo metadata` that the checks read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Metadata {
    packages: Vec<Package>,
    workspace_members: Vec<String>,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
pub(super) struct Package {
    id: String,
    manifest_path: PathBuf,
    pub(super) name: String,
    pub(super) version: String,
    pub(super) license: Option<String>,
    /// As the manifest declares them, whatever the platform and the features.
    pub(super) dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
pub(super) struct Dependency {
    /// The package's own name, even if the manifest renames it.
    pub(super) name: String,
    pub(super) kind: Option<DependencyKind>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum DependencyKind {
    Dev,
    Build,
}

impl Metadata {
    pub(super) fn read(root: &Path) -> Result<Self> {
        // This platform's packages only, which a build has already fetched.
        let output = crate::cargo(root)
            .args(["metadata", "--format-version=1", "--all-features", "--filter-platform=host-tuple"])
            .output()
            .with_context(|| format!("cannot run cargo in {}", root.display()))?;
        ensure!(
            output.status.success(),
            "cargo metadata failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).context("cannot read the output of cargo metadata")
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| self.workspace_members.contains(&package.id))
    }

    pub(super) fn others(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| !self.workspace_members.contains(&package.id))
    }

    /// A member's folder below the root, with `/` on every platform.
    pub(super) fn folder(&self, member: &Package) -> String {
        let folder = member.manifest_path.parent().unwrap_or(&member.manifest_path);
        let folder = folder.strip_prefix(&self.workspace_root).unwrap_or(folder);
        folder.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
    }
}
