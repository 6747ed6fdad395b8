//! `search_files`

use std::io::ErrorKind;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_extension_api::serde_json::{Map, Value};
use toolyard_extension_api::{
    Concurrency, EnvironmentError, FileHit, FileHits, FileQuery, FunctionCallError, HookInput, Secrets,
    ToolExecutor, ToolInvocation, ToolOutput, ToolPayload, ToolSpec, async_trait,
};

use crate::hooks;
use crate::target::{Target, room, spec};

pub(crate) const NAME: &str = "search_files";

const DESCRIPTION: &str = "\
Find the lines that match `pattern`, each as path:number:text. Without a `pattern`, list files. Files that \
.gitignore names are left out, unless `path` names them.";

const MAX_HITS: usize = 200;
/// How much of a long line is shown, and how much of that comes before the match.
const LINE_BYTES: usize = 300;
const LEAD_BYTES: usize = 100;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// A regular expression for one line, as ripgrep takes it. Start it with (?i) to ignore case.
    pattern: Option<String>,
    /// Only these files, such as *.py or src/**/*.{ts,tsx}.
    glob: Option<String>,
    /// The folder or file to search. By default the working folder.
    #[expect(dead_code, reason = "`Target` reads it")]
    path: Option<String>,
}

pub(crate) struct SearchFiles {
    pub(crate) has_choice: bool,
}

#[async_trait]
impl ToolExecutor for SearchFiles {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>(NAME, DESCRIPTION, self.has_choice)
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let (Arguments { pattern, glob, .. }, target) = (call.arguments()?, Target::reach(&call).await?);
        let mut query = FileQuery::new(&target.path, MAX_HITS);
        // Models that must fill in every field send empty ones.
        query.pattern = pattern.filter(|pattern| !pattern.is_empty());
        query.glob = glob.filter(|glob| !glob.trim().is_empty()).map(|glob| anchored(glob, &target));
        search(&call, &target, query).await.map(ToolOutput::text)
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::Parallel
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let mut fields = hooks::arguments(call);
        if has_pattern(&fields) {
            return hooks::view("Grep", &[NAME], fields);
        }
        hooks::rename(&mut fields, "glob", "pattern");
        fields.entry("pattern").or_insert("*".into());
        hooks::view("Glob", &[NAME], fields)
    }

    fn apply_hook_rewrite(
        &self,
        call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        hooks::payload(input, |fields| {
            if !has_pattern(&hooks::arguments(call)) {
                hooks::rename(fields, "pattern", "glob");
            }
        })
    }
}

fn has_pattern(fields: &Map<String, Value>) -> bool {
    fields.get("pattern").is_some_and(|pattern| pattern != "")
}

/// A glob counts from the folder that is searched, but models also write the way to that folder into it.
fn anchored(glob: String, target: &Target) -> String {
    let starts = [target.path.display().to_string(), target.name(), ".".into()];
    let rest = starts.iter().find_map(|start| glob.strip_prefix(start).filter(|rest| rest.starts_with('/')));
    let glob = rest.unwrap_or(&glob);
    if glob.ends_with('/') { format!("{glob}**") } else { glob.to_owned() }
}

/// The files in a folder.
pub(crate) async fn list(call: &ToolInvocation, target: &Target) -> Result<String, FunctionCallError> {
    search(call, target, FileQuery::new(&target.path, MAX_HITS)).await
}

async fn search(
    call: &ToolInvocation,
    target: &Target,
    query: FileQuery,
) -> Result<String, FunctionCallError> {
    let (name, is_list) = (target.name(), query.pattern.is_none());
    let searched = tokio::time::timeout(PATIENCE, target.environment.search(query)).await;
    let FileHits { hits, total, files, unreadable, .. } = match searched {
        Ok(Ok(found)) => Ok(found),
        Ok(Err(EnvironmentError::Io(error))) if error.kind() == ErrorKind::NotFound => {
            Err(format!("{name} does not exist. Leave out `path`, and give a `glob`."))
        }
        Ok(Err(error)) => Err(format!("Cannot search {name}: {error}")),
        Err(_) => {
            Err(format!("Searching {name} took over {} seconds. Give a narrower `path`.", PATIENCE.as_secs()))
        }
    }
    .map_err(FunctionCallError::respond)?;

    let (secrets, room) = (call.thread().secrets(), room(call));
    let (mut text, mut shown) = (String::new(), 0);
    for hit in &hits {
        let path = target.shorten(&hit.path).display().to_string().replace('\n', "\\n");
        let line = if is_list {
            format!("{path}\n")
        } else {
            format!("{path}:{}:{}\n", hit.line, excerpt(hit, &secrets))
        };
        if shown > 0 && text.len() + line.len() > room {
            break;
        }
        text += &line;
        shown += 1;
    }
    if total == 0 {
        let what = if is_list { "No file matches" } else { "No line matches" };
        text += &format!("{what}. Ignored{} files are left out.\n", if is_list { "" } else { " and binary" });
    } else if shown < total && is_list {
        text += &format!("[The first {shown} of {total} files. Narrow it with `path` or `glob`.]\n");
    } else if shown < total {
        text += &format!(
            "[The first {shown} of {total} lines, in {files} files. Narrow it with `path`, `glob` or a stricter `pattern`.]\n"
        );
    }
    if unreadable > 0 {
        text += &format!("[Files or folders that could not be read: {unreadable}.]\n");
    }
    Ok(text)
}

/// The part of a line around its match. It is masked first, since a cut could split a secret.
fn excerpt(hit: &FileHit, secrets: &Secrets) -> String {
    let line = secrets.mask(&hit.text);
    if line.len() <= LINE_BYTES {
        return line.into_owned();
    }
    let column = secrets.mask(&hit.text[..hit.text.floor_char_boundary(hit.column)]).len();
    let start = line.floor_char_boundary(column.saturating_sub(LEAD_BYTES));
    let end = line.floor_char_boundary(start + LINE_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), &line[start..end], dots(end < line.len()))
}
