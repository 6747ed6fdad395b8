//! Times Toolyard beside `rig-agent`, and measures how Toolyard's cost grows.
//!
//! Run it with `cargo run --release --manifest-path xtask/compare/Cargo.toml [-- TABLE]`.

mod ours;
mod rig;
mod scaling;
mod streaming;
mod table;
mod turns;
mod work;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => turns::print().and_then(|()| streaming::print()).and_then(|()| scaling::print()),
        ["turns"] => turns::print(),
        ["streaming"] => streaming::print(),
        ["scaling"] => scaling::print(),
        ["sample", series, size] => scaling::print_sample(series, size.parse()?),
        _ => bail!("give no argument for every table, or one of `turns`, `streaming` and `scaling`"),
    }
}
