//! The hybrid ranker, on a model small enough to write here.

mod cache;
mod download;
mod model;
mod ranking;

use std::sync::mpsc::{self, Receiver};

use tempfile::TempDir;
use toolyard_extension_api::json;
use toolyard_search::{Document, Finder, Hybrid, HybridBuilder, HybridProgress};

fn tool(name: &str, description: &str) -> Document {
    Document::new(name, description, json!({}))
}

fn tools() -> Vec<Document> {
    vec![tool("bake", "dessert"), tool("post", "mail"), tool("sky", "forecast")]
}

fn many_tools() -> Vec<Document> {
    (0..100).map(|number| tool(&format!("t{number}"), "sand")).chain(tools()).collect()
}

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    model::write(folder.path(), 0);
    folder
}

fn local(folder: &TempDir) -> HybridBuilder {
    Hybrid::builder().model_dir(folder.path()).cache_dir(folder.path().join("cache"))
}

fn first(finder: &Finder, query: &str) -> Option<String> {
    finder.find(query, 1).first().map(|found| found.name().to_string())
}

fn heard(builder: HybridBuilder) -> (Hybrid, Receiver<HybridProgress>) {
    let (sender, receiver) = mpsc::channel();
    (builder.on_progress(move |step| _ = sender.send(step.clone())).build(), receiver)
}

/// The finder once the work has ended, and every line that the listener heard.
async fn settled(builder: HybridBuilder, tools: Vec<Document>) -> (Finder, Vec<String>) {
    let (hybrid, steps) = heard(builder);
    let finder = Finder::new(&hybrid, tools);
    let _ = hybrid.ready().await;
    (finder, steps.try_iter().map(|step| step.to_string()).collect())
}
