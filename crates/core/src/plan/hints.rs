//! The name that a rule may have meant.

use std::collections::HashMap;
use std::sync::Mutex;

use toolyard_base::lock;
use toolyard_extension_api::{Spelling, ToolName, ToolSet};

/// For each name in a rule, the nearest in one block. A rule about one thread's tool misses in all other threads.
#[derive(Default)]
struct Nearest(Mutex<HashMap<ToolName, Option<String>>>);

pub(super) fn nearest_name(name: &ToolName, tools: &ToolSet) -> Option<String> {
    let spelling = Spelling::of(&name.to_string());
    spelling.nearest(tools.blocks().iter().filter_map(|block| {
        let known = block.derived(|_| Nearest::default());
        let names = block.tools().iter().map(|tool| tool.name().to_string());
        lock(&known.0).entry(name.clone()).or_insert_with(|| spelling.nearest(names)).clone()
    }))
}
