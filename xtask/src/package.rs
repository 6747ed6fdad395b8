//! Uses a release as a stranger would: outside the checkout, from its packages and from a git URL.

mod host;
mod release;

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use self::release::{Release, succeed};
use crate::metadata::Metadata;
use crate::{workspace_root, write};

pub(crate) const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Skip cargo's build of each package on its own, which is most of the time.
    #[arg(long)]
    no_verify: bool,
    /// The checkout to use, by default this one. Its changes must be committed.
    #[arg(long)]
    root: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let metadata = Metadata::read(options.root.as_deref().unwrap_or(workspace_root()))?;
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let release = Release { metadata };
    let archives = release.package(&scratch.path().join("target"), options)?;
    release.use_packages(&archives, &scratch.path().join("packages"))?;
    release.use_git(&scratch.path().join("git"))
}

impl Release {
    /// Gives the folder of the archives.
    fn package(&self, target: &Path, options: &Options) -> Result<PathBuf> {
        // Cargo caches the packages by version and by the target folder's path. Under the usual path, it would
        // verify each crate against an earlier run's copies of the others.
        #[cfg(unix)]
        fs::create_dir_all(&self.metadata.target_directory)
            .and_then(|()| std::os::unix::fs::symlink(&self.metadata.target_directory, target))
            .context("cannot link to the target folder")?;
        let mut package = self.cargo(&self.metadata.workspace_root);
        package.args(["package", "--locked"]).args(options.no_verify.then_some("--no-verify"));
        // `--workspace` would take the tests and tasks too, which read the checkout.
        package.args(self.metadata.published().flat_map(|published| ["--package", &published.name]));
        succeed(package.env("CARGO_TARGET_DIR", target))?;
        Ok(target.join("package"))
    }

    fn use_packages(&self, archives: &Path, folder: &Path) -> Result<()> {
        self.unpack(archives, folder)?;
        // `cargo install` would either ignore the package's lock file, or refuse to patch it.
        succeed(self.cargo(&folder.join(self.stem("toolyard-cli")?)).arg("build"))?;
        demo(&self.built("toolyard"), folder)?;
        println!("package: the demo runs from the packages");

        host::check(self, &folder.join("host"), "version", &format!("={}", self.version("toolyard")?))?;
        println!("package: the README's host runs from the packages");
        Ok(())
    }

    fn use_git(&self, folder: &Path) -> Result<()> {
        let root = &self.metadata.workspace_root;
        let url = url::Url::from_file_path(root).ok().context("the checkout's path is not absolute")?;
        fs::create_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let install = ["install", "--git", url.as_str(), "toolyard-cli", "--locked", "--debug", "--root"];
        succeed(self.cargo(folder).args(install).arg(folder))?;
        demo(&folder.join(format!("bin/toolyard{EXE_SUFFIX}")), folder)?;
        println!("package: the demo runs from git");

        host::check(self, &folder.join("host"), "git", url.as_str())?;
        println!("package: the README's host runs from git");
        Ok(())
    }

    /// Unpacks each published crate. For builds below `folder`, they stand in for the registry's.
    fn unpack(&self, archives: &Path, folder: &Path) -> Result<()> {
        fs::create_dir(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut patches = Table::new();
        for name in self.metadata.published().map(|package| &package.name) {
            let stem = self.stem(name)?;
            let archive = archives.join(format!("{stem}.crate"));
            succeed(Command::new("tar").arg("-xzf").arg(archive).current_dir(folder))?;
            for file in LICENCES.into_iter().chain(["README.md"]) {
                ensure!(
                    fs::read(folder.join(&stem).join(file)).ok() == Some(self.read(file)?.into_bytes()),
                    "the package of `{name}` lacks the workspace's {file}: link to it from the crate's folder"
                );
            }
            patches.insert(name.clone(), table("path", stem));
        }
        let config = table("patch", table("crates-io", patches));
        write(&folder.join(".cargo/config.toml"), &toml::to_string(&config)?)
    }
}

fn demo(toolyard: &Path, folder: &Path) -> Result<()> {
    succeed(Command::new(toolyard).arg("demo").current_dir(folder))
}

fn table(key: &str, value: impl Into<Value>) -> Value {
    Table::from_iter([(key.to_owned(), value.into())]).into()
}
