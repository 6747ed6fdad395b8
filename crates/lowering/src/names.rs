use std::collections::{BTreeMap, HashMap};

use toolyard_base::fnv1a;
use toolyard_protocol::{PayloadKind, ToolName};

/// The longest name that every API takes.
pub(crate) const MAX_NAME_BYTES: usize = 64;
const HASH_DIGITS: usize = 10;

fn is_legal_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub(crate) fn is_legal(name: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&name.len()) && name.chars().all(is_legal_char)
}

fn joined(tool: &ToolName) -> String {
    match tool.namespace() {
        Some(namespace) => format!("{namespace}__{}", tool.name()),
        None => tool.name().to_owned(),
    }
}

fn hash(tool: &ToolName, salt: u32) -> u64 {
    // 0xff occurs in no UTF-8 text, so it keeps the two parts apart.
    let namespace = tool.namespace().unwrap_or_default().bytes().chain([0xff]);
    fnv1a(salt.to_le_bytes().into_iter().chain(namespace).chain(tool.name().bytes()))
}

/// A legal name that ends in a hash of the real one. The namespace is cut first: the tool's name says more.
pub(crate) fn hashed(tool: &ToolName, salt: u32) -> String {
    const ROOM: usize = MAX_NAME_BYTES - HASH_DIGITS - 1;
    const SHORTEST_NAMESPACE: usize = 16;
    let clean = |text: &str, room: usize| -> String {
        text.chars().take(room).map(|c| if is_legal_char(c) { c } else { '_' }).collect()
    };
    let room = ROOM.saturating_sub(tool.name().len() + 2).max(SHORTEST_NAMESPACE);
    let prefix = tool.namespace().map(|namespace| clean(namespace, room) + "__").unwrap_or_default();
    let name = clean(tool.name(), ROOM - prefix.len());
    let hash = hash(tool, salt) % (1 << (4 * HASH_DIGITS));
    format!("{prefix}{name}_{hash:0HASH_DIGITS$x}")
}

/// Flat names, both ways.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    flat: HashMap<ToolName, String>,
    real: HashMap<String, (ToolName, PayloadKind)>,
}

impl Names {
    /// Names a group of tools, whatever their order. Names given earlier do not change.
    pub(crate) fn add(&mut self, tools: impl IntoIterator<Item = (ToolName, PayloadKind)>) {
        let new: BTreeMap<_, _> =
            tools.into_iter().filter(|(tool, _)| !self.flat.contains_key(tool)).collect();
        let mut claims: HashMap<String, usize> = HashMap::new();
        for tool in new.keys() {
            *claims.entry(joined(tool)).or_default() += 1;
        }
        let mut left = Vec::new();
        for (tool, kind) in new {
            let name = joined(&tool);
            let undisputed = tool.namespace().is_none() || claims.get(&name) == Some(&1);
            if undisputed && is_legal(&name, MAX_NAME_BYTES) && !self.real.contains_key(&name) {
                self.insert(tool, kind, name);
            } else {
                left.push((tool, kind));
            }
        }
        for (tool, kind) in left {
            let name = self.free_hashed(&tool);
            self.insert(tool, kind, name);
        }
    }

    fn insert(&mut self, tool: ToolName, kind: PayloadKind, name: String) {
        self.flat.insert(tool.clone(), name.clone());
        self.real.insert(name, (tool, kind));
    }

    fn free_hashed(&self, tool: &ToolName) -> String {
        (0..).map(|salt| hashed(tool, salt)).find(|name| !self.real.contains_key(name)).unwrap_or_default()
    }

    /// The tool's flat name. One that is not on offer gets a legal name that no tool on offer has.
    pub(crate) fn flat(&self, tool: &ToolName) -> String {
        self.flat.get(tool).cloned().unwrap_or_else(|| {
            let name = joined(tool);
            let usable = is_legal(&name, MAX_NAME_BYTES) && !self.real.contains_key(&name);
            if usable { name } else { self.free_hashed(tool) }
        })
    }

    pub(crate) fn wire(&self, tool: &ToolName) -> Option<&str> {
        self.flat.get(tool).map(String::as_str)
    }

    pub(crate) fn real(&self, flat: &str) -> Option<&(ToolName, PayloadKind)> {
        self.real.get(flat)
    }
}
