//! Which crates there may be, what they are called, and which may use which.

use crate::metadata::{DependencyKind, Metadata};

/// The workspace crates that a crate may use, by the names of their folders.
enum Allowed {
    Only(&'static [&'static str]),
    Any,
}

fn allowed(folder: &str) -> Option<Allowed> {
    const API: &[&str] = &["extension-api", "tools", "protocol"];
    Some(Allowed::Only(match folder {
        "crates/protocol" => &[],
        "crates/tools" => &["protocol"],
        "crates/extension-api" | "crates/lowering" => &["tools", "protocol"],
        "crates/core" | "crates/sandbox" => API,
        "crates/agent" => &["core", "extension-api", "tools", "protocol"],
        "crates/providers" => &["lowering", "extension-api", "tools", "protocol"],
        "crates/testkit" => &["lowering", "agent", "core", "extension-api", "tools", "protocol"],
        "crates/cli" => &["toolyard", "testkit"],
        "crates/toolyard" | "tests" | "xtask" => return Some(Allowed::Any),
        _ if !folder.strip_prefix("crates/ext/")?.contains('/') => API,
        _ => return None,
    }))
}

fn package_name(folder: &str) -> String {
    match folder.rsplit('/').next().unwrap_or(folder) {
        name @ ("toolyard" | "xtask") => name.to_owned(),
        name => format!("toolyard-{name}"),
    }
}

pub(super) fn faults(metadata: &Metadata) -> Vec<String> {
    // By its name too, so that a released copy of one of our crates is no way around the rule.
    let is_ours = |name: &str| {
        name.split('-').next() == Some("toolyard") || metadata.members().any(|member| member.name == name)
    };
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
        let Allowed::Only(allowed) = allowed else { continue };
        let allowed: Vec<_> = allowed.iter().map(|folder| package_name(folder)).collect();
        let choice = if allowed.is_empty() { "no other crate of ours".into() } else { allowed.join(", ") };
        for used in member.dependencies.iter().filter(|used| used.kind != Some(DependencyKind::Dev)) {
            if is_ours(&used.name) && !allowed.contains(&used.name) {
                faults.push(format!("`{name}` must not depend on `{}`; it may use {choice}", used.name));
            }
        }
    }
    faults
}
