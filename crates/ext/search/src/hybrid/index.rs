//! What is embedded, and how the two scores combine.

use std::sync::{Arc, OnceLock};

use super::encoder::dot;
use super::worker::Corpus;
use crate::{Document, Index, Part};

const DENSE_WEIGHT: f32 = 0.7;

pub(super) struct HybridIndex {
    pub(super) lexical: Box<dyn Index>,
    pub(super) corpora: Vec<Arc<Corpus>>,
}

impl Index for HybridIndex {
    fn scores(&self, query: &str) -> Vec<f32> {
        let lexical = self.lexical.scores(query);
        let parts: Option<Vec<_>> = self.corpora.iter().map(|corpus| corpus.dense.get()).collect();
        let Some(parts @ [(encoder, _), ..]) = parts.as_deref() else { return lexical };
        let Ok(query) = encoder.embed(query) else { return lexical };
        let dense: Vec<_> =
            parts.iter().flat_map(|(_, vectors)| vectors).map(|vector| dot(vector, &query)).collect();
        let mixed =
            scaled(&dense).zip(scaled(&lexical)).map(|(a, b)| DENSE_WEIGHT * a + (1.0 - DENSE_WEIGHT) * b);
        // Scaling takes the worst score to zero, but a tool that has the query's words is still a match.
        mixed
            .zip(&lexical)
            .map(|(score, words)| if *words > 0.0 { score.max(f32::MIN_POSITIVE) } else { score })
            .collect()
    }
}

/// From zero for the lowest to one for the highest.
fn scaled(scores: &[f32]) -> impl Iterator<Item = f32> {
    let low = scores.iter().copied().fold(f32::INFINITY, f32::min);
    let high = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    scores
        .iter()
        .map(move |score| if high > low { (score - low) / (high - low) } else { f32::from(*score > 0.0) })
}

/// What a part is embedded as: without its sources, and with them.
struct Corpora {
    has_several_sources: bool,
    forms: [OnceLock<Arc<Corpus>>; 2],
}

/// One for each part. A source that every tool shares tells none apart, and is left out.
pub(super) fn corpora(parts: &[Part]) -> Vec<Arc<Corpus>> {
    let new = |documents: &[Document]| Corpora {
        has_several_sources: differ(documents.iter()),
        forms: Default::default(),
    };
    let known: Vec<_> = parts.iter().map(|part| part.derived(new)).collect();
    let several = known.iter().any(|corpora| corpora.has_several_sources)
        || differ(parts.iter().filter_map(|part| part.documents().first()));
    let corpus = |(part, corpora): (&Part, &Arc<Corpora>)| {
        let new = || Arc::new(Corpus { texts: texts(part.documents(), several), dense: OnceLock::new() });
        Arc::clone(corpora.forms[usize::from(several)].get_or_init(new))
    };
    parts.iter().zip(&known).map(corpus).collect()
}

fn differ<'a>(mut documents: impl Iterator<Item = &'a Document>) -> bool {
    documents.next().is_some_and(|first| documents.any(|other| other.source() != first.source()))
}

/// `<source> <name>: <description>`, with the source only if there are `several`.
fn texts(documents: &[Document], several: bool) -> Vec<String> {
    let text = |document: &Document| {
        let source = document.source().filter(|_| several).unwrap_or_default();
        let title = words(&format!("{source} {}", document.name().name()));
        format!("{title}: {} {}", document.description(), document.keywords()).trim_end().to_owned()
    };
    documents.iter().map(text).collect()
}

fn words(identifiers: &str) -> String {
    let mut words = Vec::new();
    for piece in crate::terms::pieces(identifiers) {
        let (piece, mut spaced): (Vec<_>, _) = (piece.chars().collect(), String::new());
        for (at, character) in piece.iter().enumerate() {
            if crate::terms::starts_hump(&piece, at) {
                spaced.push(' ');
            }
            spaced.push(*character);
        }
        words.push(spaced);
    }
    words.join(" ")
}
