//! What evidence makes of a ranker's scores.
//!
//! A tool gains, as in BM25, for the query's words that have led to it, and most for those that its own text lacks:
//! the ranker has counted the others already. Most of the rest is there so that tools with no evidence lose little.

use std::collections::{BTreeMap, HashSet};

use toolyard_extension_api::ToolName;

use super::evidence::{Evidence, GUESS_WEIGHT, plain_terms, today, word};
use crate::lexical::{PREFIX_WEIGHT, Scorer, rarity, start};
use crate::terms::is_prefix;
use crate::{Document, Index};

const GAIN: f32 = 3.0;
/// How slowly a word's repeats stop counting.
const K1: f32 = 1.4;
/// A tool whose words weigh more than this in all is held to each of them less.
const USUAL_TOTAL: f32 = 70.0;
const LEARNED_PREFIX_WEIGHT: f32 = 0.75;
const OWN_WORD_WEIGHT: f32 = 0.15;
/// While evidence is of about this few tools, filler such as `please` cannot be told from a topic by how many it has
/// led to. So more of a query has to match.
const FEW_TOOLS: f32 = 5.0;
const LEAST_COVERAGE: f32 = 0.35;
/// Up to this many tools with evidence, half a query is not enough if it is only words that other tools have, such as
/// `create`: they have had no chance yet to lead to those too.
const EARLY_TOOLS: usize = 20;
/// What a tool that reads just like the best-supported one gets of its gain.
const LIKENESS_SHARE: f32 = 0.7;
const LIKENESS_BYTES: usize = 512;
/// To scale gains, another ranker's best score is taken as twice the best by words, or twice this if that is more.
const LEAST_BEST: f32 = 8.0;

/// The tools that are being ranked.
pub(crate) trait Ranked {
    fn place(&self, tool: &ToolName) -> Option<usize>;
    fn document(&self, place: usize) -> &Document;
    fn words(&self) -> &Scorer;
}

/// One tool's evidence from all sources.
#[derive(Default)]
struct Support {
    /// For each term of the query.
    weights: Vec<f32>,
    kept: f32,
    total: f32,
    gain: f32,
    /// Whether a word has led to it that no other tool's text has.
    is_singled_out: bool,
}

/// The scores with the evidence, or `None` if it has nothing to say of this query.
pub(crate) fn with_evidence(
    tools: &impl Ranked,
    sources: &[&Evidence],
    query: &str,
    cold: &[f32],
) -> Option<Vec<f32>> {
    if sources.iter().all(|source| source.is_empty()) {
        return None;
    }
    let terms = plain_terms(query);
    let mut supported = gather(tools, sources, &terms, cold);
    if supported.is_empty() {
        return None;
    }
    // A file also has the tools of other projects.
    let bags = sources.iter().flat_map(|source| source.bags());
    let known = bags.filter_map(|(tool, _)| tools.place(tool)).collect::<HashSet<_>>().len();
    let words = tools.words();
    let by_words = words.scores(query);
    let is_lexical = by_words == cold;
    let mut scores = cold.to_vec();

    let greatest_rarity = rarity(cold.len(), 1);
    for (at, term) in terms.iter().enumerate() {
        let led_to = supported.iter_mut().filter(|(_, support)| support.weights[at] > 0.0);
        let led_to: Vec<_> = led_to.collect();
        if led_to.is_empty() {
            continue;
        }
        let holders: Vec<_> = words.holders(term).collect();
        let holds = |place: usize| holders.binary_search_by_key(&place, |(place, _)| *place).is_ok();
        let apt = led_to.iter().filter(|(place, _)| holds(**place)).count();
        let inapt = led_to.len() - apt;
        let worth = rarity(cold.len(), holders.len() + inapt).powi(2) / greatest_rarity;
        let worth = worth * if is_prefix(term) { LEARNED_PREFIX_WEIGHT } else { 1.0 };
        for (place, support) in led_to {
            let frequency = support.weights[at] / (0.5 + 0.5 * support.total / USUAL_TOTAL);
            let share = if holds(*place) { OWN_WORD_WEIGHT } else { 1.0 };
            support.gain += share * worth * frequency / (frequency + K1);
            support.is_singled_out |= !is_prefix(term) && holders.iter().all(|(holder, _)| holder == place);
        }
        // A word that keeps leading to tools which lack it is filler, and says little for those that have it.
        if is_lexical && inapt > 1 {
            let trust = ((apt + 3) as f32 / (apt + inapt + 2) as f32).sqrt();
            let discount = (1.0 - trust) * if is_prefix(term) { PREFIX_WEIGHT } else { 1.0 };
            holders.iter().for_each(|(place, score)| scores[*place] -= discount * score);
        }
    }

    let doubt = FEW_TOOLS / (FEW_TOOLS + known as f32);
    let length = (terms.iter().filter(|term| !is_prefix(term)).count() as f32).powf(0.25);
    for support in supported.values_mut() {
        let coverage =
            support.weights.iter().filter(|weight| **weight > 0.0).count() as f32 / terms.len() as f32;
        let is_vague = known <= EARLY_TOOLS && coverage <= 0.5 && !support.is_singled_out;
        let fit =
            if is_vague || coverage < LEAST_COVERAGE * doubt { 0.0 } else { coverage.powf(2.0 * doubt) };
        // A tool that all sorts of searches lead to has had room for few of their words.
        let focus = (support.kept / support.total).min(1.0).powi(2);
        support.gain *= GAIN * fit * focus / length;
    }

    let best = |scores: &[f32]| scores.iter().copied().filter(|score| score.is_finite()).fold(0.0, f32::max);
    let unit = match best(cold) {
        top if is_lexical || top == 0.0 => 1.0,
        top => top / (2.0 * best(&by_words).max(LEAST_BEST)),
    };
    let gains =
        supported.iter().map(|(place, support)| (*place, support.gain)).filter(|(_, gain)| *gain > 0.0);
    if let Some((leader, gain)) = gains.clone().max_by(|a, b| a.1.total_cmp(&b.1)) {
        share_with_likes(tools, leader, unit * gain, &mut scores);
    }
    gains.for_each(|(place, gain)| scores[place] = scores[place].max(0.0) + unit * gain);
    Some(scores)
}

/// The tools that any of the terms has led to, by place.
fn gather(
    tools: &impl Ranked,
    sources: &[&Evidence],
    terms: &[String],
    cold: &[f32],
) -> BTreeMap<usize, Support> {
    let (words, today): (Vec<_>, _) = (terms.iter().map(|term| word(term)).collect(), today());
    let mut supported = BTreeMap::<usize, Support>::new();
    for (tool, bag) in sources.iter().flat_map(|source| source.bags()) {
        let fading = bag.fading(today);
        let weights = words.iter().map(|word| bag.weight(*word, fading));
        if weights.clone().any(|weight| weight > 0.0)
            && let Some(place) = tools.place(tool)
        {
            let new = || Support { weights: vec![0.0; words.len()], ..Support::default() };
            let support = supported.entry(place).or_insert_with(new);
            support.weights.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
            support.kept += fading * bag.words.iter().map(|(_, weight)| weight).sum::<f32>();
            support.total += fading * bag.total;
        }
    }
    // One guess may lift a match, but must not turn a miss into a hit.
    supported.retain(|place, support| {
        let least = if cold[*place] > 0.0 { 0.0 } else { GUESS_WEIGHT };
        support.weights.iter_mut().filter(|weight| **weight <= least).for_each(|weight| *weight = 0.0);
        support.weights.iter().any(|weight| *weight > 0.0)
    });
    supported
}

/// Evidence for a tool speaks for the matches that resemble it too, which may never have been tried.
fn share_with_likes(tools: &impl Ranked, leader: usize, gain: f32, scores: &mut [f32]) {
    let document = tools.document(leader);
    let text = format!("{} {}", document.name().name(), start(document.description(), LIKENESS_BYTES));
    let likeness = tools.words().scores(&text);
    let own = likeness[leader];
    for (place, (score, likeness)) in scores.iter_mut().zip(&likeness).enumerate() {
        if place != leader && *score > 0.0 && own > 0.0 {
            *score += LIKENESS_SHARE * gain * (likeness / own).min(1.0);
        }
    }
}
