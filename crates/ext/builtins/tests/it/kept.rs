use toolyard_agent::{Agent, Thread};
use toolyard_builtins::KeptOutputs;
use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{CallOutcome, NoArguments, Role, TruncationPolicy, json, tool_fn};
use toolyard_testkit::{Probe, Reply, ScriptedModel};

use crate::call;

const LIMIT: usize = 400;

fn agent(kept: KeptOutputs, text: &str, replies: impl IntoIterator<Item = Reply>) -> (Agent, ScriptedModel) {
    let model =
        ScriptedModel::new(replies).edit_info(|info| info.truncation_policy = TruncationPolicy::Bytes(LIMIT));
    let text = text.to_owned();
    let dump = tool_fn("dump", "Print a lot.", move |_: NoArguments, _| std::future::ready(Ok(text.clone())));
    (Agent::builder(model.clone()).extension(kept).tool(dump).build().unwrap(), model)
}

fn dump(id: &str) -> Reply {
    Reply::call("dump", json!({})).id(id)
}

/// A thread that has `text` kept under the id `big`.
async fn holding(text: &str) -> Thread {
    let thread = agent(KeptOutputs::new(), text, [dump("big"), Reply::text("Done.")]).0.thread();
    thread.run("Go").await.unwrap();
    thread
}

/// The excerpts of every page, none of which may be over the limit.
async fn page_through(thread: &Thread, mut arguments: Value) -> Vec<Value> {
    let mut excerpts = Vec::new();
    loop {
        let report = call(thread, "read_output", arguments.clone()).await;
        assert!(report.text().len() <= LIMIT, "{}", report.text());
        let page = report.value.unwrap();
        excerpts.extend(page["excerpts"].as_array().unwrap().iter().cloned());
        if page["next_offset"].is_null() {
            return excerpts;
        }
        arguments["offset"] = page["next_offset"].clone();
    }
}

#[tokio::test]
async fn the_model_finds_what_was_cut() {
    let text = format!("{0}error: disk full\n{0}", "fine\n".repeat(200));
    let read = |arguments| Reply::call("read_output", arguments);
    let reads = read(json!({"id": "big", "search": "disk"}))
        .and(read(json!({"id": "big", "offset": 1000, "max_bytes": 5})))
        .and(read(json!({"id": "big", "search": "Disk"})))
        .and(read(json!({"id": "big", "offset": 2017})));
    let (agent, model) = agent(KeptOutputs::new(), &text, [dump("big"), reads, Reply::text("Done.")]);
    agent.thread().run("Go").await.unwrap();
    let outputs = model.request(2).outputs();
    assert!(!outputs[0].contains("disk"));
    assert!(outputs[0].ends_with(r#"To read or search it, call read_output with the id "big".]"#));
    assert_eq!(
        outputs[1..],
        [
            "[at 1000]\nerror: disk full\n[No more. The output has 2017 bytes.]",
            "[at 1000]\nerror\n[For more, send offset 1005. The output has 2017 bytes.]",
            "[No match. The output has 2017 bytes.]",
            "offset 2017 is past the end: send one below 2017.",
        ]
    );
}

#[tokio::test]
async fn pages_of_any_size_add_up_to_the_whole_text() {
    let text = "aé漢🦀\r\n".repeat(60);
    let thread = holding(&text).await;
    for max_bytes in [1, 7, 100, u64::MAX] {
        let excerpts = page_through(&thread, json!({"id": "big", "max_bytes": max_bytes})).await;
        assert_eq!(
            excerpts.iter().map(|excerpt| excerpt["text"].as_str().unwrap()).collect::<String>(),
            text
        );
    }
    let inside_a_character =
        call(&thread, "read_output", json!({"id": "big", "offset": 4, "max_bytes": 3})).await;
    assert_eq!(inside_a_character.value.unwrap()["excerpts"], json!([{"offset": 3, "text": "漢"}]));
}

#[tokio::test]
async fn a_search_shows_every_match_even_in_one_long_line() {
    let text: String = (0..40).map(|gap| format!("{}needle", "漢".repeat(gap * 3))).collect();
    let thread = holding(&text).await;
    for max_bytes in [6, 50, 1000] {
        let excerpts =
            page_through(&thread, json!({"id": "big", "search": "needle", "max_bytes": max_bytes})).await;
        for (at, needle) in text.match_indices("needle") {
            let shows_it = |excerpt: &Value| {
                let inside = at.checked_sub(excerpt["offset"].as_u64().unwrap() as usize);
                inside.and_then(|inside| excerpt["text"].as_str()?.get(inside..inside + 6)) == Some(needle)
            };
            assert!(excerpts.iter().any(shows_it), "the match at {at}, in pages of {max_bytes}");
        }
    }
}

#[tokio::test]
async fn the_oldest_is_dropped_and_threads_keep_apart() {
    let replies = [dump("a").and(dump("b")).and(dump("c")), Reply::text("Done.")];
    let (agent, _) = agent(KeptOutputs::new().max_bytes(2000), &"x".repeat(1000), replies);
    let thread = agent.thread();
    thread.run("Go").await.unwrap();
    let dropped = call(&thread, "read_output", json!({"id": "a"})).await;
    assert!(dropped.text().starts_with("no output is kept under that id. Only the newest 2000 bytes"));
    for id in ["b", "c"] {
        assert_eq!(call(&thread, "read_output", json!({"id": id})).await.outcome, CallOutcome::Completed);
        assert_eq!(
            call(&agent.thread(), "read_output", json!({"id": id})).await.outcome,
            CallOutcome::Failed
        );
    }
}

#[tokio::test]
async fn no_id_is_promised_that_could_not_be_read() {
    let (small, _) = agent(KeptOutputs::new().max_bytes(999), &"x".repeat(1000), []);
    let text = call(&small.thread(), "dump", json!({})).await.text();
    assert!(text.ends_with("It is over the 999 bytes that can be kept, so ask for less.]"), "{text}");

    let (roomy, _) = agent(KeptOutputs::new(), &"x".repeat(1000), []);
    let narrow = roomy.thread_options().role(Role::new("narrow").only(["dump"])).start();
    assert!(call(&narrow, "dump", json!({})).await.text().ends_with("It was not kept.]"));
}

#[tokio::test]
async fn read_output_keeps_the_contract() {
    let (agent, _) = agent(KeptOutputs::new(), &"x".repeat(1000), []);
    let probe = Probe::of_thread(agent.thread_options());
    let id = call(probe.thread(), "dump", json!({})).await.call_id;
    let examples = [json!({"id": id}), json!({"id": id, "search": "x", "offset": 990})];
    probe.check_contract("read_output", examples).await.unwrap();
}
