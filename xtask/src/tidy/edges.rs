//! Which crates there may be, what they are called, and which may use which.

use crate::metadata::{DependencyKind, Metadata};

/// The workspace crates that a crate may use, by the names of their folders.
enum Allowed {
    Only(&'static [&'static str]),
    /// These, and every crate in `crates/support`.
    WithSupport(&'static [&'static str]),
    Any,
}

fn allowed(folder: &str) -> Option<Allowed> {
    use Allowed::{Any, Only, WithSupport};
    const API: &[&str] = &["extension-api", "tools", "protocol"];
    Some(match folder {
        "crates/support/base" => Only(&[]),
        "crates/protocol" => Only(&["base"]),
        "crates/tools" | "crates/thread" => Only(&["protocol", "base"]),
        "crates/extension-api" | "crates/lowering" => Only(&["tools", "protocol", "base"]),
        "crates/sandbox" => WithSupport(API),
        "crates/core" => WithSupport(&["thread", "extension-api", "tools", "protocol"]),
        "crates/agent" => WithSupport(&["core", "thread", "extension-api", "tools", "protocol"]),
        "crates/providers" => WithSupport(&["lowering", "extension-api", "tools", "protocol"]),
        "crates/testkit" => {
            WithSupport(&["lowering", "agent", "core", "thread", "extension-api", "tools", "protocol"])
        }
        "crates/config" => Only(&["toolyard", "text", "base"]),
        "crates/cli" => Only(&["config", "toolyard", "testkit", "http", "process", "text", "base"]),
        "crates/toolyard" | "tests" | "xtask" => Any,
        _ if is_in("crates/support", folder) => WithSupport(&[]),
        _ if is_in("crates/service", folder) => {
            WithSupport(&["agent", "core", "thread", "extension-api", "tools", "protocol"])
        }
        _ if is_in("crates/serve", folder) => WithSupport(&[
            "serve-rpc",
            "serve-threads",
            "dynamic",
            "mcp",
            "lowering",
            "agent",
            "core",
            "thread",
            "extension-api",
            "tools",
            "protocol",
        ]),
        _ if is_in("crates/ext", folder) => WithSupport(API),
        _ => return None,
    })
}

fn is_in(parent: &str, folder: &str) -> bool {
    folder.rsplit_once('/').is_some_and(|(own, _)| own == parent)
}

fn package_name(folder: &str) -> String {
    match folder.rsplit('/').next().unwrap_or(folder) {
        name @ ("toolyard" | "xtask") => name.to_owned(),
        // `ext/mcp` has the short name.
        name if is_in("crates/serve", folder) => format!("toolyard-serve-{name}"),
        name => format!("toolyard-{name}"),
    }
}

pub(super) fn faults(metadata: &Metadata) -> Vec<String> {
    // By its name too, so that a released copy of one of our crates is no way around the rule.
    let is_ours = |name: &str| {
        name.split('-').next() == Some("toolyard") || metadata.members().any(|member| member.name == name)
    };
    let support = metadata.members().filter(|member| is_in("crates/support", &metadata.folder(member)));
    let support: Vec<_> = support.map(|member| member.name.clone()).collect();
    let mut faults = Vec::new();
    for member in metadata.members() {
        let (name, folder) = (&member.name, metadata.folder(member));
        let Some(allowed) = allowed(&folder) else {
            faults.push(format!(
                "`{name}` in {folder} is an unknown crate: give it a row in xtask/src/tidy/edges.rs"
            ));
            continue;
        };
        let expected = package_name(&folder);
        if *name != expected {
            faults.push(format!("the package in {folder} must be named `{expected}`, not `{name}`"));
        }
        let (listed, support) = match allowed {
            Allowed::Only(listed) => (listed, &[][..]),
            Allowed::WithSupport(listed) => (listed, &support[..]),
            Allowed::Any => continue,
        };
        let support = support.iter().filter(|other| *other != name).cloned();
        let allowed: Vec<_> = listed.iter().map(|folder| package_name(folder)).chain(support).collect();
        let choice = if allowed.is_empty() { "no other crate of ours".into() } else { allowed.join(", ") };
        for used in member.dependencies.iter().filter(|used| used.kind != Some(DependencyKind::Dev)) {
            if is_ours(&used.name) && !allowed.contains(&used.name) {
                faults.push(format!("`{name}` must not depend on `{}`; it may use {choice}", used.name));
            }
        }
    }
    faults
}
