//! Takes the library `shop` from the guide's first page, so that the later pages can use it.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const PAGE: &str = "../docs/guide/1-first-tool.md";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE)?;
    let block = page.lines().skip_while(|line| *line != "```rust").skip(1).take_while(|line| *line != "```");
    let source: String = block.flat_map(|line| [line, "\n"]).collect();
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("shop.rs"), source)?)
}
