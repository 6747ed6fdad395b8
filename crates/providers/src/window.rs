//! Asks a server for a model's context window. No request waits for the answer before it is sent.

mod listing;
mod truncation;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt};
use reqwest::Url;
use reqwest::header::ACCEPT;
use toolyard_extension_api::{ModelEvent, ModelInfo, ModelStream};
use toolyard_http::{Client, read_body};
use toolyard_lowering::Lowered;

use self::truncation::Truncation;
use crate::Provider;
use crate::endpoint::Endpoint;
use crate::quirks::Listing;

const PATIENCE: Duration = Duration::from_secs(2);
/// OpenRouter lists all its models at once.
const MAX_LISTING_BYTES: usize = 16 << 20;

type Answer = Shared<BoxFuture<'static, Option<u64>>>;

pub(crate) struct Window {
    lookup: Arc<Lookup>,
    source: Source,
    answer: OnceLock<Answer>,
    /// For a server that drops what does not fit, and says nothing.
    truncation: Option<Arc<Truncation>>,
}

/// Where the window in the model's facts comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Nowhere,
    Catalog,
    Host,
}

struct Lookup {
    listing: Listing,
    http: Client,
    url: Url,
    model: String,
}

impl Window {
    /// `None` if the server is not known to state one.
    pub(crate) fn new(provider: &Provider, endpoint: &Endpoint, model: &ModelInfo) -> Option<Self> {
        let listing = provider.quirks.listing?;
        let source = match model.context_window {
            None => Source::Nowhere,
            window if window == model.looked_up.and_then(|known| known.context_window) => Source::Catalog,
            Some(_) => Source::Host,
        };
        let url = listing.url(&endpoint.base, &model.name)?;
        Some(Self {
            lookup: Arc::new(Lookup { listing, http: endpoint.http.clone(), url, model: model.name.clone() }),
            source,
            answer: OnceLock::new(),
            truncation: listing
                .cure_for_truncation()
                .map(|cure| Arc::new(Truncation::new(&model.name, cure))),
        })
    }

    /// The events of a response that has just opened, with the window in its completion.
    pub(crate) async fn watch(&self, events: ModelStream, lowered: &Lowered<'_>) -> ModelStream {
        let source = self.source;
        let (events, answer) = match &self.truncation {
            // Asked each time: the window is that of the loaded model, and changes with a reload.
            Some(truncation) => {
                let answer = self.ask();
                (truncation.guard(events, lowered, answer.clone().await), answer)
            }
            None if source == Source::Host => return events,
            None => (events, self.answer.get_or_init(|| self.ask()).clone()),
        };
        let stated = events.then(move |mut event| {
            let answer = matches!(event, Ok(ModelEvent::Completed(_))).then(|| answer.clone());
            async move {
                if let (Ok(ModelEvent::Completed(completion)), Some(answer)) = (&mut event, answer) {
                    completion.context_window = match source {
                        Source::Nowhere => answer.await,
                        Source::Catalog => answer.now_or_never().flatten(),
                        Source::Host => None,
                    };
                }
                event
            }
        });
        stated.boxed()
    }

    fn ask(&self) -> Answer {
        let lookup = Arc::clone(&self.lookup);
        let task = tokio::spawn(async move { tokio::time::timeout(PATIENCE, lookup.run()).await.ok()? });
        task.map(|answer| answer.ok()?).boxed().shared()
    }
}

impl Lookup {
    /// A gateway may serve no listing, so a failure is no fault.
    async fn run(&self) -> Option<u64> {
        let request = self.http.get(self.url.clone()).header(ACCEPT, "application/json");
        let mut response = self.http.send(request).await.ok()?.error_for_status().ok()?;
        let body = read_body(&mut response, MAX_LISTING_BYTES).await.ok()?;
        self.listing.window(&body, &self.model).filter(|tokens| *tokens > 0)
    }
}
