//! Makes an extension crate from the templates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const FILES: [(&str, &str); 3] = [
    ("Cargo.toml", include_str!("../templates/extension/Cargo.toml.in")),
    ("src/lib.rs", include_str!("../templates/extension/lib.rs.in")),
    ("tests/it/main.rs", include_str!("../templates/extension/main.rs.in")),
];

/// Leaves room in a tool's name, of which some providers take 64 characters.
const MAX_NAME: usize = 40;

pub(crate) fn run(root: &Path, name: &str) -> Result<()> {
    check_name(root, name)?;
    let folder = root.join("crates/ext").join(name);
    fs::create_dir(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    if let Err(error) = fill(&folder, name) {
        // Half a crate would break every cargo command in the workspace.
        let _ = fs::remove_dir_all(&folder);
        return Err(error);
    }
    // Line breaks and the order of imports depend on the name.
    let format = Command::new("rustfmt")
        .args(["--edition=2024", "src/lib.rs", "tests/it/main.rs"])
        .current_dir(&folder)
        .status();
    if !format.is_ok_and(|status| status.success()) {
        eprintln!("warning: rustfmt did not run, so the crate is not formatted");
    }
    println!("Made toolyard-{name}.");
    println!("  Edit:  crates/ext/{name}/src/lib.rs");
    println!("  Test:  just test -p {name}");
    println!("  Guide: docs/guide/1-first-tool.md");
    Ok(())
}

fn check_name(root: &Path, name: &str) -> Result<()> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    ensure!(
        name.starts_with(|first: char| first.is_ascii_lowercase()) && name.split('-').all(is_word),
        "{name:?} cannot name an extension: start with a letter, and use a-z, 0-9 and single hyphens \
         between words, as in `order-book`"
    );
    ensure!(name.len() <= MAX_NAME, "the name has {} characters, and the limit is {MAX_NAME}", name.len());
    if let Some(short) = name.strip_prefix("toolyard-") {
        bail!("the package gets the prefix `toolyard-` anyway: use `{short}`");
    }
    let members = ["tests", "xtask"].contains(&name).then(|| name.to_owned());
    let crates = [format!("crates/{name}"), format!("crates/ext/{name}")];
    match crates.into_iter().find(|folder| root.join(folder).exists()).or(members) {
        Some(folder) => bail!("the name `{name}` is taken by {folder}/: choose another"),
        None => Ok(()),
    }
}

fn fill(folder: &Path, name: &str) -> Result<()> {
    let camel: String = name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    for (file, template) in FILES {
        // The suffix keeps a name such as `self` or `extension` from a clash with a keyword or an import.
        let text = template
            .replace("__Type__", &format!("{camel}Tools"))
            .replace("__name__", name)
            .replace("__snake__", &name.replace('-', "_"));
        crate::write(&folder.join(file), &text)?;
    }
    // A package holds only what is in its folder.
    #[cfg(unix)]
    for licence in crate::package::LICENCES {
        std::os::unix::fs::symlink(Path::new("../../..").join(licence), folder.join(licence))
            .with_context(|| format!("cannot link {licence}"))?;
    }
    Ok(())
}
