use toolyard_agents::{Agents, MULTI_AGENT_V2};
use toolyard_extension_api::{ModelErrorKind, ResponseItem, serde_json::Value};
use toolyard_testkit::{Agent, Probe, Reply, Request, ScriptedModel, json};

/// Obeys its latest message: `hang`, `fail`, or `call TOOL JSON` and then `hang` or an answer. It echoes any other.
pub(crate) fn model() -> ScriptedModel {
    crate::recorder::record();
    ScriptedModel::new([Reply::from_fn(obey).repeated()])
}

fn obey(request: &Request) -> Reply {
    let text = request.user_text();
    let payload = text.split_once("Payload:\n").map(|(_, payload)| parse(payload));
    let text = payload.as_ref().and_then(Value::as_str).unwrap_or(&text);
    let called = request.items().last().is_some_and(|item| item.output_kind().is_some());
    match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["hang"] => Reply::hang(),
        ["fail"] => Reply::refuse(ModelErrorKind::InvalidRequest, "no such luck"),
        ["call", ..] if called => Reply::hang(),
        ["call", tool, arguments] => Reply::raw_call(tool, arguments),
        _ => Reply::text(format!("echo {text}")),
    }
}

pub(crate) fn parse(text: &str) -> Value {
    text.parse().unwrap()
}

/// The test plays the parent's calls, and the model everything else.
pub(crate) struct Team {
    pub(crate) probe: Probe,
    pub(crate) model: ScriptedModel,
    namespace: &'static str,
}

impl Team {
    pub(crate) fn v1(agents: Agents) -> Self {
        let model = model();
        let probe = Probe::new(Agent::builder(model.clone()).extension(agents));
        Self { probe, model, namespace: "multi_agent_v1" }
    }

    pub(crate) fn v2(agents: Agents) -> Self {
        let team = Self::v1(agents);
        team.probe.thread().set_feature(MULTI_AGENT_V2, true);
        Self { namespace: "collaboration", ..team }
    }

    pub(crate) fn name(&self, tool: &str) -> String {
        format!("{}.{tool}", self.namespace)
    }

    pub(crate) async fn text(&self, tool: &str, arguments: Value) -> String {
        self.probe.call(&*self.name(tool), arguments).await.text()
    }

    pub(crate) async fn json(&self, tool: &str, arguments: Value) -> Value {
        let text = self.text(tool, arguments).await;
        text.parse().map_err(|_| text).unwrap()
    }

    pub(crate) async fn spawn(&self, message: &str) -> String {
        self.json("spawn_agent", json!({"message": message})).await["agent_id"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn outcome(&self, id: &str) -> Value {
        self.json("wait_agent", json!({"targets": [id]})).await["status"][id].clone()
    }

    /// The user messages that the parent's model reads beside a new prompt.
    pub(crate) async fn news(&self) -> Vec<String> {
        self.probe.thread().run("News?").await.unwrap();
        messages(&self.model.last_request()).into_iter().filter(|text| text != "News?").collect()
    }
}

pub(crate) fn messages(request: &Request) -> Vec<String> {
    let text = |item| if let ResponseItem::Message(message) = item { Some(message.text()) } else { None };
    request.items().into_iter().filter_map(text).collect()
}
