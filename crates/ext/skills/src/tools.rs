//! `skills.list` and `skills.read`.

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{ToolError, ToolInvocation, TypedTool, serde_json, tool_fn};

use crate::library::is_hidden;
use crate::{Skills, files};

pub(crate) const LIST: &str = "skills.list";
pub(crate) const READ: &str = "skills.read";

const ABOUT_LIST: &str = "List the installed skills, with what each is for.";
const ABOUT_READ: &str = "Read a skill's instructions, or a file that they mention. When a task fits a skill, \
    read the skill to its end before you start, and follow it. The skills:";
const MAX_WARNINGS: usize = 10;

pub(crate) fn list(skills: &Skills) -> TypedTool<Listing> {
    let skills = skills.clone();
    tool_fn(LIST, ABOUT_LIST, move |args, call| list_page(skills.clone(), args, call))
        .with_namespace_description("Instructions for particular kinds of task, read when they are needed.")
        .parallel()
        .read_only()
}

pub(crate) fn read(skills: &Skills, index: &str) -> TypedTool<Resource> {
    let description = format!("{ABOUT_READ}{index}");
    let skills = skills.clone();
    tool_fn(READ, description, move |args, call| read_page(skills.clone(), args, call)).parallel().read_only()
}

/// Pages end before the output limit, because a cut would break their JSON. The rest is for the other fields.
fn page_bytes(call: &ToolInvocation) -> usize {
    call.output_limit().max_bytes() / 4 * 3
}

fn bad_cursor() -> ToolError {
    ToolError::respond("cursor is not a `next_cursor` of this call; start again without it")
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Not needed: every skill is the host's.
    #[serde(rename = "authority")]
    _authority: Option<Authority>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Authority {
    kind: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    skills: Vec<Listed>,
    warnings: Vec<String>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    authority: Authority,
    package: String,
    name: String,
    description: String,
    main_resource: String,
}

async fn list_page(skills: Skills, args: List, call: ToolInvocation) -> Result<Listing, ToolError> {
    let cursor = args.cursor.unwrap_or_default();
    // Only the first page looks at the disk, so that a whole listing reads each skill once.
    let library = if cursor.is_empty() {
        skills.scan(call.thread()).await?
    } else {
        skills.library(call.thread()).await?
    };
    let mut page = Listing { skills: Vec::new(), warnings: Vec::new(), next_cursor: None };
    if cursor.is_empty() {
        page.warnings.extend(library.warnings.iter().take(MAX_WARNINGS).cloned());
        if library.warnings.len() > MAX_WARNINGS {
            page.warnings.push(format!("and {} more", library.warnings.len() - MAX_WARNINGS));
        }
    } else if !library.skills.contains_key(&cursor) {
        return Err(bad_cursor());
    }
    let mut bytes = serde_json::to_string(&page)?.len();
    for (name, skill) in library.skills.range(cursor..) {
        let listed = Listed {
            authority: Authority { kind: "host".into() },
            package: name.clone(),
            name: name.clone(),
            description: skill.description.clone(),
            main_resource: skill.main_resource.clone(),
        };
        bytes += serde_json::to_string(&listed)?.len();
        if bytes > page_bytes(&call) && !page.skills.is_empty() {
            page.next_cursor = Some(listed.name);
            break;
        }
        page.skills.push(listed);
    }
    Ok(page)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// The skill's name.
    package: String,
    /// A file, relative to the skill's folder. By default, its instructions.
    resource: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Resource {
    resource: String,
    contents: String,
    next_cursor: Option<String>,
    /// Where the skill is on the host, for running its scripts.
    folder: String,
}

async fn read_page(skills: Skills, args: Read, call: ToolInvocation) -> Result<Resource, ToolError> {
    let failed = |cause| ToolError::respond(format!("failed to read skill resource: {cause}"));
    let library = skills.library(call.thread()).await?;
    let Some(skill) = library.skills.get(&args.package) else {
        return Err(failed(format!("there is no skill `{}`; skills.list has their names", args.package)));
    };
    let resource = args.resource.filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("SKILL.md"));
    let resource = resource.unwrap_or_else(|| skill.main_resource.clone());
    let (folder, file) = (skill.folder.clone(), resource.clone());
    let reading = tokio::task::spawn_blocking(move || {
        let text = files::read(&folder, &file, skills.max_file_bytes)?;
        if is_hidden(&folder, &file, skills.max_file_bytes) {
            return Err(io::Error::other("it belongs to a skill that is not for the model"));
        }
        Ok(text)
    });
    let text = reading.await?.map_err(|error| failed(format!("{resource}: {error}")))?;

    let cursor = args.cursor.filter(|cursor| !cursor.is_empty());
    let start = cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>()).map_err(|_| bad_cursor())?;
    let rest = text.get(start..).ok_or_else(bad_cursor)?;
    let end = page_end(rest, page_bytes(&call));
    let next_cursor = (end < rest.len()).then(|| (start + end).to_string());
    Ok(Resource {
        resource,
        contents: rest[..end].into(),
        next_cursor,
        folder: skill.folder.display().to_string(),
    })
}

/// How much of `text` fits in `max_bytes` of JSON: at least a character.
fn page_end(text: &str, max_bytes: usize) -> usize {
    let mut bytes = 0;
    let over = text.char_indices().find(|&(at, c)| {
        bytes += match c {
            '"' | '\\' | '\n' | '\t' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf8(),
        };
        bytes > max_bytes && at > 0
    });
    over.map_or(text.len(), |(at, _)| at)
}
