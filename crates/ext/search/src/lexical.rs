//! BM25F over the words of a tool's name, source, description and parameters.
//!
//! A part holds only where its words are. What they weigh depends on the whole set, and is worked out for each query.

use std::collections::HashMap;
use std::sync::Arc;

use toolyard_extension_api::{JsonNode, SchemaTree};

use crate::terms::{ideographs, pieces, prefix, terms};
use crate::{Document, Index, Part, Ranker};

/// How slowly a term's repeats stop counting.
const K1: f32 = 2.0;
/// How much a long text is held against a tool.
const B: f32 = 0.4;
/// What a match of a word's first letters counts, beside a match of its stem.
pub(crate) const PREFIX_WEIGHT: f32 = 0.5;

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
        self.index_parts(&[Part::new(documents)])
    }

    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        Box::new(Scorer::new(parts))
    }
}

/// The terms that one build has met. Stemming is the costly part, and tools repeat each other's words.
#[derive(Default)]
struct Vocabulary {
    /// The ids of a piece's terms, and what it adds to its field's length.
    pieces: HashMap<String, (Vec<usize>, usize)>,
    ids: HashMap<Arc<str>, usize>,
    terms: Vec<Arc<str>>,
}

impl Vocabulary {
    fn learn(&mut self, piece: &str) {
        let terms = terms(piece);
        let length = terms.len();
        let prefixes: Vec<_> = terms.iter().map(|term| prefix(term)).collect();
        let ids = terms.into_iter().chain(prefixes).chain(ideographs(piece)).map(|term| {
            *self.ids.entry(term.into()).or_insert_with_key(|term| {
                self.terms.push(Arc::clone(term));
                self.terms.len() - 1
            })
        });
        self.pieces.insert(piece.to_owned(), (ids.collect(), length));
    }
}

/// The words of one part.
struct Inverted {
    terms: HashMap<Arc<str>, Postings>,
    /// Of each field of each document.
    lengths: Vec<[f32; WEIGHTS.len()]>,
    totals: [Total; WEIGHTS.len()],
}

/// Where a term occurs.
#[derive(Default)]
struct Postings {
    holders: usize,
    /// Places of documents, in order.
    occurrences: Vec<(u32, Field)>,
}

/// Of one field: its length in all documents, and how many have it.
#[derive(Clone, Copy, Default)]
struct Total {
    length: usize,
    holders: usize,
}

impl Inverted {
    fn new(documents: &[Document], vocabulary: &mut Vocabulary) -> Self {
        let mut postings = Vec::<Postings>::new();
        let (mut lengths, mut totals) =
            (Vec::with_capacity(documents.len()), [Total::default(); WEIGHTS.len()]);
        for (place, document) in (0..).zip(documents) {
            let (schema, mut own) = (document.schema().to_tree(), [0; WEIGHTS.len()]);
            for (text, field) in fields(document, &schema) {
                for piece in pieces(text) {
                    if !vocabulary.pieces.contains_key(piece) {
                        vocabulary.learn(piece);
                    }
                    postings.resize_with(vocabulary.terms.len(), Postings::default);
                    let (terms, length) = &vocabulary.pieces[piece];
                    own[field as usize] += length;
                    for term in terms {
                        let Postings { holders, occurrences } = &mut postings[*term];
                        *holders += usize::from(occurrences.last().is_none_or(|(last, _)| *last != place));
                        occurrences.push((place, field));
                    }
                }
            }
            for (total, length) in totals.iter_mut().zip(own) {
                total.length += length;
                total.holders += usize::from(length > 0);
            }
            lengths.push(own.map(|length| length as f32));
        }
        let held = vocabulary.terms.iter().zip(postings).filter(|(_, postings)| postings.holders > 0);
        Self { terms: held.map(|(term, postings)| (Arc::clone(term), postings)).collect(), lengths, totals }
    }
}

/// What a term is worth, if `holders` of so many tools have it.
pub(crate) fn rarity(tools: usize, holders: usize) -> f32 {
    ((tools.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

pub(crate) struct Scorer {
    parts: Vec<Arc<Inverted>>,
    means: [f32; WEIGHTS.len()],
    len: usize,
}

impl Scorer {
    pub(crate) fn new(parts: &[Part]) -> Self {
        let mut vocabulary = Vocabulary::default();
        let invert = |part: &Part| part.derived(|documents| Inverted::new(documents, &mut vocabulary));
        let parts: Vec<_> = parts.iter().map(invert).collect();
        // Each field is measured against its own mean, so a long schema does not dilute a match in the name.
        let means = std::array::from_fn(|field| {
            let totals = parts.iter().map(|part| part.totals[field]);
            let (length, holders) =
                totals.fold((0, 0), |sum, total| (sum.0 + total.length, sum.1 + total.holders));
            (length as f64 / holders as f64) as f32
        });
        Self { len: parts.iter().map(|part| part.lengths.len()).sum(), parts, means }
    }

    /// The places of the documents that have a term, in order, each with its score for that term.
    pub(crate) fn holders(&self, term: &str) -> impl Iterator<Item = (usize, f32)> {
        let found: Vec<_> = self.parts.iter().map(|part| part.terms.get(term)).collect();
        let rarity = rarity(self.len, found.iter().flatten().map(|postings| postings.holders).sum());
        let mut end = 0;
        self.parts.iter().zip(found).flat_map(move |(part, postings)| {
            let start = end;
            end += part.lengths.len();
            let occurrences = postings.map_or(&[][..], |postings| &postings.occurrences);
            occurrences.chunk_by(|a, b| a.0 == b.0).map(move |held| {
                let place = held[0].0 as usize;
                let weigh = |field: usize| {
                    WEIGHTS[field] / (1.0 - B + B * part.lengths[place][field] / self.means[field])
                };
                let frequency: f32 = held.iter().map(|(_, field)| weigh(*field as usize)).sum();
                (start + place, rarity * frequency * (K1 + 1.0) / (frequency + K1))
            })
        })
    }
}

impl Index for Scorer {
    fn scores(&self, query: &str) -> Vec<f32> {
        let mut terms: Vec<_> = pieces(query).flat_map(terms).collect();
        terms.sort_unstable();
        terms.dedup();
        let mut scores = vec![0.0; self.len];
        let mut prefixes: Vec<_> = terms.iter().map(|term| prefix(term)).collect();
        prefixes.dedup();
        for (terms, weight) in [(terms, 1.0), (prefixes, PREFIX_WEIGHT)] {
            terms
                .iter()
                .flat_map(|term| self.holders(term))
                .for_each(|(place, score)| scores[place] += weight * score);
        }
        scores
    }
}

pub(crate) fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn fields<'a>(document: &'a Document, schema: &'a SchemaTree) -> impl Iterator<Item = (&'a str, Field)> {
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
fn parameter_texts(schema: &SchemaTree) -> impl Iterator<Item = (&str, Field)> {
    let texts = schema.root().descendants().take(MAX_SUBSCHEMAS).flat_map(|schema| {
        let keywords = schema.keywords();
        let allowed =
            keywords.get("const").into_iter().chain(keywords.at("enum").items()).take(MAX_SUBSCHEMAS);
        let names =
            schema.named("properties").take(MAX_SUBSCHEMAS).map(|(name, _)| (name, Field::ParameterName));
        (keywords.at("description").as_str().map(|text| (text, Field::ParameterDescription)).into_iter())
            .chain(allowed.filter_map(JsonNode::as_str).map(|text| (text, Field::AllowedValue)))
            .chain(names)
    });
    texts.scan(MAX_TEXT_BYTES, |left, (text, field)| {
        let read = (*left > 0).then(|| (start(text, *left), field));
        *left = left.saturating_sub(text.len());
        read
    })
}
