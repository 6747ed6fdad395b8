//! `read_file`

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{
    Concurrency, EnvironmentError, FileKind, FunctionCallError, HookInput, Secrets, ToolExecutor,
    ToolInvocation, ToolOutput, ToolPayload, ToolSpec, async_trait, find_file, off_worker_if,
};

use crate::known::{Known, digest};
use crate::target::{Target, editor, room, spec};
use crate::{hooks, search};

pub(crate) const NAME: &str = "read_file";

const DESCRIPTION: &str = "\
Read a text file. Each line comes after its number and a tab, which are not part of the file. A long file comes in \
pages, and the answer says where to go on.";

const DEFAULT_LINES: usize = 2_000;
const MAX_LINE_BYTES: usize = 2_000;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Absolute, or from the working folder.
    #[expect(dead_code, reason = "`Target` reads it")]
    path: String,
    /// The first line to show, from 1.
    offset: Option<usize>,
    /// How many lines to show. By default 2000.
    limit: Option<usize>,
}

pub(crate) struct ReadFile {
    pub(crate) has_choice: bool,
}

#[async_trait]
impl ToolExecutor for ReadFile {
    fn spec(&self) -> ToolSpec {
        spec::<Arguments>(NAME, DESCRIPTION, self.has_choice)
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let (Arguments { offset, limit, .. }, mut target) = (call.arguments()?, Target::reach(&call).await?);
        let found = find_file(&call, &*target.environment, &target.path.to_string_lossy()).await;
        let found = found.map_err(|error| unreadable(&target, &error))?;
        target.path = found.path;
        let Some(bytes) = load(&call, &target).await? else {
            let files = search::list(&call, &target).await?;
            return Ok(ToolOutput::text(format!(
                "{} is a folder. Read one of its files:\n{files}",
                target.name()
            )));
        };
        if let Some(answer) = not_text(&call, &target, &bytes) {
            return Err(FunctionCallError::respond(answer));
        }

        let (digest, editor, secrets) = (digest(&bytes).await, editor(&call)?, call.thread().secrets());
        let (first, limit) =
            (offset.unwrap_or(1).max(1), limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES));
        let mut text = found.note.map(|note| note + "\n").unwrap_or_default();
        let room = room(&call).saturating_sub(text.len());
        // Masked first, since a line's number or a cut could split a secret.
        let page = move || editor.text(&bytes).map(|text| Page::of(&secrets.mask(&text), first, limit, room));
        let Page { lines, next, total, partial } = off_worker_if(true, page).await.map_err(|reason| {
            FunctionCallError::respond(format!("Cannot read {}: {reason}", target.name()))
        })?;
        if first > total.max(1) {
            let name = target.name();
            return Err(FunctionCallError::respond(format!(
                "{name} has only {total} lines. Give a lower `offset`."
            )));
        }
        text += if total == 0 { "[The file is empty.]" } else { &lines };
        let rest = Some(next).filter(|next| *next <= total);
        if rest.is_some() {
            text += &format!(
                "[Lines {first} to {} of {total}. For more, call again with `offset` {next}.]",
                next - 1
            );
        }

        let earlier = Known::get(&call, &*target.environment, &target.path);
        let earlier = earlier.filter(|known| known.digest == digest && known.is_in_context(&call));
        let mut known = earlier.unwrap_or_else(|| Known::new(&call, digest, Some(1)));
        if known.unseen_from.is_some_and(|unseen| (first..=next).contains(&unseen)) {
            known.unseen_from = partial.or(rest);
        }
        known.set(&call, &*target.environment, &target.path).await;
        Ok(ToolOutput::text(text))
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::Parallel
    }

    fn is_read_only(&self) -> bool {
        true
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let mut fields = hooks::arguments(call);
        hooks::rename(&mut fields, "path", "file_path");
        hooks::view("Read", &[NAME], fields)
    }

    fn apply_hook_rewrite(
        &self,
        _call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        hooks::payload(input, |fields| hooks::rename(fields, "file_path", "path"))
    }
}

pub(crate) fn unreadable(target: &Target, error: &EnvironmentError) -> FunctionCallError {
    FunctionCallError::respond(format!("Cannot read {}: {error}", target.name()))
}

/// A file's bytes, or `None` for a folder.
pub(crate) async fn load(
    call: &ToolInvocation,
    target: &Target,
) -> Result<Option<Vec<u8>>, FunctionCallError> {
    let (name, max_bytes) = (target.name(), editor(call)?.max_file_bytes());
    let found =
        target.environment.metadata(&target.path).await.map_err(|error| unreadable(target, &error))?;
    Err(FunctionCallError::respond(match found {
        None => format!(
            "{name} does not exist. Paths start from {}. To find a file, give `search_files` a `glob`.",
            target.environment.cwd().display()
        ),
        Some(found) if found.kind == FileKind::Directory => return Ok(None),
        Some(found) if found.kind != FileKind::File => {
            format!("{name} is a device, a pipe or a link that leads nowhere. Choose a regular file.")
        }
        Some(found) if found.len > max_bytes => format!(
            "{name} has {} bytes, and the limit is {max_bytes}. Find its lines with `search_files`, or use a command.",
            found.len
        ),
        Some(_) => {
            let read = target.environment.read(&target.path, max_bytes).await;
            return read.map(Some).map_err(|error| unreadable(target, &error));
        }
    }))
}

/// What to do with a file that is an image or binary.
pub(crate) fn not_text(call: &ToolInvocation, target: &Target, bytes: &[u8]) -> Option<String> {
    let (name, size) = (target.name(), bytes.len());
    let is_image =
        [&b"\x89PNG"[..], b"\xff\xd8\xff", b"GIF87a", b"GIF89a"].iter().any(|start| bytes.starts_with(start))
            || (bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP"));
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if is_image && call.step().model().accepts_images() {
        Some(format!("{name} is an image. Look at it with `view_image`."))
    } else if is_image
        || bytes.starts_with(b"%PDF-")
        || (!is_utf16 && bytes[..size.min(8 << 10)].contains(&0))
    {
        Some(format!(
            "{name} is a binary file of {size} bytes, not text. Use a command that knows its format."
        ))
    } else {
        None
    }
}

struct Page {
    lines: String,
    /// The number of the line after them.
    next: usize,
    total: usize,
    /// The number of the first that is cut or masked.
    partial: Option<usize>,
}

impl Page {
    /// It has at least one line, so that paging always moves on.
    fn of(text: &str, first: usize, limit: usize, room: usize) -> Self {
        let mut page = Self { lines: String::new(), next: first, total: text.lines().count(), partial: None };
        for line in text.lines().skip(first - 1).take(limit) {
            let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
            let cut = if rest.is_empty() {
                String::new()
            } else {
                format!("[… line cut, {} more bytes]", rest.len())
            };
            let line = format!("{}\t{shown}{cut}\n", page.next);
            if page.next > first && page.lines.len() + line.len() > room {
                break;
            }
            if !rest.is_empty() || shown.contains(Secrets::MASK) {
                page.partial.get_or_insert(page.next);
            }
            page.lines += &line;
            page.next += 1;
        }
        page
    }
}
