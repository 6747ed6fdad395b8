//! `read_output`: pages through a kept output. It counts bytes, because an output may be one long line.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_base::lock;
use toolyard_extension_api::{
    OutputStore, ThreadContext, ToolError, ToolExecutor, ToolInvocation, async_trait, tool_fn,
};

pub(crate) const NAME: &str = "read_output";

const DESCRIPTION: &str = "Read a range of an earlier tool output that was truncated, or search in it.";

/// Room for the line before an excerpt, and for the last line, so that a page is not cut in its turn.
const LABEL_BYTES: usize = 32;
const FOOTER_BYTES: usize = 96;
/// The most that is shown on each side of a match.
const CONTEXT_BYTES: usize = 120;

pub(crate) fn tool(store: Arc<Store>) -> impl ToolExecutor {
    let handler = move |args, call| read_output(Arc::clone(&store), args, call);
    tool_fn(NAME, DESCRIPTION, handler).with_model_text(Page::render).parallel().read_only()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The id given at the end of the truncated output.
    id: String,
    /// The byte at which to start reading or searching. By default 0.
    offset: Option<usize>,
    /// About how many bytes to return. By default as many as fit.
    #[schemars(range(min = 1))]
    max_bytes: Option<usize>,
    /// Return only the places that hold this exact, case-sensitive text.
    search: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    excerpts: Vec<Excerpt>,
    /// The `offset` that gives the next page. Null after the last.
    next_offset: Option<usize>,
    total_bytes: usize,
}

#[derive(Serialize, JsonSchema)]
struct Excerpt {
    offset: usize,
    text: String,
}

async fn read_output(store: Arc<Store>, args: Arguments, call: ToolInvocation) -> Result<Page, ToolError> {
    let text = store.get(call.thread(), &args.id)?;
    let offset = args.offset.unwrap_or(0);
    if offset >= text.len() {
        let size = text.len();
        return Err(ToolError::respond(format!("offset {offset} is past the end: send one below {size}.")));
    }
    let start = text.floor_char_boundary(offset);
    let fits = call.output_limit().max_bytes().saturating_sub(LABEL_BYTES + FOOTER_BYTES);
    let room = args.max_bytes.map_or(fits, |asked| asked.min(fits));
    Ok(match args.search.as_deref() {
        None | Some("") => range(&text, start, room),
        Some(needle) => search(&text, start, room, needle),
    })
}

fn range(text: &str, start: usize, room: usize) -> Page {
    let end = end_within(text, start, room);
    Page {
        excerpts: vec![Excerpt { offset: start, text: text[start..end].into() }],
        next_offset: (end < text.len()).then_some(end),
        total_bytes: text.len(),
    }
}

fn search(text: &str, start: usize, room: usize, needle: &str) -> Page {
    let mut page = Page { excerpts: Vec::new(), next_offset: None, total_bytes: text.len() };
    let context = CONTEXT_BYTES.min(room.saturating_sub(needle.len()) / 2);
    let (mut used, mut shown_to) = (0, 0);
    for at in text[start..].match_indices(needle).map(|(index, _)| start + index) {
        let after = at + needle.len();
        if after <= shown_to {
            continue;
        }
        // The match's own line, as far as the context reaches.
        let before = &text[text.ceil_char_boundary(at.saturating_sub(context))..at];
        let from = at - before.rsplit('\n').next().map_or(0, str::len);
        let rest = &text[after..text.floor_char_boundary(after + context)];
        let to = (after + rest.find('\n').unwrap_or(rest.len())).min(end_within(text, from, room));
        if !page.excerpts.is_empty() && used + (to - from) > room {
            page.next_offset = Some(at);
            break;
        }
        page.excerpts.push(Excerpt { offset: from, text: text[from..to].into() });
        used += to - from + LABEL_BYTES;
        shown_to = to;
    }
    page
}

/// Takes at least one character, so that paging always moves on.
fn end_within(text: &str, start: usize, room: usize) -> usize {
    text.floor_char_boundary(start.saturating_add(room)).max(text.ceil_char_boundary(start + 1))
}

impl Page {
    fn render(&self) -> String {
        let excerpts =
            self.excerpts.iter().map(|Excerpt { offset, text }| format!("[at {offset}]\n{text}\n"));
        let next = match self.next_offset {
            Some(offset) => format!("For more, send offset {offset}"),
            None if self.excerpts.is_empty() => "No match".into(),
            None => "No more".into(),
        };
        format!("{}[{next}. The output has {} bytes.]", excerpts.collect::<String>(), self.total_bytes)
    }
}

pub(crate) struct Store {
    pub(crate) max_bytes: usize,
}

/// One thread's outputs under their call ids, oldest first.
#[derive(Default)]
struct ThreadOutputs {
    outputs: VecDeque<(String, Arc<str>)>,
    bytes: usize,
}

impl Store {
    pub(crate) fn get(&self, thread: &ThreadContext, id: &str) -> Result<Arc<str>, ToolError> {
        let stored = thread.data().get_or_default::<Mutex<ThreadOutputs>>();
        let stored = lock(&stored);
        let found = stored.outputs.iter().rfind(|(kept, _)| kept == id);
        found.map(|(_, text)| Arc::clone(text)).ok_or_else(|| {
            ToolError::respond(format!(
                "no output is kept under that id. Only the newest {} bytes of cut outputs are kept, and older ones \
                 are dropped. Send the id given at the end of a cut output, or make the original call again.",
                self.max_bytes
            ))
        })
    }
}

#[async_trait]
impl OutputStore for Store {
    async fn keep(&self, call: &ToolInvocation, text: String) -> Result<String, ToolError> {
        if !call.step().settings().role.allows(&NAME.into()) {
            return Ok("It was not kept.".into());
        }
        let Some(room) = self.max_bytes.checked_sub(text.len()) else {
            return Ok(format!("It is over the {} bytes that can be kept, so ask for less.", self.max_bytes));
        };
        let stored = call.thread().data().get_or_default::<Mutex<ThreadOutputs>>();
        let mut stored = lock(&stored);
        while stored.bytes > room
            && let Some((_, oldest)) = stored.outputs.pop_front()
        {
            stored.bytes -= oldest.len();
        }
        stored.bytes += text.len();
        stored.outputs.push_back((call.call_id().into(), text.into()));
        Ok(format!("To read or search it, call {} with the id {}.", NAME, serde_json::json!(call.call_id())))
    }
}
