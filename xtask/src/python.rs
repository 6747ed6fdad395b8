//! Python, with pinned packages in a folder of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) struct Python {
    packages: PathBuf,
}

impl Python {
    /// `requirements` are pip's arguments, such as `mcp==2.4.1`. Leaves the registry alone if `folder` has just these.
    pub(crate) fn install(folder: &Path, requirements: &[&str]) -> Result<Self> {
        let (mark, wanted) = (folder.join("installed"), requirements.join(" "));
        if !fs::read_to_string(&mark).is_ok_and(|installed| installed == wanted) {
            if folder.exists() {
                fs::remove_dir_all(folder).with_context(|| format!("cannot empty {}", folder.display()))?;
            }
            let status = Command::new("python3")
                .args(["-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--target"])
                .arg(folder)
                .args(requirements)
                .status()
                .context("cannot run python3")?;
            ensure!(status.success(), "pip cannot install {wanted}");
            crate::write(&mark, &wanted)?;
        }
        Ok(Self { packages: folder.to_owned() })
    }

    /// Runs this source with the packages. Further arguments go to `sys.argv[1..]`.
    pub(crate) fn script(&self, source: &str) -> Command {
        let mut command = Command::new("python3");
        command.args(["-c", source]).env("PYTHONPATH", &self.packages);
        command
    }
}
