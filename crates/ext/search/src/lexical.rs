//! BM25F over the words of a tool's name, source, description and parameters.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use toolyard_extension_api::serde_json::Value;

use crate::terms::{Analyzer, pieces};
use crate::{Document, Index, Ranker};

/// How slowly a term's repeats stop counting.
const K1: f32 = 2.0;
/// How much a long text is held against a tool.
const B: f32 = 0.4;

const NAME_WEIGHT: f32 = 3.0;
const PROSE_WEIGHT: f32 = 1.0;
const PARAMETER_WEIGHT: f32 = 0.5;

/// How much is read of a description, and of the text of one schema.
const MAX_TEXT_BYTES: usize = 16 * 1024;
const MAX_SUBSCHEMAS: usize = 1024;

/// The default ranker: BM25F, in which a word of a tool's name counts most and one of its parameters least.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lexical;

impl Lexical {
    /// The ranker.
    pub fn new() -> Self {
        Self
    }
}

impl Ranker for Lexical {
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
        let mut index = Inverted {
            analyzer: Analyzer::new(),
            terms: HashMap::new(),
            postings: Vec::new(),
            documents: documents.len(),
        };
        // Stemming is the costly part, and tools repeat each other's words.
        let mut known: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut lengths = vec![0.0; documents.len()];
        for (place, document) in documents.iter().enumerate() {
            for (text, weight) in fields(document) {
                for piece in pieces(text) {
                    for term in known.entry(piece).or_insert_with(|| index.intern(piece)) {
                        lengths[place] += weight;
                        let postings = &mut index.postings[*term];
                        match postings.last_mut() {
                            Some((last, frequency)) if *last == place => *frequency += weight,
                            _ => postings.push((place, weight)),
                        }
                    }
                }
            }
        }
        index.weigh(&lengths);
        Box::new(index)
    }
}

struct Inverted {
    analyzer: Analyzer,
    terms: HashMap<String, usize>,
    /// For each term, the documents that have it and what it adds to their scores.
    postings: Vec<Vec<(usize, f32)>>,
    documents: usize,
}

impl Inverted {
    fn intern(&mut self, piece: &str) -> Vec<usize> {
        let ids = self.analyzer.terms(piece).into_iter().map(|term| {
            *self.terms.entry(term).or_insert_with(|| {
                self.postings.push(Vec::new());
                self.postings.len() - 1
            })
        });
        ids.collect()
    }

    /// Turns weighted frequencies into scores.
    fn weigh(&mut self, lengths: &[f32]) {
        let count = self.documents as f32;
        let mean = (lengths.iter().copied().map(f64::from).sum::<f64>() / f64::from(count)) as f32;
        for postings in &mut self.postings {
            let holders = postings.len() as f32;
            let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
            for (place, value) in postings {
                *value =
                    rarity * *value * (K1 + 1.0) / (*value + K1 * (1.0 - B + B * lengths[*place] / mean));
            }
        }
    }
}

impl Index for Inverted {
    fn scores(&self, query: &str) -> Vec<f32> {
        let mut terms: Vec<_> = pieces(query).flat_map(|piece| self.analyzer.terms(piece)).collect();
        terms.sort_unstable();
        terms.dedup();
        let mut scores = vec![0.0; self.documents];
        for term in terms.iter().filter_map(|term| self.terms.get(term)) {
            for (place, score) in &self.postings[*term] {
                scores[*place] += score;
            }
        }
        scores
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn fields(document: &Document) -> impl Iterator<Item = (&str, f32)> {
    let source = document.source().unwrap_or_default();
    // A namespace that only repeats its source, as `mcp__docs` does `docs`, would count it twice.
    let namespace = document.name().namespace().filter(|namespace| !namespace.ends_with(source));
    let prose = [source, namespace.unwrap_or_default(), document.keywords(), document.description()];
    std::iter::once((document.name().name(), NAME_WEIGHT))
        .chain(prose.map(|text| (start(text, MAX_TEXT_BYTES), PROSE_WEIGHT)))
        .chain(parameter_texts(document.schema()).map(|text| (text, PARAMETER_WEIGHT)))
}

/// Names, descriptions and allowed values. The walk is breadth first, so that the bounds cost the deepest ones.
fn parameter_texts(schema: &Value) -> impl Iterator<Item = &str> {
    let mut texts = Vec::new();
    let mut queue = VecDeque::from([schema]);
    for visited in 1..=MAX_SUBSCHEMAS {
        let Some(schema) = queue.pop_front() else { break };
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let room = MAX_SUBSCHEMAS.saturating_sub(visited + queue.len());
            match (keyword.as_str(), value) {
                ("description" | "const", Value::String(text)) => texts.push(text.as_str()),
                ("enum", Value::Array(values)) => {
                    texts.extend(values.iter().take(MAX_SUBSCHEMAS).filter_map(Value::as_str));
                }
                ("properties", Value::Object(properties)) => {
                    texts.extend(properties.keys().take(room).map(String::as_str));
                    queue.extend(properties.values().take(room));
                }
                // Each definition is read once, where it stands, so a cycle of references costs nothing.
                ("$defs" | "definitions", Value::Object(named)) => queue.extend(named.values().take(room)),
                ("anyOf" | "oneOf" | "allOf" | "items" | "prefixItems", Value::Array(schemas)) => {
                    queue.extend(schemas.iter().take(room));
                }
                ("items" | "additionalProperties", Value::Object(_)) => queue.push_back(value),
                _ => {}
            }
        }
    }
    texts.into_iter().scan(MAX_TEXT_BYTES, |left, text| {
        let read = (*left > 0).then(|| start(text, *left));
        *left = left.saturating_sub(text.len());
        read
    })
}
