use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use reqwest::Response;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use toolyard_extension_api::{ModelErrorKind as Kind, ModelEvent, ModelInfo, ModelStream};
use toolyard_lowering::Lifter;

use crate::api::Decoder;
use crate::apis::select;
use crate::classify::is_error;
use crate::failure::Failure;
use crate::framing::{Frame, Framer};
use crate::inline::with_quoted_arguments;
use crate::limits::Limits;
use crate::sink::Sink;
use crate::surrogates::mend;
use crate::transport::Transport;
use crate::{Provider, WireApi};

/// The lifted events of a response, which end with a completion or an error.
pub(crate) fn read(
    response: Response,
    decoder: Box<dyn Decoder>,
    lifter: Lifter,
    transport: Arc<Transport>,
) -> ModelStream {
    let reader = Reader::new(decoder, transport.limits);
    let batches = stream::unfold(Some((response, reader, lifter, transport)), |state| async {
        let (mut response, mut reader, mut lifter, transport) = state?;
        let flow = next_content(&mut response, &mut reader, transport.limits).await;
        let events = mem::take(&mut reader.sink.events).into_iter().filter_map(|event| match event {
            ModelEvent::Diagnostic(mut diagnostic) => {
                diagnostic.message = transport.fit_to_show(diagnostic.message);
                Some(ModelEvent::Diagnostic(diagnostic))
            }
            event => lifter.lift(event),
        });
        let mut batch: Vec<_> = events.map(Ok).collect();
        match flow {
            Ok(Flow::Open) => return Some((batch, Some((response, reader, lifter, transport)))),
            Ok(Flow::Completed) => {
                transport.drain(async move { while let Ok(Some(_)) = response.chunk().await {} });
            }
            Ok(Flow::Ended) => {}
            Err(failure) => batch.push(Err(transport.report(failure))),
        }
        Some((batch, None))
    });
    batches.flat_map(stream::iter).boxed()
}

/// Reads until there is content. The clock starts here, so a host that is slow to ask loses no time.
async fn next_content(response: &mut Response, reader: &mut Reader, limits: Limits) -> Result<Flow, Failure> {
    let (started, progress) = (Instant::now(), reader.sink.progress());
    // Whether the last chunk added to an event that has not ended. Only its end tells if it is content.
    let mut growing = false;
    loop {
        let left =
            if growing { Duration::MAX } else { limits.content_timeout.saturating_sub(started.elapsed()) };
        let chunk = match timeout(left.min(limits.idle_timeout), response.chunk()).await {
            Ok(Ok(Some(chunk))) if !left.is_zero() => chunk,
            Ok(Ok(None)) => return reader.end(),
            Ok(Err(error)) => return reader.broke(Failure::network(error)),
            Err(_) if limits.idle_timeout <= left => {
                return reader.broke(Failure::silence(limits.idle_timeout));
            }
            _ => return reader.broke(Failure::silence(limits.content_timeout)),
        };
        let (frames, unfinished) = (reader.frames, reader.framer.unfinished());
        let flow = reader.push(&chunk)?;
        if flow != Flow::Open || reader.sink.progress() != progress || !reader.sink.events.is_empty() {
            return Ok(flow);
        }
        growing = reader.frames == frames && reader.framer.unfinished() > unfinished;
    }
}

/// Decodes the body of a recorded response, with no runtime.
///
/// Returns the events, not lifted, and the kind of the error that ended them, if one did.
pub fn assemble<'a>(
    wire_api: WireApi,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<ModelEvent>, Option<Kind>) {
    let provider = Provider::new("", "").wire_api(wire_api);
    let mut reader = Reader::new(select(&provider, &ModelInfo::default()).decoder(), provider.limits);
    let last =
        chunks.into_iter().map(|chunk| reader.push(chunk)).find(|flow| !matches!(flow, Ok(Flow::Open)));
    let failure = last.unwrap_or_else(|| reader.end()).err();
    (reader.sink.events, failure.map(|failure| failure.kind))
}

/// From the bytes of a body to its events. What it has added to its sink counts even if it fails.
struct Reader {
    framer: Framer,
    frames: usize,
    decoder: Box<dyn Decoder>,
    sink: Sink,
}

#[derive(PartialEq, Eq)]
enum Flow {
    Open,
    /// The response is complete, and the end of the body is still to be read.
    Completed,
    /// The response is complete, and its body has ended or broken.
    Ended,
}

impl Reader {
    fn new(decoder: Box<dyn Decoder>, limits: Limits) -> Self {
        Self { framer: Framer::new(limits), frames: 0, decoder, sink: Sink::new(limits) }
    }

    fn push(&mut self, chunk: &[u8]) -> Result<Flow, Failure> {
        let result = self.framer.push(chunk, &mut |frame| {
            self.frames += 1;
            decode(&mut *self.decoder, frame, &mut self.sink)
        });
        // Whatever follows the completion is no part of the response.
        if is_complete(&self.sink) { Ok(Flow::Completed) } else { result.map(|()| Flow::Open) }
    }

    fn end(&mut self) -> Result<Flow, Failure> {
        self.framer.finish(&mut |frame| decode(&mut *self.decoder, frame, &mut self.sink))?;
        self.broke(Failure::new(Kind::BrokenStream, "the stream ended before the response was complete"))
    }

    fn broke(&mut self, failure: Failure) -> Result<Flow, Failure> {
        if failure.kind == Kind::BrokenStream && !is_complete(&self.sink) {
            self.decoder.finish(&mut self.sink);
        }
        if is_complete(&self.sink) { Ok(Flow::Ended) } else { Err(failure) }
    }
}

fn is_complete(sink: &Sink) -> bool {
    matches!(sink.events.last(), Some(ModelEvent::Completed(_)))
}

fn decode(decoder: &mut dyn Decoder, frame: Frame<'_>, sink: &mut Sink) -> Result<(), Failure> {
    if is_complete(sink) {
        return Ok(());
    }
    let (Frame::Event { data, .. } | Frame::Document(data)) = frame;
    let (data, halves) = mend(data);
    sink.halves = halves;
    let data = with_quoted_arguments(&data)?;
    let before = sink.events.len();
    let result = match frame {
        Frame::Event { name, .. } => decoder.decode(name, &data, sink),
        Frame::Document(_) => decode_document(decoder, &data, sink),
    };
    // Nothing of an event that passes the limit is used.
    sink.check().inspect_err(|_| sink.events.truncate(before)).and(result)
}

fn decode_document(decoder: &mut dyn Decoder, json: &str, sink: &mut Sink) -> Result<(), Failure> {
    let body: Value = serde_json::from_str(json).map_err(|error| Failure::malformed(&error))?;
    let body = body.get(0).unwrap_or(&body);
    if is_error(body) {
        return Err(Failure::from_server(None, body));
    }
    decoder.decode_whole(body, sink)
}
