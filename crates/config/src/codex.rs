//! Codex CLI's other ways to limit the model, as keys of ours. What has no such form is refused, and never dropped.
//!
//! # Keys
//!
//! - `default_permissions` (string): `sandbox_mode`, as `":read-only"`, `":workspace"` or `":danger-full-access"`.
//! - `shell_environment_policy.exclude` (list): Patterns for `sandbox.withhold_variables`. `include_only`, and an
//!   `inherit` but `"all"`, are errors.

use toml::{Table, Value};
use toolyard::tools::Spelling;

/// A key, and what is wrong with it.
pub(crate) type Fault = (Vec<String>, String);

const POLICY: &str = "shell_environment_policy";

fn fault(key: &[&str], problem: impl Into<String>) -> Fault {
    (key.iter().map(|&part| part.to_owned()).collect(), problem.into())
}

/// Takes out the profile that `name` chooses.
pub(crate) fn take_profile(table: &mut Table, name: &Value) -> Result<Table, Fault> {
    let profiles = table.get_mut("profiles").and_then(Value::as_table_mut);
    let chosen = profiles.zip(name.as_str()).and_then(|(profiles, name)| profiles.remove(name));
    table.retain(|key, value| key != "profiles" || !value.as_table().is_some_and(Table::is_empty));
    match chosen {
        Some(Value::Table(profile)) => Ok(profile),
        _ => Err(fault(
            &["profile"],
            "`[profiles]` has no such table; set `sandbox_mode` and `approval_policy` in its place, \
             or pass its file with --config",
        )),
    }
}

/// Rewrites one layer: the file, a profile or the command line.
pub(crate) fn translate(layer: &mut Table) -> Result<(), Fault> {
    if let Some(permissions) = layer.remove("default_permissions") {
        let refuse = |problem| Err(fault(&["default_permissions"], problem));
        let mode = match permissions.as_str() {
            Some(":read-only") => "read-only",
            Some(":workspace") => "workspace-write",
            Some(":danger-full-access") => "danger-full-access",
            _ => {
                return refuse(
                    "only \":read-only\", \":workspace\" and \":danger-full-access\" are supported; \
                     write your own as `sandbox_mode` and `[sandbox]`",
                );
            }
        };
        if layer.insert("sandbox_mode".into(), mode.into()).is_some_and(|own| own.as_str() != Some(mode)) {
            return refuse("`sandbox_mode` says otherwise; keep one of them");
        }
    }
    Ok(())
}

/// Adds the variables that `shell_environment_policy` excludes to `sandbox.withhold_variables`.
pub(crate) fn withhold_excluded(table: &mut Table) -> Result<(), Fault> {
    let Some(policy) = table.remove(POLICY) else { return Ok(()) };
    let Value::Table(policy) = policy else { return Err(fault(&[POLICY], "expected a table")) };
    let (mut patterns, mut ignored) = (Vec::new(), Table::new());
    for (key, value) in policy {
        match key.as_str() {
            "exclude" => {
                let expected = |_| fault(&[POLICY, "exclude"], "expected a list of names or patterns");
                patterns = value.try_into::<Vec<String>>().map_err(expected)?;
            }
            "inherit" if value.as_str() == Some("all") => {}
            "include_only" if value.as_array().is_some_and(Vec::is_empty) => {}
            // These limit nothing, and get the usual warning.
            "set" | "ignore_default_excludes" | "experimental_use_profile" => {
                drop(ignored.insert(key, value))
            }
            _ if Spelling::of(&key).slips("exclude").is_some() => {
                return Err(fault(&[POLICY, &key], "write `exclude`"));
            }
            _ => {
                return Err(fault(
                    &[POLICY, &key],
                    "it is not supported; name what commands must not see in `sandbox.withhold_variables`",
                ));
            }
        }
    }
    if !ignored.is_empty() {
        table.insert(POLICY.into(), ignored.into());
    }
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| patterns.iter().any(|pattern| fits(pattern.as_bytes(), name.as_bytes())))
    {
        // A value of the wrong type is for the key's reader to refuse.
        if let Value::Table(sandbox) = table.entry("sandbox").or_insert_with(|| Table::new().into())
            && let Value::Array(withheld) =
                sandbox.entry("withhold_variables").or_insert(Value::Array(Vec::new()))
        {
            withheld.push(name.into());
        }
    }
    Ok(())
}

/// With `*` and `?`, in any case.
fn fits(pattern: &[u8], name: &[u8]) -> bool {
    // How many of the name's bytes the pattern so far can cover.
    let mut ends = vec![0];
    for wanted in pattern {
        let takes = |end: &&usize| {
            name.get(**end).is_some_and(|byte| *wanted == b'?' || byte.eq_ignore_ascii_case(wanted))
        };
        ends = match (wanted, ends.first()) {
            (b'*', Some(&least)) => (least..=name.len()).collect(),
            _ => ends.iter().filter(takes).map(|end| end + 1).collect(),
        };
    }
    ends.contains(&name.len())
}
