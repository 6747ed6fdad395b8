//! The workspace that is packaged.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo;
use crate::metadata::Metadata;

pub(super) struct Release {
    pub(super) metadata: Metadata,
}

impl Release {
    /// All builds share the checkout's target folder and profile, and so its compiled dependencies.
    pub(super) fn cargo(&self, folder: &Path) -> Command {
        let mut command = cargo(folder);
        command.env("CARGO_TARGET_DIR", &self.metadata.target_directory);
        command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        command
    }

    pub(super) fn built(&self, binary: &str) -> PathBuf {
        self.metadata.target_directory.join(format!("debug/{binary}{EXE_SUFFIX}"))
    }

    pub(super) fn read(&self, file: &str) -> Result<String> {
        let file = self.metadata.workspace_root.join(file);
        fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))
    }

    pub(super) fn version(&self, name: &str) -> Result<&str> {
        let package = self.metadata.published().find(|package| package.name == name);
        Ok(&package.with_context(|| format!("the workspace does not publish `{name}`"))?.version)
    }

    /// The name of a package's archive, and of the folder in it.
    pub(super) fn stem(&self, name: &str) -> Result<String> {
        Ok(format!("{name}-{}", self.version(name)?))
    }
}

pub(super) fn succeed(command: &mut Command) -> Result<()> {
    let status =
        command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
