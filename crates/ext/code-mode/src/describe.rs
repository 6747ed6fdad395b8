//! What the model reads about scripts, and about the tools that they can call.

use std::collections::BTreeMap;

use toolyard_base::one_line;
use toolyard_extension_api::{ToolMode, ToolSpec};

use crate::declare::{self, Declaration};
use crate::message::Limits;
use crate::toolbox::Entry;

const GUIDE: &str = r#"Run JavaScript that calls tools. Use it to chain, repeat or overlap calls, and to boil large results down: you see only what the script prints.

Send plain source, with no JSON or code fence around it. Each script is a fresh module with top-level `await`, and without `import` or a top-level `return`. Files, the network and processes are reachable only through tools.

- `await tools.NAME(input)`: pass an object, or a string to a freeform tool. A failure throws an `Error`. `Promise.all` overlaps calls. Calls that are not awaited are cancelled when the script ends.
- `text(value)`, `console.log(...values)`: print. Objects become JSON. `image(dataUrl, detail?)` shows an image.
- `await searchTools(query, limit?)` gives `[{name, description, declaration}]`. `describeTool(name)` gives one declaration. `ALL_TOOLS` is `[{name, description}]`.
- `store(key, value)`, `load(key)`: keep JSON for later scripts.
- `notify(value)`: print, and show it to the user at once.
- `yield_control()`: hand over the output so far, and go on. `exit()`: end now.
- `setTimeout`, `clearTimeout`.

A script that is not done in 10 seconds, perhaps because a call awaits the user's approval, answers `Script running with cell ID N` and goes on. Call `wait` for the rest, and do not send it again. It is stopped when your turn ends. An optional first line changes that time and the size of the output: // @exec: {"yield_time_ms": 10000, "max_output_tokens": 10000}"#;

/// Past this, tools are announced like deferred ones, so that `exec` stays within what a spec may weigh.
const MAX_DECLARED_BYTES: usize = 256 * 1024;
/// What the list of undeclared tools, or that of namespaces, may cost each request.
const MAX_LIST_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 64;
const MAX_SUMMARY_BYTES: usize = 200;

/// A listed tool's description, followed by how a script calls it.
pub(crate) fn with_signature(entry: &Entry) -> String {
    let mut bare = entry.tool.spec().clone();
    bare.functions_mut().iter_mut().for_each(|function| function.description.clear());
    if let ToolSpec::Freeform(spec) = &mut bare {
        spec.description.clear();
    }
    let signature = declare::render(&[declare::member(&entry.name, &bare)]);
    let description = entry.tool.spec().description();
    format!("{description}\n\nIn an `exec` script:\n```ts\n{}\n```", signature.trim_end()).trim_start().into()
}

#[derive(Default)]
pub(crate) struct ExecDescription<'a> {
    declared: Vec<Declaration>,
    declared_bytes: usize,
    /// What the namespaces of the declared tools say of themselves.
    namespaces: BTreeMap<&'a str, &'a str>,
    /// Runs of neighbours from one source, so that no tool is looked up on its own.
    announced: Vec<(&'a str, Source<'a>)>,
}

#[derive(Default)]
struct Source<'a> {
    summary: &'a str,
    names: Vec<&'a str>,
}

impl<'a> ExecDescription<'a> {
    /// Gives a tool its full declaration.
    pub(crate) fn declare(&mut self, entry: &'a Entry) {
        if self.declared_bytes >= MAX_DECLARED_BYTES {
            return self.announce(entry);
        }
        let declaration = declare::member(&entry.name, entry.tool.spec());
        let bytes = declaration.types.len() + declaration.member.len();
        if bytes > MAX_DECLARED_BYTES {
            return self.announce(entry);
        }
        self.declared_bytes += bytes;
        self.declared.push(declaration);
        if let Some((namespace, summary)) = entry.tool.name().namespace().zip(namespace_summary(entry)) {
            self.namespaces.entry(namespace).or_insert(summary);
        }
    }

    /// Says only that a tool exists.
    pub(crate) fn announce(&mut self, entry: &'a Entry) {
        let tool = &entry.tool;
        let declared = || tool.search_info().and_then(|info| info.source.as_deref());
        let name = tool.name().namespace().or_else(declared).unwrap_or(tool.source());
        let source = match self.announced.last_mut() {
            Some((last, source)) if *last == name => source,
            _ => &mut self.announced.push_mut((name, Source::default())).1,
        };
        source.names.push(&entry.name);
        if source.summary.is_empty() {
            source.summary = namespace_summary(entry).unwrap_or_default();
        }
    }

    pub(crate) fn text(&self, mode: ToolMode, limits: &Limits) -> String {
        let (seconds, calls) = (limits.cpu_time.as_secs_f64(), limits.nested_calls);
        let mut text =
            format!("{GUIDE}\n\nA script may compute for {seconds} seconds and make {calls} calls.");
        if mode != ToolMode::CodeModeOnly {
            text += " It can call each tool whose description gives a signature.";
        }
        if !self.namespaces.is_empty() {
            let line = |(name, summary): (&&str, &&str)| {
                format!("\n- {}: {}", one_line(name, MAX_NAME_BYTES), one_line(summary, MAX_SUMMARY_BYTES))
            };
            text += "\n\nNamespaces:";
            text += &bounded(self.namespaces.iter().map(line).collect());
        }
        if !self.declared.is_empty() {
            text += &format!("\n\n```ts\n{}\n```", declare::render(&self.declared).trim_end());
        }
        text
    }

    /// What follows the text.
    pub(crate) fn inventory(&self) -> String {
        if self.announced.is_empty() {
            return String::new();
        }
        format!(
            "\n\nMore tools are in `tools`, and not declared here. Print what `searchTools` or `describeTool` \
             gives before you call one:{}",
            self.announcements()
        )
    }

    /// A line for each source. As tools grow in number their names go, then the summaries, and last of all sources.
    fn announcements(&self) -> String {
        let mut sources = BTreeMap::<_, Source<'_>>::new();
        for (name, run) in &self.announced {
            let source = sources.entry(*name).or_default();
            source.names.extend(&run.names);
            if source.summary.is_empty() {
                source.summary = run.summary;
            }
        }
        let may_fit = sources.values().map(|source| source.names.len()).sum::<usize>() <= MAX_LIST_BYTES;
        let mut lines = Vec::new();
        for (with_names, summary_bytes) in
            [(may_fit, MAX_SUMMARY_BYTES), (false, MAX_SUMMARY_BYTES), (false, 48), (false, 0)]
        {
            let line = |(name, source): (&&str, &Source<'_>)| {
                let tools = match source.names.len() {
                    _ if with_names => source.names.join(", "),
                    1 => "1 tool".into(),
                    count => format!("{count} tools"),
                };
                let line = format!("\n- {} ({tools})", one_line(name, MAX_NAME_BYTES));
                if summary_bytes == 0 || source.summary.is_empty() {
                    return line;
                }
                format!("{line}: {}", one_line(source.summary, summary_bytes))
            };
            lines = sources.iter().map(line).collect();
            if lines.iter().map(String::len).sum::<usize>() <= MAX_LIST_BYTES {
                break;
            }
        }
        bounded(lines)
    }
}

fn namespace_summary(entry: &Entry) -> Option<&str> {
    match entry.tool.spec() {
        ToolSpec::Namespace(namespace) => Some(namespace.description.trim()).filter(|text| !text.is_empty()),
        _ => None,
    }
}

fn bounded(lines: Vec<String>) -> String {
    let mut text = String::new();
    for (listed, line) in lines.iter().enumerate() {
        if text.len() + line.len() > MAX_LIST_BYTES {
            return format!("{text}\n- and {} more", lines.len() - listed);
        }
        text += line;
    }
    text
}
