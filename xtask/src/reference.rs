//! Writes `docs/tools.md` from the specs of the product's tools.

mod page;
mod schema;
mod survey;
mod switches;

use std::fs;

use anyhow::{Context, Result, bail};

const PAGE: &str = "docs/tools.md";

pub(crate) fn run(check: bool) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let fresh = page::render(&runtime.block_on(survey::tools())?)?;
    let path = crate::workspace_root().join(PAGE);
    if !check {
        return fs::write(path, fresh).with_context(|| format!("cannot write {PAGE}"));
    }
    let stored = fs::read_to_string(path).with_context(|| format!("cannot read {PAGE}"))?;
    // By lines, since a checkout may have changed their ends.
    if !stored.lines().eq(fresh.lines()) {
        let same = stored.lines().zip(fresh.lines()).take_while(|(old, new)| old == new).count();
        bail!("{PAGE} is stale from line {}: run `cargo xtask reference`", same + 1);
    }
    Ok(())
}
