//! Names that every API takes. They depend on which names there are, and never on their order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use sha1::{Digest, Sha1};
use toolyard_base::hex;
use toolyard_extension_api::ToolName;

use crate::claims::MAX_NAMESPACE;

/// The longest `namespace__name`.
const MAX_FLAT: usize = 64;
const SUFFIX: usize = 13;
const _: () = assert!(MAX_NAMESPACE + 2 + SUFFIX == MAX_FLAT);

fn clean(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// The start of a cleaned name, which is ASCII.
fn head(name: &str, length: usize) -> &str {
    &name[..name.len().min(length)]
}

fn suffix(identity: &str) -> String {
    let digest = Sha1::digest(identity);
    format!("_{}", hex(&digest[..6]))
}

fn counts(names: &[String]) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    names.iter().for_each(|name| *counts.entry(name.as_str()).or_default() += 1);
    counts
}

/// The namespace of each server.
pub(crate) fn namespaces<'a>(servers: impl Iterator<Item = &'a str> + Clone) -> BTreeMap<String, String> {
    let plain: Vec<_> =
        servers.clone().map(|server| format!("mcp__{}", clean(server).trim_end_matches('_'))).collect();
    // Namespaces must still differ when a long tool name has cut them.
    let cut: Vec<_> = plain.iter().map(|plain| head(plain, MAX_NAMESPACE).to_owned()).collect();
    let counts = counts(&cut);
    let unique = |server: &str, plain: &str| match counts[head(plain, MAX_NAMESPACE)] {
        1 if plain != "mcp__" => plain.to_owned(),
        _ => format!("{}{}", head(plain, MAX_NAMESPACE - SUFFIX), suffix(&format!("{server}\0{server}\0"))),
    };
    servers.zip(&plain).map(|(server, plain)| (server.to_owned(), unique(server, plain))).collect()
}

/// A name for each of a server's tools, which must be distinct and sorted.
pub(super) fn tool_names<'a>(
    server: &str,
    namespace: &str,
    tools: impl Iterator<Item = &'a str> + Clone,
) -> Vec<ToolName> {
    let plain: Vec<_> = tools.clone().map(clean).collect();
    let counts = counts(&plain);
    let stands = |plain: &str| counts[plain] == 1 && namespace.len() + 2 + plain.len() <= MAX_FLAT;
    let mut taken: HashSet<String> = plain.iter().filter(|plain| stands(plain)).cloned().collect();
    let (whole, cut): (Arc<str>, Arc<str>) = (namespace.into(), head(namespace, MAX_NAMESPACE).into());
    let name = |(tool, plain): (&str, &String)| {
        if stands(plain) {
            return ToolName::namespaced(whole.clone(), plain.as_str());
        }
        let stem = head(plain, MAX_NAMESPACE - cut.len());
        let mut identity = format!("{server}\0{server}\0\0{tool}\0{tool}");
        // A server may list the very name that another of its tools is given.
        loop {
            let name = format!("{stem}{}", suffix(&identity));
            if taken.insert(name.clone()) {
                return ToolName::namespaced(cut.clone(), name);
            }
            identity.push('\0');
        }
    };
    tools.zip(&plain).map(name).collect()
}
