//! What a request says, by server and model.

mod choices;
mod extra_body;
mod roles;
mod schemas;
mod servers;
mod settings;

use toolyard_providers::WireApi;

use crate::*;

const APIS: [WireApi; 3] = [WireApi::Responses, WireApi::Chat, WireApi::Messages];

/// A client, and a server that refuses with each of `refusals` and then answers.
struct Wire {
    server: Server,
    client: Client,
}

struct Sent {
    /// The last body.
    body: Value,
    events: Vec<ModelEvent>,
}

impl Wire {
    async fn new(provider: Provider, model: ModelInfo, refusals: &[&str]) -> Self {
        let end = match format!("{provider:?}") {
            shown if shown.contains("wire_api: Chat") => crate::chat_streams::stop("stop"),
            shown if shown.contains("wire_api: Responses") => completed(),
            _ => json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        };
        Self::answering(provider, model, refusals, Reply::events([end])).await
    }

    async fn answering(provider: Provider, model: ModelInfo, refusals: &[&str], answer: Reply) -> Self {
        let refusal = |text: &&str| Reply::status(400, "", json!({"error": {"message": text}}));
        let server = Server::start(refusals.iter().map(refusal).chain(vec![answer; 8])).await;
        let client = provider.base_url(&server.url).api_key("key").client(model).unwrap();
        Self { server, client }
    }

    fn with(self, set: impl FnOnce(Client) -> Client) -> Self {
        Self { client: set(self.client), ..self }
    }

    async fn send(&self, prompt: &Prompt) -> Sent {
        let (events, error) = ask(&self.client, prompt).await;
        assert_eq!(error, None);
        Sent { body: self.bodies().pop().unwrap(), events }
    }

    async fn error(&self, prompt: &Prompt) -> String {
        let error = ask(&self.client, prompt).await.1.unwrap();
        assert_eq!(error.kind(), ModelErrorKind::InvalidRequest);
        error.to_string()
    }

    fn bodies(&self) -> Vec<Value> {
        let bodies = self.server.requests().into_iter().map(|request| request.body);
        bodies.filter(|body| body.get("stream").is_some()).collect()
    }
}

impl Sent {
    fn warnings(&self) -> String {
        let warnings = self.events.iter().filter_map(|event| match event {
            ModelEvent::Diagnostic(diagnostic) => Some(&*diagnostic.message),
            _ => None,
        });
        warnings.collect::<Vec<_>>().join("\n")
    }

    fn says(&self, words: &str) -> bool {
        self.body.to_string().contains(words)
    }
}

async fn sent(provider: Provider, prompt: &Prompt) -> Sent {
    Wire::new(provider, model(None), &[]).await.send(prompt).await
}

fn unknown(api: WireApi) -> Provider {
    Provider::new("test", "").wire_api(api)
}

fn model(form: Option<ReasoningForm>) -> ModelInfo {
    let mut model = ModelInfo::new("model");
    model.reasoning_form = form;
    model.context_window = Some(1_000_000);
    model
}

fn with_tools() -> Prompt {
    let specs =
        ["read", "clock.now"].map(|name| ToolSpec::function(name, "A tool.", Schema::no_parameters()));
    let mut prompt = Prompt::new(hello().input, specs.to_vec());
    prompt.parallel_tool_calls = true;
    prompt
}

fn choosing(choice: ToolChoice) -> Prompt {
    let mut prompt = with_tools();
    prompt.tool_choice = choice;
    prompt
}
