use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use toolyard_imagegen::{IMAGE_GENERATION, ImageGen};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::serde_json::Value;
use toolyard_testkit::{
    Agent, AgentBuilder, ApprovalRequest, Approver, Decision, ProviderInfo, Reply, ScriptedModel,
    ToolInvocation, ToolShapes, async_trait, json,
};

pub(crate) const TOOL: &str = "image_gen.imagegen";
pub(crate) const KEY: &str = "sk-secret-key";
pub(crate) const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\x00\x00\x00\x0dIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x06\x00\x00\x00\x1f\x15\xc4\x89\x00\x00\x00\x0d\
    IDATx\xdacd\xf8\xcfP\x0f\x00\x03\x86\x01\x80Z4\x7dk\x00\x00\x00\x00IEND\xaeB\x60\x82";

pub(crate) fn model(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    ScriptedModel::new(replies).with_provider(ProviderInfo::new("openai", ToolShapes::Native))
}

pub(crate) fn agent(model: ScriptedModel, images: ImageGen) -> AgentBuilder {
    Agent::builder(model)
        .extension(images)
        .feature(IMAGE_GENERATION, true)
        .capability::<dyn Approver>(Person::saying(Decision::Allow))
}

/// Gives every question this answer, and keeps its reason.
pub(crate) struct Person(pub(crate) Decision, pub(crate) Mutex<Vec<String>>);

impl Person {
    pub(crate) fn saying(decision: Decision) -> Arc<Self> {
        Arc::new(Self(decision, Mutex::default()))
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        self.1.lock().unwrap().push(request.reason.clone());
        tokio::task::yield_now().await;
        self.0.clone()
    }
}

pub(crate) fn data_url(format: &str, bytes: &[u8]) -> String {
    format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes))
}

pub(crate) fn made(bytes: &[u8]) -> Value {
    json!({"created": 1, "output_format": "png", "data": [{"b64_json": BASE64_STANDARD.encode(bytes)}]})
}

/// An extension whose server gives every request this answer, and the head and body of each request.
pub(crate) fn serve(status: &'static str, answer: Value) -> (ImageGen, Receiver<(Vec<String>, Value)>) {
    let mut lines = status.lines();
    let response = Response::json(lines.next().unwrap()[..3].parse().unwrap(), &answer);
    let headers = lines.map(|line| line.split_once(": ").unwrap());
    let response = headers.fold(response, |response, (name, value)| response.header(name, value));
    let (sender, requests) = channel();
    let server = Server::start(move |request| {
        let line = format!("{} {} HTTP/1.1", request.method(), request.target());
        let headers = request.headers().map(|(name, value)| format!("{name}: {value}"));
        let _ = sender.send((std::iter::once(line).chain(headers).collect(), request.json()));
        response.clone()
    });
    (ImageGen::new().api_key(KEY).base_url(server.unwrap().detach() + "/v1"), requests)
}
