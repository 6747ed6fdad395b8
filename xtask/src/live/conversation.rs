//! A thread of the library whose one tool tells the weather. It prints what happens, and keeps each prompt.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::lowering::Lowering;
use toolyard::providers::Client;
use toolyard::search::Search;
use toolyard::threads::TurnInput;
use toolyard::{
    Agent, JsonSchema, ModelClient, ModelError, ModelInfo, ModelStream, Prompt, ProviderInfo, Schema, Thread,
    ToolExposure, TurnError, async_trait, schemars, tool_fn,
};

use super::target::{MAX_STEPS, Target};
use super::transcript::{self, last_success};
use super::verdict::FellShort;

pub(super) const WEATHER: &str = "get_weather";
/// It names the tool, because a tiny model that is only asked makes the weather up.
pub(super) const QUESTION: &str = "Use the get_weather tool to get the weather in Paris.";
/// No guess for Paris.
pub(super) const CELSIUS: u8 = 47;

#[derive(Deserialize, JsonSchema)]
struct Place {
    city: String,
}

pub(super) struct Conversation {
    thread: Thread,
    model: Arc<Watched>,
}

/// A turn that completed.
pub(super) struct Exchange {
    pub(super) answer: String,
    pub(super) events: Vec<Value>,
    pub(super) prompts: Vec<Prompt>,
}

impl Conversation {
    pub(super) fn new(target: &Target<'_>, exposure: ToolExposure) -> Result<Self> {
        let weather = tool_fn(WEATHER, "Get the weather in a city.", |place: Place, _| async move {
            Ok(format!("It is {CELSIUS} degrees Celsius in {}.", place.city))
        });
        let model = Arc::new(Watched { client: target.client()?, prompts: Mutex::default() });
        let agent = Agent::builder(Arc::clone(&model)).tool(weather.with_exposure(exposure));
        Ok(Self { thread: agent.extension(Search::new()).max_steps(MAX_STEPS).build()?.thread(), model })
    }

    pub(super) async fn ask(&self, text: &str, schema: Option<Schema>) -> Result<Exchange> {
        println!("user: {text}");
        let input = schema.into_iter().fold(TurnInput::from(text), TurnInput::with_output_schema);
        let (mut turn, mut events) = (self.thread.start(input), Vec::new());
        while let Some(event) = turn.next_event().await {
            let event = json!(event);
            transcript::print(&event);
            events.push(event);
        }
        let answer = match turn.finish().await {
            Err(TurnError::StepLimit { .. }) => Err(FellShort("it did not stop calling tools".into()))?,
            answer => answer?.text,
        };
        let prompts = std::mem::take(&mut *self.model.prompts.lock().unwrap_or_else(PoisonError::into_inner));
        ensure!(!prompts.is_empty(), "the turn made no request");
        Ok(Exchange { answer, events, prompts })
    }

    /// Whether the model could see `tool` in the request that was made of `prompt`.
    pub(super) fn offered(&self, prompt: &Prompt, tool: &str) -> bool {
        let lowering = Lowering::new(self.model.provider(), self.model.model());
        lowering.lower(prompt).wire_name(&tool.into()).is_some()
    }
}

impl Exchange {
    pub(super) fn called(&self, tool: &str) -> bool {
        last_success(&self.events, tool).is_some()
    }
}

struct Watched {
    client: Client,
    prompts: Mutex<Vec<Prompt>>,
}

#[async_trait]
impl ModelClient for Watched {
    fn model(&self) -> &ModelInfo {
        self.client.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.client.provider()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        self.prompts.lock().unwrap_or_else(PoisonError::into_inner).push(prompt.clone());
        self.client.stream(prompt).await
    }
}
