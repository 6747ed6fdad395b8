use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;
use toolyard_extension_api::{ModelErrorKind as Kind, ModelEvent, ModelInfo, ModelStream};
use toolyard_lowering::Lifter;

use crate::api::{self, Decoder};
use crate::failure::Failure;
use crate::transport::Transport;
use crate::{Provider, WireApi};

/// The lifted events of a response, which end with a completion or an error.
pub(crate) fn read(
    response: Response,
    decoder: Box<dyn Decoder>,
    lifter: Lifter,
    transport: Arc<Transport>,
) -> ModelStream {
    let idle = transport.limits.idle_timeout;
    let chunks = stream::try_unfold(response, move |mut response| async move {
        let chunk = timeout(idle, response.chunk()).await.map_err(|_| Failure::silence(idle))?;
        Ok(chunk.map_err(Failure::network)?.map(|chunk| (chunk, response)))
    });
    let events = server_sent_events(chunks.boxed(), transport.limits.max_event_bytes);
    let batches = stream::unfold(Some((Reader { events, decoder }, lifter, transport)), |state| async {
        let (mut reader, mut lifter, transport) = state?;
        let mut events = Vec::new();
        let flow = reader.next(&mut events).await;
        let mut batch: Vec<_> = events.into_iter().filter_map(|event| lifter.lift(event)).map(Ok).collect();
        match flow {
            Ok(Flow::Open) => return Some((batch, Some((reader, lifter, transport)))),
            Ok(Flow::Completed) => transport.drain(reader.events.for_each(|_| async {})),
            Ok(Flow::Ended) => {}
            Err(failure) => batch.push(Err(transport.report(failure))),
        }
        Some((batch, None))
    });
    batches.flat_map(stream::iter).boxed()
}

/// Feeds the chunks of a response's body to an API's stream assembly, with no runtime. For fuzzers and tests.
///
/// Returns the events, not lifted, and the kind of the error that ended them, if one did.
pub fn assemble<'a>(
    wire_api: WireApi,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<ModelEvent>, Option<Kind>) {
    let provider = Provider::new("", "").wire_api(wire_api);
    let chunks: Vec<_> = chunks.into_iter().map(Bytes::copy_from_slice).map(Ok).collect();
    let mut reader = Reader {
        events: server_sent_events(stream::iter(chunks).boxed(), provider.limits.max_event_bytes),
        decoder: api::select(&provider, &ModelInfo::default()).decoder(),
    };
    let mut events = Vec::new();
    loop {
        // Every chunk is at hand, so nothing waits.
        match reader.next(&mut events).now_or_never() {
            None | Some(Ok(Flow::Open)) => {}
            Some(Ok(Flow::Completed | Flow::Ended)) => return (events, None),
            Some(Err(failure)) => return (events, Some(failure.kind)),
        }
    }
}

struct Reader {
    events: BoxStream<'static, Result<Sse, Failure>>,
    decoder: Box<dyn Decoder>,
}

enum Flow {
    Open,
    /// The response is complete, and the end of the body is still to be read.
    Completed,
    /// The response is complete, and its body has ended or broken.
    Ended,
}

impl Reader {
    /// Reads one event. What it adds to `out` counts even if it fails.
    async fn next(&mut self, out: &mut Vec<ModelEvent>) -> Result<Flow, Failure> {
        let completed = |out: &[ModelEvent]| matches!(out.last(), Some(ModelEvent::Completed(_)));
        let ended = || Failure::new(Kind::BrokenStream, "the stream ended before the response was complete");
        match self.events.next().await.unwrap_or_else(|| Err(ended())) {
            Ok(event) => {
                if let Some(data) = event.data.as_deref().map(str::trim).filter(|data| !data.is_empty()) {
                    self.decoder.decode(event.event.as_deref(), data, out)?;
                }
                Ok(if completed(out) { Flow::Completed } else { Flow::Open })
            }
            Err(failure) => {
                if failure.kind == Kind::BrokenStream {
                    self.decoder.finish(out);
                }
                if completed(out) { Ok(Flow::Ended) } else { Err(failure) }
            }
        }
    }
}

fn server_sent_events(
    chunks: BoxStream<'static, Result<Bytes, Failure>>,
    max_event_bytes: usize,
) -> BoxStream<'static, Result<Sse, Failure>> {
    let too_large = move || {
        Failure::new(Kind::InvalidResponse, format!("an event is over the limit of {max_event_bytes} bytes"))
    };
    // The parser asks for a chunk only when it has no whole event, so these bytes belong to one.
    let unparsed = Arc::new(AtomicUsize::new(0));
    let chunks =
        stream::try_unfold((chunks, Arc::clone(&unparsed)), move |(mut chunks, unparsed)| async move {
            if unparsed.load(Relaxed) > max_event_bytes {
                return Err(too_large());
            }
            Ok(chunks.try_next().await?.map(|chunk| {
                unparsed.fetch_add(chunk.len(), Relaxed);
                (chunk, (chunks, unparsed))
            }))
        });
    // Some servers leave out the blank line after their last event.
    let chunks = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let events = SseByteStream::new(chunks).map(move |event| {
        unparsed.store(0, Relaxed);
        match event {
            Ok(event) if event.data.as_ref().is_some_and(|data| data.len() > max_event_bytes) => {
                Err(too_large())
            }
            Ok(event) => Ok(event),
            Err(sse_stream::Error::Body(error)) => Err(match error.downcast() {
                Ok(failure) => *failure,
                Err(error) => Failure::new(Kind::BrokenStream, error.to_string()),
            }),
            Err(error) => Err(Failure::new(Kind::BrokenStream, error.to_string())),
        }
    });
    events.boxed()
}
