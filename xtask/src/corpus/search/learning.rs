//! Scores a search that has learned, on queries that it has not seen.

use std::collections::HashSet;
use std::path::Path;

use toolyard::ToolName;
use toolyard_search::{Document, Finder, Ranker};

use super::scoring::{CUT_OFF, Query, SETS, catalog, queries, score};

/// Of the random splits that are reported. The settings were chosen on other splits of the same queries.
const SEEDS: [u64; 3] = [101, 102, 103];
/// The most points of mean recall that tools with no use may lose.
const MAX_LOSS: f64 = 1.5;

/// Recall and nDCG, summed over queries.
#[derive(Clone, Copy, Default)]
struct Tally {
    sums: [f64; 2],
    queries: usize,
}

impl Tally {
    fn add(&mut self, figures: [f64; 2]) {
        self.sums = [0, 1].map(|at| self.sums[at] + figures[at]);
        self.queries += 1;
    }

    fn mean(self) -> [f64; 2] {
        self.sums.map(|sum| sum / self.queries.max(1) as f64)
    }
}

fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut places: Vec<_> = (0..count).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut places);
    places
}

fn score_one(finder: &Finder, query: &Query) -> [f64; 2] {
    score(std::slice::from_ref(query), |query| finder.find(query, CUT_OFF))
}

struct Trial<'a> {
    queries: &'a [Query],
    cold: Vec<[f64; 2]>,
    finder: &'a dyn Fn() -> Finder,
}

impl Trial<'_> {
    /// Adds the figures of all queries to `all`, and to `unused` the change for those whose tools had no use.
    fn cross_validate(
        &self,
        (folds, seed): (usize, u64),
        withheld: &HashSet<&ToolName>,
        [all, unused]: [&mut Tally; 2],
    ) {
        let order = shuffled(self.queries.len(), seed);
        for fold in 0..folds {
            let part = |is_tested| {
                order
                    .iter()
                    .enumerate()
                    .filter(move |(at, _)| (at % folds == fold) == is_tested)
                    .map(|(_, at)| *at)
            };
            let (mut finder, mut used) = ((self.finder)(), HashSet::new());
            for Query { query, relevant } in part(false).map(|at| &self.queries[at]) {
                for tool in relevant.iter().map(Document::name).filter(|tool| !withheld.contains(tool)) {
                    finder.learn(query, tool);
                    used.insert(tool);
                }
            }
            for at in part(true) {
                let mut tools = self.queries[at].relevant.iter().map(Document::name);
                if withheld.is_empty() || tools.clone().all(|tool| withheld.contains(tool)) {
                    let figures = score_one(&finder, &self.queries[at]);
                    all.add(figures);
                    if !tools.any(|tool| used.contains(tool)) {
                        unused.add([0, 1].map(|measure| figures[measure] - self.cold[at][measure]));
                    }
                }
            }
        }
    }
}

/// Prints the figures, and returns where they fall short.
pub(super) fn run<R: Ranker>(
    name: &str,
    target: [f64; 2],
    data: &Path,
    ranker_for: impl Fn(&[Document]) -> anyhow::Result<R>,
) -> anyhow::Result<Vec<String>> {
    println!(
        "\n{name:9} cold         2 folds      5 folds      change for unused tools  with half of the tools withheld"
    );
    let mut means = [[0.0; 2]; 5];
    for set in SETS {
        let folder = data.join("tool-search").join(set);
        let (documents, queries) = (catalog(&folder)?, queries(&folder)?);
        let ranker = ranker_for(&documents)?;
        let finder = || Finder::new(&ranker, &documents[..]);
        let untaught = finder();
        let cold = queries.iter().map(|query| score_one(&untaught, query)).collect();
        let trial = Trial { queries: &queries, cold, finder: &finder };
        let mut tallies = [Tally::default(); 5];
        let [cold, halves, fifths, unused, withheld] = &mut tallies;
        trial.cold.iter().for_each(|figures| cold.add(*figures));
        for seed in SEEDS {
            trial.cross_validate((2, seed), &HashSet::new(), [halves, unused]);
            for half in shuffled(documents.len(), seed).chunks(documents.len().div_ceil(2)) {
                let tools = half.iter().map(|place| documents[*place].name()).collect();
                trial.cross_validate((2, seed), &tools, [&mut Tally::default(), withheld]);
            }
        }
        trial.cross_validate((5, SEEDS[0]), &HashSet::new(), [fifths, &mut Tally::default()]);
        let counts = [unused, withheld].map(|tally| format!("({})", tally.queries / SEEDS.len()));
        let row = tallies.map(Tally::mean);
        print_row(set, row, &counts);
        for (mean, figure) in means.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
            *mean += figure / SETS.len() as f64;
        }
    }
    print_row("mean", means, &Default::default());
    let [_, halves, _, unused, _] = means;
    let mut faults = Vec::new();
    if halves[0] < target[0] || halves[1] < target[1] {
        faults.push(format!("with use, the mean is below {} / {}", target[0], target[1]));
    }
    if unused[0] < -MAX_LOSS {
        faults.push(format!("tools with no use lose more than {MAX_LOSS} points of recall"));
    }
    Ok(faults)
}

fn print_row(name: &str, [cold, halves, fifths, unused, withheld]: [[f64; 2]; 5], counts: &[String; 2]) {
    let [cold, halves, fifths] =
        [cold, halves, fifths].map(|[recall, ndcg]| format!("{recall:.1} / {ndcg:.1}"));
    let [unused, withheld] = [unused, withheld].map(|[recall, ndcg]| format!("{recall:+.1} / {ndcg:+.1}"));
    println!("{name:9} {cold}  {halves}  {fifths}  {unused} {:12} {withheld} {}", counts[0], counts[1]);
}
