//! The page's Markdown.

use std::fmt::Write;

use anyhow::{Result, ensure};
use serde_json::{Value, to_value};
use toolyard::{PlannedTool, ToolSpec};

use super::schema;
use super::survey::Tools;
use super::switches::SECTIONS;

const INTRODUCTION: &str = "\
# Tool reference

Every tool that comes with Toolyard. `cargo xtask reference` writes this page from the tools' specs: change those, not the page.

Descriptions and parameters are what a model reads, with default limits, the default model facts and one environment.
Some settings add a parameter, such as `environment_id` with several environments. `toolyard tools --json` prints the specs
for your [configuration](configuration.md), and `toolyard tools --why NAME` says why a tool is there or not. The tools of
[MCP servers](mcp.md) and [dynamic tools](dynamic-tools.md) are declared at run time, and are not listed.

| Term | Means |
|---|---|
| `direct` | In each request's tool list, and open to scripts |
| `direct_model_only` | In the list, and closed to scripts |
| `deferred` | Found by search. Where nothing can search, it is listed |
| `hidden` | Not advertised, though a call of it is answered |
| `parallel`, `serial` | Its calls may run beside others, or run alone |
| Result | The schema of the value that a script gets. `?` marks a field that may be absent. A model may read a text form of it |
";

pub(super) fn render(tools: &Tools) -> Result<String> {
    let mut left = tools.clone();
    let (mut index, mut body) = (String::from("\n| Group | Tools |\n|---|---|\n"), String::new());
    for (title, page, switches) in SECTIONS {
        write!(body, "\n## {title}\n\nMore in [{page}]({page}).\n")?;
        let mut links = Vec::new();
        for (patterns, switch) in *switches {
            for pattern in *patterns {
                let names: Vec<_> = left.keys().filter(|name| matches(pattern, name)).cloned().collect();
                ensure!(
                    !names.is_empty(),
                    "xtask/src/reference/switches.rs has `{pattern}`, but no plan does"
                );
                for (name, tool) in names.iter().filter_map(|name| left.remove_entry(name)) {
                    links.push(format!("[`{name}`](#{})", name.replace('.', "")));
                    entry(&mut body, &tool, switch)?;
                }
            }
        }
        writeln!(index, "| {title} | {} |", links.join(", "))?;
    }
    ensure!(left.is_empty(), "say in xtask/src/reference/switches.rs what switches on {:?}", left.keys());
    Ok([INTRODUCTION, &index, &body].concat())
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |namespace| name.starts_with(namespace))
}

fn entry(text: &mut String, tool: &PlannedTool, switch: &str) -> Result<()> {
    let function = tool.spec().functions().first();
    write!(text, "\n### `{}`\n\n", tool.name())?;
    let description = function.map_or(tool.spec().description(), |function| &function.description);
    if description.contains('\n') {
        write!(text, "````text\n{}\n````\n\n", description.trim_end())?;
    } else if !description.is_empty() {
        write!(text, "> {}\n\n", schema::prose(description))?;
    }
    writeln!(text, "- **Switched on:** {switch}.")?;
    if tool.is_hosted() {
        return Ok(writeln!(text, "- The provider runs it, and defines its input and result.")?);
    }
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    let (exposure, concurrency) = (word(to_value(tool.exposure())?), word(to_value(tool.concurrency())?));
    writeln!(text, "- **Exposure:** `{exposure}`. **Concurrency:** `{concurrency}`.")?;
    match function.and_then(|function| function.output_schema.as_ref()) {
        Some(result) => writeln!(text, "- **Result:** `{}`", schema::brief(&to_value(result)?))?,
        None => writeln!(text, "- **Result:** no schema.")?,
    }
    let parameters = match tool.spec() {
        ToolSpec::ToolSearch(search) => Some(&search.parameters),
        _ => function.map(|function| &function.parameters),
    };
    match parameters.map(to_value).transpose()?.as_ref().map(schema::rows) {
        None => writeln!(text, "- **Input:** freeform text, not JSON.")?,
        Some(rows) if rows.is_empty() => writeln!(text, "- **Parameters:** none.")?,
        Some(rows) => {
            write!(text, "\n| Parameter | Type | Required | Description |\n|---|---|---|---|\n{rows}")?
        }
    }
    Ok(())
}
