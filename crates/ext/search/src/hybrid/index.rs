//! What is embedded, and how the two scores combine.

use std::sync::Arc;

use super::encoder::dot;
use super::worker::Corpus;
use crate::{Document, Index};

const DENSE_WEIGHT: f32 = 0.7;

pub(super) struct HybridIndex {
    pub(super) lexical: Box<dyn Index>,
    pub(super) corpus: Arc<Corpus>,
}

impl Index for HybridIndex {
    fn scores(&self, query: &str) -> Vec<f32> {
        let lexical = self.lexical.scores(query);
        let Some((encoder, vectors)) = self.corpus.dense.get() else { return lexical };
        let Ok(query) = encoder.embed(query) else { return lexical };
        let dense: Vec<_> = vectors.iter().map(|vector| dot(vector, &query)).collect();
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

/// `<source> <name>: <description>`. A source that every tool shares tells none apart, and is left out.
pub(super) fn texts(documents: &[Document]) -> Vec<String> {
    let several = documents.windows(2).any(|pair| pair[0].source() != pair[1].source());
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
