use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;
use toolyard_extension_api::{ModelErrorKind as Kind, ModelEvent, ModelStream};
use toolyard_lowering::Lifter;

use crate::api::Decoder;
use crate::failure::Failure;
use crate::provider::Limits;
use crate::transport::Transport;

/// The lifted events of a response, which end with a completion or an error.
pub(crate) fn read(
    response: Response,
    decoder: Box<dyn Decoder>,
    lifter: Lifter,
    transport: Arc<Transport>,
) -> ModelStream {
    let events = server_sent_events(response, transport.limits);
    let batches = stream::try_unfold(Some(Reader { events, decoder, lifter, transport }), |reader| async {
        let Some(mut reader) = reader else { return Ok(None) };
        let batch = reader.next().await.map_err(|failure| reader.transport.report(failure))?;
        if !matches!(batch.last(), Some(ModelEvent::Completed(_))) {
            return Ok(Some((batch, Some(reader))));
        }
        reader.transport.drain(reader.events.for_each(|_| async {}));
        Ok(Some((batch, None)))
    });
    batches.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten().boxed()
}

struct Reader {
    events: BoxStream<'static, Result<Sse, Failure>>,
    decoder: Box<dyn Decoder>,
    lifter: Lifter,
    transport: Arc<Transport>,
}

impl Reader {
    async fn next(&mut self) -> Result<Vec<ModelEvent>, Failure> {
        let ended = || Failure::new(Kind::BrokenStream, "the stream ended before the response was complete");
        let event = self.events.next().await.ok_or_else(ended)??;
        let mut batch = Vec::new();
        if let Some(data) = event.data.as_deref().map(str::trim).filter(|data| !data.is_empty()) {
            self.decoder.decode(event.event.as_deref(), data, &mut batch)?;
        }
        Ok(batch.into_iter().filter_map(|event| self.lifter.lift(event)).collect())
    }
}

fn server_sent_events(response: Response, limits: Limits) -> BoxStream<'static, Result<Sse, Failure>> {
    let Limits { idle_timeout, max_event_bytes, .. } = limits;
    let too_large = move || {
        Failure::new(Kind::InvalidResponse, format!("an event is over the limit of {max_event_bytes} bytes"))
    };
    // The parser asks for a chunk only when it has no whole event, so these bytes belong to one.
    let unparsed = Arc::new(AtomicUsize::new(0));
    let chunks =
        stream::try_unfold((response, Arc::clone(&unparsed)), move |(mut response, unparsed)| async move {
            if unparsed.load(Relaxed) > max_event_bytes {
                return Err(too_large());
            }
            let chunk =
                timeout(idle_timeout, response.chunk()).await.map_err(|_| Failure::silence(idle_timeout))?;
            Ok(chunk.map_err(Failure::network)?.map(|chunk| {
                unparsed.fetch_add(chunk.len(), Relaxed);
                (chunk, (response, unparsed))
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
