//! An extension author's first hour, played in folders outside the checkout.

mod guide;
mod scaffold;

use anyhow::{Context, Result};

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    guide::follow(&scratch.path().join("shop"))?;
    scaffold::check(&scratch.path().join("workspace"))
}
