use std::fs;

use toolyard_extension_api::EventKind;
use toolyard_search::{Lexical, Ranker, Search};
use toolyard_testkit::Probe;

use super::*;
use crate::support::{Shelf, found};

#[tokio::test]
async fn meaning_finds_what_words_miss() {
    let folder = folder();
    assert_eq!(first(&Finder::new(&Lexical::new(), tools()), "rain"), None);
    let (finder, _) = settled(local(&folder), tools()).await;
    for (query, expected) in [
        ("rain", "sky"),
        ("LETTER!", "post"),
        ("今天好", "sky"),
        ("sandstorm", "sky"),
        ("ra\u{200b}in", "sky"),
    ] {
        assert_eq!(first(&finder, query).as_deref(), Some(expected), "{query}");
    }
    let (finder, _) = settled(local(&folder), vec![tool("a", "mail"), tool("b", "dessert")]).await;
    for query in ["Crème", "cre\u{300}me", &format!("{}{}", "creme ".repeat(126), "letter ".repeat(500))] {
        assert_eq!(first(&finder, query).as_deref(), Some("b"));
    }
}

#[tokio::test]
async fn scores_are_seven_parts_meaning_and_three_parts_words() {
    let folder = folder();
    let hybrid = local(&folder).build();
    let index = hybrid.index([tool("a", "rain"), tool("b", "forecast"), tool("c", "mail")].into());
    hybrid.ready().await.unwrap();
    let percent: Vec<_> = index.scores("rain").iter().map(|score| (score * 100.0).round()).collect();
    assert_eq!(percent, [100.0, 70.0, 0.0]);
}

#[tokio::test]
async fn an_exact_name_comes_first_and_small_catalogs_work() {
    let folder = folder();
    let named = vec![tool("rain", &"mail ".repeat(50)), tool("sky", &"rain ".repeat(50))];
    assert_eq!(first(&settled(local(&folder), named).await.0, "rain").as_deref(), Some("rain"));
    let (finder, _) = settled(local(&folder), vec![tool("sky", "forecast")]).await;
    assert_eq!(first(&finder, "rain").as_deref(), Some("sky"));
    assert_eq!(first(&settled(local(&folder), Vec::new()).await.0, "rain"), None);
}

/// A ranker whose thread stands still at each report until the gate gets a message or is dropped.
fn gated(folder: &TempDir) -> (Hybrid, Receiver<String>, mpsc::Sender<()>) {
    let ((sender, steps), (gate, opened)) = (mpsc::channel(), mpsc::channel());
    let builder = local(folder).on_progress(move |step| _ = (sender.send(step.to_string()), opened.recv()));
    (builder.build(), steps, gate)
}

#[tokio::test]
async fn answers_are_lexical_until_the_tools_are_embedded() {
    let folder = folder();
    let (hybrid, steps, gate) = gated(&folder);
    let finder = Finder::new(&hybrid, many_tools());
    assert_eq!(steps.recv().unwrap(), "embedding tools: 0 of 103");
    assert_eq!((first(&finder, "forecast").as_deref(), first(&finder, "rain")), (Some("sky"), None));
    assert!(matches!(&hybrid.events()[..], [EventKind::Progress(step)] if step.total == Some(103.0)));
    drop(gate);
    hybrid.ready().await.unwrap();
    assert_eq!(first(&finder, "rain").as_deref(), Some("sky"));
    assert_eq!(steps.try_iter().last().unwrap(), "embedding tools: 103 of 103");
    assert!(hybrid.events().is_empty());
}

#[tokio::test]
async fn dropping_the_ranker_stops_the_work_and_keeps_what_is_done() {
    let folder = folder();
    let (hybrid, steps, gate) = gated(&folder);
    let _finder = Finder::new(&hybrid, many_tools());
    gate.send(()).unwrap();
    assert_eq!(steps.iter().nth(1).unwrap(), "embedding tools: 32 of 103");
    drop((hybrid, gate));
    assert_eq!(steps.iter().count(), 0);
    assert_eq!(settled(local(&folder), many_tools()).await.1[0], "embedding tools: 0 of 71");
}

#[tokio::test]
async fn a_bad_folder_is_one_warning_and_lexical_answers() {
    for (file, content) in [("model.onnx", None), ("model.onnx", Some("<html>")), ("vocab.txt", Some("a"))] {
        let folder = folder();
        let path = folder.path().join(file);
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
        let (finder, lines) = settled(local(&folder), tools()).await;
        assert!(matches!(&lines[..], [line] if line.contains(file)), "{lines:?}");
        assert_eq!(first(&finder, "mail").as_deref(), Some("post"));
        assert!(local(&folder).build().ready().await.unwrap_err().to_string().contains(file));
    }
}

#[tokio::test]
async fn a_vocabulary_saved_on_windows_is_the_same() {
    let folder = folder();
    fs::write(
        folder.path().join("vocab.txt"),
        format!("\u{feff}{}", model::vocabulary().replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(first(&settled(local(&folder), tools()).await.0, "rain").as_deref(), Some("sky"));
}

fn probe(hybrid: Hybrid) -> Probe {
    let sky = toolyard_extension_api::tool_fn("sky", "forecast", |_: Nothing, _| async { Ok("dry") });
    Probe::new(Probe::agent().extension(Search::new().ranker(hybrid)).tool(sky.deferred()))
}

#[derive(serde::Deserialize, toolyard_extension_api::JsonSchema)]
#[schemars(crate = "toolyard_extension_api::schemars")]
struct Nothing {}

#[tokio::test]
async fn planning_starts_the_work_before_any_search() {
    let folder = folder();
    let (hybrid, steps) = heard(local(&folder));
    let probe = probe(hybrid.clone());
    probe.plan().await;
    assert_eq!(steps.recv().unwrap().to_string(), "embedding tools: 0 of 1");
    hybrid.ready().await.unwrap();
    let report = probe.call("tool_search", json!({"query": "rain"})).await;
    assert!(report.text().contains("sky"), "{}", report.text());
}

#[tokio::test]
async fn the_tools_of_several_contributors_rank_as_one_set_and_only_new_ones_are_embedded() {
    let folder = folder();
    let (hybrid, steps) = heard(local(&folder));
    let shelf = Shelf::of(["post"], "mail");
    let sky = toolyard_extension_api::tool_fn("sky", "forecast", |_: Nothing, _| async { Ok("dry") });
    let agent = Probe::agent().extension(Search::new().ranker(hybrid.clone())).extension(shelf.clone());
    let probe = Probe::new(agent.tool(sky.deferred()));
    for (added, embedded) in [(None, 2), (Some(("bake".into(), "dessert".into())), 1)] {
        shelf.0.lock().unwrap().extend(added);
        probe.plan().await;
        assert_eq!(steps.recv().unwrap().to_string(), format!("embedding tools: 0 of {embedded}"));
        hybrid.ready().await.unwrap();
        assert_eq!(steps.try_iter().count(), 1);
        for (query, expected) in [("rain", "sky"), ("letter", "post")] {
            assert_eq!(found(&probe, json!({"query": query})).await[0], expected);
        }
    }
}

#[tokio::test]
async fn the_host_gets_the_warning_once_as_an_event() {
    let empty = TempDir::new().unwrap();
    let hybrid = local(&empty).build();
    hybrid.ready().await.unwrap_err();
    let probe = probe(hybrid);
    for _ in 0..2 {
        assert!(probe.call("tool_search", json!({"query": "forecast"})).await.text().contains("sky"));
    }
    let warnings = probe.events().into_iter().filter(
        |event| matches!(&event.kind, EventKind::Diagnostic(warning) if warning.message.contains("vocab.txt")),
    );
    assert_eq!(warnings.count(), 1);
}
