//! A thread keeps its request encoded. That must change no byte, and a step must cost only what is new in it.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use serde_json::json;
use toolyard_extension_api::*;
use toolyard_providers::{Client, Provider, WireApi};
use toolyard_testkit::loopback::{Response, Server};

use crate::ask;

const APIS: [WireApi; 3] = [WireApi::Responses, WireApi::Chat, WireApi::Messages];
/// Some are never offered, and some have the same flat name.
const TOOLS: [&str; 7] = ["read", "a.b__c", "a__b.c", "a__b__c", "web.run", "bad name", "shop.refund"];

/// Refuses every request, and keeps the last body.
struct Recorder {
    server: Server,
    last: Arc<Mutex<Vec<u8>>>,
}

impl Recorder {
    fn start() -> Self {
        let last = Arc::<Mutex<Vec<u8>>>::default();
        let kept = Arc::clone(&last);
        let server = Server::start(move |request| {
            if request.method() == "POST" {
                request.body().clone_into(&mut kept.lock().unwrap());
            }
            Response::json(400, &json!({"error": {"message": "recorded"}}))
        });
        Self { server: server.unwrap(), last }
    }

    fn provider(&self, kind: Provider, api: WireApi) -> Provider {
        kind.base_url(self.server.url()).api_key("key").wire_api(api)
    }

    async fn body(&self, client: &Client, prompt: &Prompt) -> String {
        ask(client, prompt).await;
        String::from_utf8(std::mem::take(&mut self.last.lock().unwrap())).unwrap()
    }

    fn any_client(&self, rng: &mut Rng, api: WireApi) -> Client {
        let kinds = [Provider::new("test", ""), Provider::openai(), Provider::deepseek(), Provider::gemini()];
        let provider = self.provider(rng.choice(kinds).unwrap(), api).native_tools(rng.bool());
        let mut model = ModelInfo::new("model");
        (model.binds_reasoning, model.reserves_namespaces) = (rng.bool(), rng.bool());
        (model.use_responses_lite, model.supports_cache_breakpoints) = (rng.u8(..4) == 0, rng.bool());
        model.input_modalities = [Modality::Text, Modality::Image][..rng.usize(1..3)].to_vec();
        provider.short_call_ids(rng.u8(..4) == 0).client(model).unwrap()
    }
}

fn specs(rng: &mut Rng) -> Vec<ToolSpec> {
    let names = TOOLS[..5].iter().filter(|_| rng.u8(..3) == 0);
    ToolList::merge_namespaces(
        names.map(|name| ToolSpec::function(*name, "A tool.", Schema::no_parameters())),
    )
}

fn parts(rng: &mut Rng) -> Vec<ContentItem> {
    let part = |rng: &mut Rng| match rng.u8(..6) {
        0 => ContentItem::text(" "),
        1 => ContentItem::image("data:image/png;base64,AAAA"),
        _ => ContentItem::text(format!("text \"{}\"\n", rng.u16(..))),
    };
    (0..rng.u8(..3)).map(|_| part(rng)).collect()
}

fn message(rng: &mut Rng, role: MessageRole) -> ResponseItem {
    ResponseItem::Message(Message::new(role, parts(rng)))
}

fn reasoning(rng: &mut Rng, stamp: Option<&str>) -> ResponseItem {
    let mut fields = match rng.u8(..3) {
        0 => json!({"id": "rs", "encrypted_content": rng.u16(..).to_string()}),
        1 => json!({"reasoning_content": rng.u16(..).to_string()}),
        _ => json!({"messages_block": {"type": "thinking", "thinking": "Hm.", "signature": rng.u16(..)}}),
    };
    if let Some(stamp) = stamp {
        fields[OpaqueItem::BOUND_TO] = stamp.into();
    }
    ResponseItem::Reasoning(OpaqueItem::new(fields.as_object().unwrap().clone()))
}

/// The stamp that reasoning gets when it answers this prompt.
fn stamp(client: &Client, api: WireApi, prompt: &Prompt) -> Option<String> {
    use toolyard_lowering::{Lowering, Rules};
    let rules = [Rules::Responses, Rules::Chat, Rules::Messages][APIS.iter().position(|it| *it == api)?];
    let lowering = Lowering::new(client.provider(), client.model()).rules(rules);
    let blank = ResponseItem::Reasoning(OpaqueItem::new(serde_json::Map::new()));
    lowering.lower(&from_scratch(prompt)).lifter().lift_item(blank).bound_to().map(str::to_owned)
}

fn call_and_output(rng: &mut Rng) -> [ResponseItem; 2] {
    let id =
        rng.choice(["call_0".to_owned(), String::new(), format!("call_{}", rng.clone().u32(..))]).unwrap();
    match rng.u8(..6) {
        0 => [
            ResponseItem::ToolSearchCall(ToolSearchCall::new(&*id, json!({"query": "tools"}))),
            ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(
                id,
                specs(rng).iter().map(ToolSpec::to_json).collect(),
            )),
        ],
        1 => [
            ResponseItem::CustomToolCall(CustomToolCall::new(&*id, "patch", "raw")),
            ResponseItem::output(PayloadKind::Custom, id, "Done."),
        ],
        _ => [
            ResponseItem::function_call(&*id, rng.choice(TOOLS).unwrap(), rng.choice(["{}", "{"]).unwrap()),
            ResponseItem::output(PayloadKind::Function, id, parts(rng)),
        ],
    }
}

/// A response, its outputs and what follows. Now and then an output comes late, from `late`.
fn step(rng: &mut Rng, stamp: Option<&str>, late: &mut Vec<ResponseItem>) -> Vec<ResponseItem> {
    let (mut items, mut outputs) = (Vec::new(), Vec::from_iter(late.pop_if(|_| rng.bool())));
    for _ in 0..rng.u8(..4) {
        match rng.u8(..4) {
            0 => items.push(reasoning(rng, stamp)),
            1 => items.push(message(rng, MessageRole::Assistant)),
            _ => {
                let [call, output] = call_and_output(rng);
                items.push(call);
                if rng.u8(..20) == 0 { &mut *late } else { &mut outputs }.push(output);
            }
        }
    }
    rng.shuffle(&mut outputs);
    items.extend(outputs);
    for role in [MessageRole::Developer, MessageRole::User, MessageRole::Developer] {
        items.extend((rng.u8(..4) == 0).then(|| message(rng, role)));
    }
    items
}

/// An equal prompt that shares nothing with any earlier one.
fn from_scratch(prompt: &Prompt) -> Prompt {
    let mut copy = prompt.clone();
    (copy.input, copy.tools) = (prompt.input.iter().cloned().collect(), prompt.tools.to_vec().into());
    copy
}

#[tokio::test]
async fn a_kept_request_has_the_bytes_of_one_that_is_written_from_scratch() {
    let recorder = Recorder::start();
    for seed in 0..36 {
        let (rng, mut api) = (&mut Rng::with_seed(seed), APIS[seed as usize % 3]);
        let (mut client, mut late) = (recorder.any_client(rng, api), Vec::new());
        let mut prompt = Prompt::new(History::new(), specs(rng));
        let mut branch = History::new();
        for number in 0..50 {
            prompt.tool_choice = ToolChoice::Auto;
            match rng.u8(..40) {
                0 => prompt.input = prompt.input.iter().skip(prompt.input.len() / 2).cloned().collect(),
                1 => branch = prompt.input.clone(),
                2 => branch = prompt.input.fork(),
                3 => std::mem::swap(&mut branch, &mut prompt.input),
                4 => {
                    api = rng.choice(APIS).unwrap();
                    client = recorder.any_client(rng, api);
                }
                5 | 6 => prompt.tools = specs(rng).into(),
                7 => prompt.instructions = rng.bool().then(|| format!("Rule {}.", rng.u8(..)).into()),
                8 | 9 => prompt.tool_choice = ToolChoice::only(["read"]),
                _ => {}
            }
            for item in step(rng, stamp(&client, api, &prompt).as_deref(), &mut late) {
                let mut entry = HistoryEntry::new(item);
                entry.provider = entry.item.is_from_model().then(|| client.provider().id.clone());
                entry.failed = rng.u8(..8) == 0;
                prompt.input.push(entry);
            }
            let kept = recorder.body(&client, &prompt).await;
            assert!(serde_json::from_str::<serde_json::Value>(&kept).is_ok(), "seed {seed}: {kept}");
            assert_eq!(
                kept,
                recorder.body(&client, &from_scratch(&prompt)).await,
                "seed {seed}, step {number}"
            );
        }
    }
}

#[test]
fn a_step_of_a_long_thread_allocates_no_more_than_one_of_a_short_thread() {
    let recorder = Recorder::start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let found = ToolSpec::function("shop.refund", "Pays back.", Schema::no_parameters()).to_json();
    let add_step = |history: &mut History, searches: bool| {
        let id = format!("call_{}", history.len());
        history.extend(if searches {
            [
                ResponseItem::ToolSearchCall(ToolSearchCall::new(&*id, json!({"query": "refund"}))),
                ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(id, vec![found.clone()])),
            ]
        } else {
            [
                ResponseItem::function_call(&*id, "files.read", "{}"),
                ResponseItem::output(PayloadKind::Function, id, "line\n".repeat(20)),
            ]
        });
    };
    for (api, searches) in APIS.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let client = crate::client(recorder.provider(Provider::new("test", ""), api));
        let [short, long] = [10, 2000].map(|steps| {
            let mut prompt = crate::hello();
            (0..steps).for_each(|_| add_step(&mut prompt.input, false));
            // The least of several, since the first writes everything and a buffer sometimes doubles.
            let costs = (0..5).map(|_| {
                add_step(&mut prompt.input, searches);
                allocation_counter::measure(|| drop(runtime.block_on(ask(&client, &prompt)))).bytes_total
            });
            costs.min().unwrap()
        });
        assert!(recorder.last.lock().unwrap().len() > 500_000);
        assert!(long < short + 4096, "{api:?}: {long} bytes for a long thread, and {short} for a short one");
    }
}
