//! The page of tools, from their specs.

use std::fmt::Write;

use anyhow::{Result, ensure};
use serde_json::{Value, to_value};
use toolyard::ToolSpec;
use toolyard::planning::PlannedTool;

use super::survey::Tools;
use super::switches::SECTIONS;
use super::{markdown, schema};

const INTRODUCTION: &str = "\
# Tools

Each bundled tool, with default settings and one environment; with several, those that act on one take an `environment_id`.
`toolyard tools --json` prints the whole specs, with each parameter's meaning, default and range, and `toolyard tools --why NAME`
says why a tool is offered or not.

| Term | Means |
|---|---|
| `direct`, `direct_model_only` | In each request's list. Scripts can call only the first kind |
| `deferred` | Found by search. Where nothing can search, it is listed |
| `hidden` | Not advertised, though a call is answered |
| `parallel`, `serial` | Its calls run beside others, or alone |
| Result | What a script gets. A model may read a text form of it |
| `?` | The field may be absent |
";

pub(super) fn render(tools: &Tools) -> Result<String> {
    let mut left = tools.clone();
    let mut text = String::from(INTRODUCTION);
    for (title, page, switches) in SECTIONS {
        write!(text, "\n## [{title}]({page})\n")?;
        for (patterns, switch) in *switches {
            write!(text, "\n{switch}.\n\n")?;
            for pattern in *patterns {
                let names: Vec<_> = left.keys().filter(|name| matches(pattern, name)).cloned().collect();
                ensure!(
                    !names.is_empty(),
                    "xtask/src/reference/switches.rs has `{pattern}`, but no plan does"
                );
                for tool in names.iter().filter_map(|name| left.remove(name)) {
                    entry(&mut text, &tool)?;
                }
            }
        }
    }
    ensure!(left.is_empty(), "say in xtask/src/reference/switches.rs what switches on {:?}", left.keys());
    Ok(text)
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |namespace| name.starts_with(namespace))
}

fn entry(text: &mut String, tool: &PlannedTool) -> Result<()> {
    write!(text, "- `{}`", tool.name())?;
    if tool.is_hosted() {
        return Ok(writeln!(text, ": The provider runs it, and defines its input and result.")?);
    }
    let function = tool.spec().functions().first();
    let description = function.map_or(tool.spec().description(), |function| &function.description);
    let description = markdown::prose(description);
    let first_sentence = description.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let word = |value: Value| value.as_str().unwrap_or_default().to_owned();
    let (exposure, concurrency) = (word(to_value(tool.exposure())?), word(to_value(tool.concurrency())?));
    writeln!(text, " ({exposure}, {concurrency}): {first_sentence}.")?;
    let parameters = match tool.spec() {
        ToolSpec::ToolSearch(search) => Some(&search.parameters),
        _ => function.map(|function| &function.parameters),
    };
    match parameters {
        Some(parameters) => writeln!(text, "  - Input: `{}`", schema::brief(&to_value(parameters)?))?,
        None => writeln!(text, "  - Input: freeform text")?,
    }
    if let Some(result) = function.and_then(|function| function.output_schema.as_ref()) {
        writeln!(text, "  - Result: `{}`", schema::brief(&to_value(result)?))?;
    }
    Ok(())
}
