//! The page of configuration keys.
//!
//! Each module of `toolyard-config` lists the keys that it reads in its doc comment, as
//! ``- `table.key` (type; default): What it sets.`` A key that is read and not listed fails this task, as does the
//! reverse. The fields of `ModelInfo` come from their own doc comments.

use anyhow::{Context, Result, ensure};
use toolyard::ModelInfo;

use super::markdown::row;
use super::source;

const INTRODUCTION: &str = "\
# Configuration

The command reads `config.toml` in `$TOOLYARD_HOME`, and nothing from the working folder. The home is `~/.config/toolyard` (or under
`$XDG_CONFIG_HOME`) on Linux, `~/Library/Application Support/toolyard` on macOS and `%APPDATA%/toolyard` on Windows. Where Codex CLI has a setting, the key has its name.

`-c KEY=VALUE` sets a key over the file, and the last wins. The value is TOML or else a string: `-c 'models.\"gpt-5.5\".context_window=32000'`.
A bad value is an error. An unknown key is a warning, unless it [may be meant as a guard](safety.md#slips-in-settings).
";

/// Each table, and what to know before its keys.
#[rustfmt::skip]
const TABLES: &[(&str, &str)] = &[
    ("", ""),
    ("sandbox", "See [Safety](safety.md). A path is absolute, or starts from `~` or the workspace. It must exist, unless it is a relative one in the home's file."),
    ("sandbox_workspace_write", ""),
    ("model_providers.ID", "A table with the id of a [built-in provider](providers.md) changes only the keys that it has."),
    (MODEL_INFO, "What every model can do, over [what its name tells](providers.md#models). The defaults are those of an unknown model."),
    ("mcp_servers.NAME", "A [server](mcp.md) has `command` or `url`, and no key of the other kind."),
    ("mcp", ""),
    ("features", "Write `NAME = true`, or a table with `enabled` and the feature's other keys. [Tools](tools.md) says what each adds."),
    ("tools", "A `NAME` is `tool`, `\"namespace.tool\"`, `\"namespace.*\"` or `\"*\"`. A moved tool has both its names. Where two tables set one limit, the name that sorts last counts."),
    ("search", ""),
    ("agents", ""),
    ("web", ""),
    ("images", ""),
    ("memories", ""),
    ("skills", ""),
    ("thread_store", "Keeps threads in [PostgreSQL](../how-to/postgres.md), in place of `threads` in the home."),
    ("environments.NAME", "A [remote workspace](../how-to/remote.md)."),
    ("budget", "For each turn with its child agents, checked before each request. A turn that is past one fails, and can be resumed under a larger budget."),
    ("limits", "Each is at least 1, but for `answer_retries` and `max_stop_blocks`. Past a limit, the refusal names it. JSON must nest less than 128 levels."),
];

const MODEL_INFO: &str = "model_info";

struct Key {
    path: String,
    kind: String,
    default: String,
    about: String,
}

pub(super) fn render() -> Result<String> {
    let files = source::files("crates/config/src")?;
    let mut keys = model_info()?;
    for file in &files {
        let listed = listed(file)?;
        check_listed(file, &listed)?;
        keys.extend(listed);
    }
    files.iter().try_for_each(|file| check_read(file, &keys))?;

    let mut text = String::from(INTRODUCTION);
    for (table, note) in TABLES {
        let title = if table.is_empty() { "Top level".to_owned() } else { format!("`[{table}]`") };
        let gap = if note.is_empty() { "" } else { "\n\n" };
        text += &format!("\n## {title}{gap}{note}\n\n| Key | Type | Default | Sets |\n|---|---|---|---|\n");
        for key in keys.iter().filter(|key| table_of(&key.path) == *table) {
            let name = key.path[table.len()..].trim_start_matches('.');
            text += &row(&[&format!("`{name}`"), &key.kind, &key.default, &key.about]);
        }
    }
    Ok(text)
}

fn table_of(path: &str) -> &'static str {
    let holds = |table: &&str| path.strip_prefix(*table).is_some_and(|rest| rest.starts_with('.'));
    TABLES.iter().map(|(table, _)| *table).find(holds).unwrap_or_default()
}

fn model_info() -> Result<Vec<Key>> {
    let source = source::files("crates/protocol/src")?.concat();
    let defaults = toml::Table::try_from(ModelInfo::default())?;
    let fields = source::members(&source, "struct ModelInfo").context("no `ModelInfo`")?;
    let keys = fields.into_iter().filter(|field| field.name != "name").map(|field| Key {
        path: format!("{MODEL_INFO}.{}", field.name),
        kind: source::type_in_words(&source, &field.kind, &mut |_| "table".into()),
        default: defaults.get(&field.name).map(|value| format!("`{}`", sorted(value))).unwrap_or_default(),
        about: field.doc.replace("`None`", "Unset").trim_end_matches('.').to_owned(),
    });
    Ok(keys.collect())
}

/// Whether a table keeps its order depends on cargo's features.
fn sorted(value: &toml::Value) -> String {
    let Some(table) = value.as_table() else { return value.to_string() };
    let mut fields: Vec<_> = table.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    fields.sort();
    format!("{{ {} }}", fields.join(", "))
}

fn listed(file: &str) -> Result<Vec<Key>> {
    let doc: Vec<_> = file.lines().filter_map(|line| line.strip_prefix("//!")).collect();
    let doc = doc.join("\n").replace("\n   ", " ");
    let Some((_, list)) = doc.split_once(" # Keys\n") else { return Ok(Vec::new()) };
    let key = |line: &str| {
        let (path, rest) = line.strip_prefix(" - `")?.split_once("` (")?;
        let (facts, about) = rest.split_once("): ")?;
        let (kind, default) = facts.split_once("; ").unwrap_or((facts, ""));
        let about = about.trim_end_matches('.').into();
        Some(Key { path: path.into(), kind: kind.into(), default: default.into(), about })
    };
    let lines = list.lines().filter(|line| !line.is_empty());
    lines
        .map(|line| key(line).with_context(|| format!("not \"- `key` (type; default): text\": {line}")))
        .collect()
}

fn code(file: &str) -> String {
    file.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// A file lists nothing that it lacks, and every field of its tables.
fn check_listed(file: &str, listed: &[Key]) -> Result<()> {
    let code = code(file);
    for key in listed {
        let name = key.path.rsplit('.').find(|part| *part != "NAME").unwrap_or_default();
        ensure!(code.to_lowercase().contains(name), "`{}` is listed where it is not read", key.path);
    }
    let derived = code.split("Deserialize)]").skip(1).filter_map(|rest| {
        let head = rest.lines().find(|line| !line.is_empty() && !line.starts_with('#'))?;
        source::members(&code, head.strip_suffix(" {").filter(|head| head.contains("struct "))?)
    });
    for field in derived.flatten() {
        let is_listed = listed.iter().any(|key| key.path.split('.').any(|part| part == field.name));
        ensure!(is_listed, "list the field `{}` under `# Keys` in its module's doc comment", field.name);
    }
    Ok(())
}

/// Each key that a file takes by name is listed somewhere, and so is each of its features.
fn check_read(file: &str, keys: &[Key]) -> Result<()> {
    let code = code(file);
    let is_key =
        |text: &&str| text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_.".contains(c));
    let mut read = Vec::new();
    for line in code.lines() {
        let takes = (line.contains("keys.take") && (line.contains("(\"") || line.contains("[\"")))
            || ["(keys, \"", "KEY: &str"].iter().any(|mark| line.contains(mark));
        let first = line.split('"').nth(1).filter(is_key);
        read.extend(first.filter(|text| takes || !table_of(text).is_empty()).map(str::to_owned));
    }
    if let Some((list, _)) =
        code.split_once("FEATURES: &[Feature] =").and_then(|(_, rest)| rest.split_once(';'))
    {
        let words = list.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names = words.filter(|word| !word.is_empty() && *word != "Feature");
        read.extend(names.map(|name| format!("features.{}", name.to_lowercase())));
    }
    for name in read {
        let dotted = |path: &str| format!(".{}.", path.replace("[]", ""));
        let is_listed = keys.iter().any(|key| dotted(&key.path).contains(&dotted(&name)));
        ensure!(
            is_listed,
            "list the key `{name}` under `# Keys` in the doc comment of the module that reads it"
        );
    }
    Ok(())
}
