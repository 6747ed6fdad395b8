//! Times building and querying an index of 10,000 tools, beside the reference, and fails if ours is slower.
//!
//! The arguments are catalogs (`.json`) and query files (`.jsonl`). What is not given is generated.

mod reference;

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use toolyard_extension_api::serde_json::{self, Map, Value};
use toolyard_extension_api::{ToolName, json};
use toolyard_search::{Document, Finder, Lexical};

use crate::reference::Reference;

const TOOLS: usize = 10_000;
const RUNS: usize = 7;

/// Made-up words, the first of which are far commoner than the last.
fn words(random: &mut fastrand::Rng, count: usize, separator: &str) -> String {
    let word = |_| {
        let mut letters = fastrand::Rng::with_seed(20_000_f64.powf(random.f64()) as u64);
        (0..letters.usize(3..10)).map(|_| letters.lowercase()).collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(separator)
}

fn generated(random: &mut fastrand::Rng) -> Document {
    let properties: Map<_, _> =
        (0..3).map(|_| (words(random, 2, "_"), json!({"description": words(random, 8, " ")}))).collect();
    let name = ToolName::namespaced(words(random, 1, ""), words(random, 3, "_"));
    Document::new(name, words(random, 25, " "), json!({"properties": properties}))
}

/// The time to build, and the median and 95th percentile of a query.
fn measure<I>(build: impl Fn() -> I, find: impl Fn(&I, &str) -> usize, queries: &[String]) -> [Duration; 3] {
    let start = Instant::now();
    let index = build();
    let built = start.elapsed();
    let time = |query: &String| {
        let start = Instant::now();
        black_box(find(&index, query));
        start.elapsed()
    };
    let mut times: Vec<_> = queries.iter().map(time).collect();
    times.sort();
    [built, times[times.len() / 2], times[times.len() * 95 / 100]]
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut tools, mut queries) = (Vec::<Document>::new(), Vec::new());
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let text = std::fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
        if path.ends_with(".jsonl") {
            for line in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
                queries.extend(line?["query"].as_str().map(str::to_owned));
            }
        } else {
            tools.extend(serde_json::from_str::<Vec<Document>>(&text)?);
        }
    }
    let random = &mut fastrand::Rng::with_seed(1);
    if tools.is_empty() {
        tools = (0..TOOLS).map(|_| generated(random)).collect();
    }
    if queries.is_empty() {
        queries = (0..100).map(|_| words(random, 6, " ")).collect();
    }
    let tools: Vec<_> = tools.iter().cycle().take(TOOLS).cloned().collect();

    let mut best = [[Duration::MAX; 3]; 2];
    for _ in 0..RUNS {
        let ours = || Finder::new(&Lexical::new(), tools.clone());
        let run = [
            measure(ours, |index, query| index.find(query, 8).len(), &queries),
            measure(|| Reference::new(&tools), |index, query| index.find(query, 8).len(), &queries),
        ];
        for (best, time) in best.as_flattened_mut().iter_mut().zip(run.as_flattened()) {
            *best = (*best).min(*time);
        }
    }
    println!("{TOOLS} tools, {} queries, best of {RUNS} runs", queries.len());
    for (name, [build, median, slow]) in ["lexical", "reference"].into_iter().zip(best) {
        println!("{name:10} build {build:.1?}, query median {median:.2?}, 95th percentile {slow:.2?}");
    }
    if best[0].iter().zip(&best[1]).any(|(ours, reference)| ours > reference) {
        return Err("the lexical index is slower than the reference".into());
    }
    Ok(())
}
