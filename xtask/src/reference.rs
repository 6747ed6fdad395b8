//! Writes the generated pages of `docs/reference`.

mod cli;
mod configuration;
mod events;
mod markdown;
mod schema;
mod source;
mod survey;
mod switches;
mod tools;

use std::fs;

use anyhow::{Context, Result, bail};

pub(crate) fn run(check: bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let pages = [
        ("tools", tools::render(&runtime.block_on(survey::tools())?)?),
        ("events", events::render()?),
        ("cli", cli::render()?),
        ("configuration", configuration::render()?),
    ];
    for (name, fresh) in pages {
        let page = format!("docs/reference/{name}.md");
        let path = crate::workspace_root().join(&page);
        let fresh = format!("<!-- `cargo xtask reference` writes this page. -->\n{fresh}");
        if !check {
            crate::write(&path, &fresh)?;
            continue;
        }
        let stored = fs::read_to_string(path).with_context(|| format!("cannot read {page}"))?;
        // By lines, since a checkout may have changed their ends.
        if !stored.lines().eq(fresh.lines()) {
            let same = stored.lines().zip(fresh.lines()).take_while(|(old, new)| old == new).count();
            bail!("{page} is stale from line {}: run `cargo xtask reference`", same + 1);
        }
    }
    Ok(())
}
