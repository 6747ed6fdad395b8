//! The baseline for speed and quality: the `bm25` crate's own engine, with its default settings.

use bm25::{Language, SearchEngine, SearchEngineBuilder};
use toolyard_extension_api::serde_json::Value;
use toolyard_search::Document;

pub(crate) struct Reference(SearchEngine<u32>);

impl Reference {
    pub(crate) fn new(documents: &[Document]) -> Self {
        let texts = documents.iter().map(|document| {
            let name = document.name().name();
            let spaced = name.replace('_', " ");
            let mut parts = vec![name, &spaced, document.description()];
            add_parameters(document.schema(), &mut parts);
            parts.join(" ")
        });
        Self(SearchEngineBuilder::<u32>::with_corpus(Language::English, texts).build())
    }

    /// The places of the best documents.
    pub(crate) fn find(&self, query: &str, limit: usize) -> Vec<usize> {
        self.0.search(query, limit).into_iter().map(|hit| hit.document.id as usize).collect()
    }
}

fn add_parameters<'a>(schema: &'a Value, parts: &mut Vec<&'a str>) {
    parts.extend(schema["description"].as_str());
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        parts.push(name);
        add_parameters(property, parts);
    }
    for inner in schema.get("items").into_iter().chain(schema["anyOf"].as_array().into_iter().flatten()) {
        add_parameters(inner, parts);
    }
}
