//! BM25F over the words of a tool's name, source, description and parameters.

use std::collections::HashMap;
use std::sync::Arc;

use toolyard_extension_api::{JsonTree, Subschema};

use crate::terms::{Analyzer, ideographs, pieces, prefix};
use crate::{Document, Index, Ranker};

/// How slowly a term's repeats stop counting.
const K1: f32 = 2.0;
/// How much a long text is held against a tool.
const B: f32 = 0.4;
/// What a match of a word's first letters counts, beside a match of its stem.
const PREFIX_WEIGHT: f32 = 0.5;

#[derive(Clone, Copy)]
enum Field {
    Name,
    Source,
    Description,
    ParameterName,
    ParameterDescription,
    AllowedValue,
}

/// What a word counts in each [`Field`].
const WEIGHTS: [f32; 6] = [3.0, 1.0, 1.0, 0.5, 0.5, 0.5];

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
        let mut known = HashMap::new();
        let mut lengths = vec![[0.0; WEIGHTS.len()]; documents.len()];
        let mut occurrences = Vec::new();
        for (place, document) in documents.iter().enumerate() {
            let schema = document.schema().to_tree();
            for (text, field) in fields(document, &schema) {
                for piece in pieces(text) {
                    if !known.contains_key(piece) {
                        known.insert(piece.to_owned(), index.intern(piece));
                    }
                    let (terms, length) = &known[piece];
                    lengths[place][field as usize] += *length as f32;
                    occurrences.extend(terms.iter().map(|term| (place, field, *term)));
                }
            }
        }
        // Each field is measured against its own mean, so a long schema does not dilute a match in the name.
        let means: [f32; WEIGHTS.len()] = std::array::from_fn(|field| {
            let present =
                lengths.iter().map(|lengths| f64::from(lengths[field])).filter(|length| *length > 0.0);
            (present.clone().sum::<f64>() / present.count() as f64) as f32
        });
        for (place, field, term) in occurrences {
            let field = field as usize;
            let weight = WEIGHTS[field] / (1.0 - B + B * lengths[place][field] / means[field]);
            let postings = &mut index.postings[term];
            match postings.last_mut() {
                Some((last, frequency)) if *last == place => *frequency += weight,
                _ => postings.push((place, weight)),
            }
        }
        index.weigh();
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
    /// The ids of a piece's terms, and what it adds to its field's length.
    fn intern(&mut self, piece: &str) -> (Vec<usize>, usize) {
        let terms = self.analyzer.terms(piece);
        let length = terms.len();
        let prefixes: Vec<_> = terms.iter().map(|term| prefix(term)).collect();
        let ids = terms.into_iter().chain(prefixes).chain(ideographs(piece)).map(|term| {
            *self.terms.entry(term).or_insert_with(|| {
                self.postings.push(Vec::new());
                self.postings.len() - 1
            })
        });
        (ids.collect(), length)
    }

    /// Turns weighted frequencies into scores.
    fn weigh(&mut self) {
        let count = self.documents as f32;
        for postings in &mut self.postings {
            let holders = postings.len() as f32;
            let rarity = ((count - holders + 0.5) / (holders + 0.5)).ln_1p();
            for (_, value) in postings {
                *value = rarity * *value * (K1 + 1.0) / (*value + K1);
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
        let mut prefixes: Vec<_> = terms.iter().map(|term| prefix(term)).collect();
        prefixes.dedup();
        for (terms, weight) in [(terms, 1.0), (prefixes, PREFIX_WEIGHT)] {
            for term in terms.iter().filter_map(|term| self.terms.get(term)) {
                for (place, score) in &self.postings[*term] {
                    scores[*place] += weight * score;
                }
            }
        }
        scores
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn fields<'a>(document: &'a Document, schema: &'a JsonTree) -> impl Iterator<Item = (&'a str, Field)> {
    let source = document.source().unwrap_or_default();
    // A namespace that only repeats its source, as `mcp__docs` does `docs`, would count it twice.
    let namespace = document.name().namespace().filter(|namespace| !namespace.ends_with(source));
    let own = [
        (document.name().name(), Field::Name),
        (source, Field::Source),
        (namespace.unwrap_or_default(), Field::Source),
        (document.description(), Field::Description),
        (document.keywords(), Field::Description),
    ];
    let own = own.map(|(text, field)| (start(text, MAX_TEXT_BYTES), field));
    own.into_iter().chain(parameter_texts(schema))
}

/// Names, descriptions and allowed values. The walk is breadth first, so that the bounds cost the deepest ones.
fn parameter_texts(schema: &JsonTree) -> impl Iterator<Item = (&str, Field)> {
    let texts = Subschema::root(schema).descendants().take(MAX_SUBSCHEMAS).flat_map(|schema| {
        let keywords = schema.keywords();
        let allowed = keywords.get("const").into_iter().chain(keywords["enum"].items()).take(MAX_SUBSCHEMAS);
        let names =
            schema.named("properties").take(MAX_SUBSCHEMAS).map(|(name, _)| (name, Field::ParameterName));
        (keywords["description"].as_str().map(|text| (text, Field::ParameterDescription)).into_iter())
            .chain(allowed.filter_map(JsonTree::as_str).map(|text| (text, Field::AllowedValue)))
            .chain(names)
    });
    texts.scan(MAX_TEXT_BYTES, |left, (text, field)| {
        let read = (*left > 0).then(|| (start(text, *left), field));
        *left = left.saturating_sub(text.len());
        read
    })
}
