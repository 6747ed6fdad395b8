//! Checks against real data: response streams cut at random bytes, MCP tools and search queries.

pub(crate) mod mcp;
mod search;
mod typescript;

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use toolyard_extension_api::{
    History, ModelClient, ModelEvent, ModelInfo, Prompt, ResponseItem, StopReason, ToolList,
};
use toolyard_providers::{Provider, WireApi};
use toolyard_testkit::loopback::{Response, Server};

/// The longest chunk of each replay. Its place in the list is the seed.
const LONGEST_CHUNKS: [usize; 8] = [usize::MAX, 3, 16, 64, 256, 1024, 4096, 16_384];

/// What a client should get from a stream: the content of a `NAME.expected.json`.
#[derive(Debug, Default, PartialEq, Deserialize)]
struct Outcome {
    calls: Vec<Call>,
    text: String,
    end: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Call {
    call_id: String,
    name: String,
    namespace: Option<String>,
    kind: Option<String>,
    arguments: String,
}

impl Call {
    /// A call that the client must run.
    fn of(item: &ResponseItem) -> Option<Self> {
        let tool = item.tool_name().filter(|_| !item.is_incomplete())?;
        let (kind, arguments) = match item {
            ResponseItem::FunctionCall(call) => (None, call.arguments.clone()),
            ResponseItem::CustomToolCall(call) => (Some("custom"), call.input.clone()),
            ResponseItem::ToolSearchCall(call) => (Some("tool_search"), call.arguments.to_string()),
            _ => return None,
        };
        Some(Self {
            call_id: item.call_id()?.to_owned(),
            name: tool.name().to_owned(),
            namespace: tool.namespace().map(str::to_owned),
            kind: kind.map(str::to_owned),
            arguments,
        })
    }
}

impl Outcome {
    /// Makes JSON arguments compare by value. Blank ones run as `{}`.
    fn normalised(mut self) -> Self {
        for call in self.calls.iter_mut().filter(|call| call.kind.as_deref() != Some("custom")) {
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            } else if let Ok(mut value) = serde_json::from_str::<Value>(&call.arguments) {
                value.sort_all_objects();
                call.arguments = value.to_string();
            }
        }
        self
    }
}

pub(crate) fn run(data: &Path) -> anyhow::Result<()> {
    streams(data).and(mcp::run(data)).and(typescript::run(data)).and(search::run(data))
}

fn streams(data: &Path) -> anyhow::Result<()> {
    let folder = data.join("streams");
    let entries = fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sse")));
    paths.sort();

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut matched, mut failed) = (0, 0);
    for path in &paths {
        let name = path.file_stem().unwrap_or_default().display();
        match runtime.block_on(check(path)) {
            Ok(calls) => {
                matched += 1;
                println!("ok    {name} (calls: {calls})");
            }
            Err(error) => {
                failed += 1;
                println!("FAIL  {name}: {error:#}");
            }
        }
    }
    let (total, ways) = (matched + failed, LONGEST_CHUNKS.len());
    println!("{matched} of {total} streams match, each cut {ways} ways");
    ensure!(total > 0, "found no stream to replay in {}", folder.display());
    ensure!(failed == 0, "{failed} of {total} streams do not give what is expected");
    Ok(())
}

/// The number of calls in a stream that matches.
async fn check(path: &Path) -> anyhow::Result<usize> {
    let expectation = path.with_extension("expected.json");
    let unreadable = || format!("cannot read {}", expectation.display());
    let text = fs::read_to_string(&expectation).with_context(unreadable)?;
    let expected: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(unreadable)?;
    let api = WireApi::deserialize(&expected["api"]).with_context(unreadable)?;
    let expected = Outcome::deserialize(expected).with_context(unreadable)?.normalised();
    let recording = fs::read(path)?;
    for (seed, longest) in (0..).zip(LONGEST_CHUNKS) {
        let (outcome, error) = replay(api, chunked(&recording, seed, longest)).await?;
        if outcome != expected {
            bail!("with seed {seed}\n  expected {expected:?}\n  got      {outcome:?} {error}");
        }
    }
    Ok(expected.calls.len())
}

/// An HTTP response with one chunk for each piece, so the client reads them apart however they travel.
fn chunked(mut recording: &[u8], seed: u64, longest: usize) -> Response {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut response = Response::event_stream();
    while !recording.is_empty() {
        let (piece, rest) = recording.split_at(random.usize(1..=longest).min(recording.len()));
        (response, recording) = (response.chunk(piece), rest);
    }
    response
}

/// What the client makes of a response, and the message of the error that ended it, if one did.
async fn replay(api: WireApi, response: Response) -> anyhow::Result<(Outcome, String)> {
    let server = Server::start(move |_| response.clone())?;
    let provider = Provider::new("recording", server.url());
    let client = provider.wire_api(api).request_max_retries(0).client(ModelInfo::new("recorded"))?;

    let mut events = client.stream(&Prompt::new(History::new(), ToolList::default())).await?;
    let (mut outcome, mut deltas, mut message) = (Outcome::default(), String::new(), String::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(ModelEvent::TextDelta(delta)) => deltas += &delta,
            Ok(ModelEvent::Item(ResponseItem::Message(item))) => {
                let streamed = std::mem::take(&mut deltas);
                ensure!(streamed.is_empty() || streamed == item.text(), "a message differs from its deltas");
                outcome.text += &item.text();
            }
            Ok(ModelEvent::Item(item)) => outcome.calls.extend(Call::of(&item)),
            Ok(ModelEvent::Completed(end)) if end.stop != StopReason::Finished => {
                outcome.end = Some("truncated".into());
            }
            Ok(_) => {}
            Err(error) => (outcome.end, message) = (Some("error".into()), error.to_string()),
        }
    }
    outcome.text += &deltas;
    Ok((outcome.normalised(), message))
}
