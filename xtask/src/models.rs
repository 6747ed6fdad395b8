//! Writes the model catalog's table from LiteLLM's list, which it reads from the wheel and never installs.

mod rows;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const LIST: &str = "litellm/model_prices_and_context_window_backup.json";
const FOLDER: &str = "crates/providers/src/catalog";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The release of `litellm` to download, by default the newest.
    #[arg(long, conflicts_with = "wheel")]
    release: Option<String>,
    /// A wheel of `litellm` that is already here.
    #[arg(long)]
    wheel: Option<PathBuf>,
    /// The workspace to write to, by default this one.
    #[arg(long)]
    root: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let downloads = tempfile::tempdir()?;
    let wheel = match &options.wheel {
        Some(wheel) => wheel.clone(),
        None => download(options.release.as_deref(), downloads.path())?,
    };
    let metadata = unzip(&wheel, "*.dist-info/METADATA")?;
    let release = metadata.lines().find_map(|line| line.strip_prefix("Version: "));
    let source = format!("litellm {}", release.context("the wheel states no version")?);
    let licence = unzip(&wheel, "*.dist-info/licenses/LICENSE")?;
    ensure!(licence.contains("MIT License"), "{source} is not under the MIT licence; do not take its list");

    let list = serde_json::from_str(&unzip(&wheel, LIST)?).with_context(|| format!("cannot read {LIST}"))?;
    let rows = rows::of(&list)?;
    let table = format!(
        "# Written by `cargo xtask models` from {source}; see NOTICE. Prices are dollars for a million tokens.\n\
         # {}\n{}\n",
        rows::COLUMNS,
        rows.join("\n")
    );
    let folder = options.root.as_deref().unwrap_or(crate::workspace_root()).join(FOLDER);
    crate::write(&folder.join("models.txt"), &table)?;
    let notice = format!("models.txt is made from {LIST} of {source}, under this licence:\n\n{licence}");
    crate::write(&folder.join("NOTICE"), &notice)?;
    println!("models: {} from {source}", rows.len());
    Ok(())
}

fn download(release: Option<&str>, folder: &Path) -> Result<PathBuf> {
    let package = release.map_or("litellm".into(), |release| format!("litellm=={release}"));
    let pip = ["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:", &package, "--dest"];
    let status = Command::new("python3").args(pip).arg(folder).status().context("cannot run python3")?;
    ensure!(status.success(), "pip cannot download {package}");
    Ok(fs::read_dir(folder)?.next().context("pip downloaded nothing")??.path())
}

fn unzip(wheel: &Path, member: &str) -> Result<String> {
    let output = Command::new("unzip").arg("-p").arg(wheel).arg(member).stderr(Stdio::inherit()).output();
    let output = output.context("cannot run unzip")?;
    ensure!(output.status.success(), "cannot read {member} from {}", wheel.display());
    Ok(String::from_utf8(output.stdout)?)
}
