//! What evidence may and may not do to an order.

use std::sync::Arc;

use toolyard_extension_api::json;
use toolyard_search::{Document, Finder, Index, Lexical, Ranker};

use super::TOOLS;

fn finder(ranker: &dyn Ranker) -> Finder {
    let filler = (0..50).map(|n| Document::new(format!("other.t{n}").as_str(), "Do a chore.", json!({})));
    let tools = TOOLS.into_iter().map(|(name, description)| Document::new(name, description, json!({})));
    Finder::new(ranker, tools.chain(filler).collect::<Vec<_>>())
}

fn names(finder: &Finder, query: &str) -> Vec<String> {
    finder.find(query, 8).iter().map(|tool| tool.name().to_string()).collect()
}

#[test]
fn no_use_outranks_an_exact_name() {
    let mut finder = finder(&Lexical::new());
    for _ in 0..1000 {
        assert!(finder.learn("sky forecast", &"shop.refund".into()));
    }
    for query in ["forecast", "sky.forecast", "use sky__forecast"] {
        assert_eq!(names(&finder, query)[0], "sky.forecast");
    }
    assert!(!finder.learn("forecast", &"sky.unknown".into()));
}

#[test]
fn a_much_used_tool_takes_no_query_that_shares_only_filler_with_its_own() {
    let mut finder = finder(&Lexical::new());
    for _ in 0..1000 {
        finder.learn("please help me find my invoice", &"shop.refund".into());
    }
    assert_eq!(names(&finder, "find an invoice"), ["shop.refund"]);
    assert_eq!(names(&finder, "please deliver this letter to grandmother"), ["mail.send", "mail.list"]);
    assert_eq!(names(&finder, "please help deliver a letter")[0], "mail.send");
}

#[test]
fn a_tool_that_every_search_has_led_to_wins_none_of_another() {
    let (mut finder, mut random) = (finder(&Lexical::new()), fastrand::Rng::with_seed(1));
    let queries = ["tell the weather", "deliver a letter", "show each letter"];
    let cold = queries.map(|query| names(&finder, query).remove(0));
    for round in 0..600 {
        let word: String = (0..8).map(|_| random.lowercase()).collect();
        finder.learn(if round % 50 == 0 { queries[round / 50 % 3] } else { &word }, &"shop.refund".into());
    }
    assert_eq!(queries.map(|query| names(&finder, query).remove(0)), cold);
}

#[test]
fn the_rankers_own_best_two_stay_in_the_result() {
    let mut finder = finder(&Lexical::new());
    for n in (0..12).cycle().take(120) {
        finder.learn("weather umbrella raincoat", &format!("other.t{n}").as_str().into());
    }
    let found = names(&finder, "weather umbrella raincoat");
    assert!(found[0].starts_with("other."));
    assert_eq!(found[6..], ["sky.forecast", "sky.history"]);
}

#[test]
fn evidence_counts_alike_on_any_rankers_scale() {
    /// Likes the first tool, and the others a little less.
    struct Flat(f32, usize);

    impl Ranker for Flat {
        fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
            Box::new(Self(self.0, documents.len()))
        }
    }

    impl Index for Flat {
        fn scores(&self, _query: &str) -> Vec<f32> {
            (0..self.1).map(|place| self.0 * [1.0, 0.9, 0.9, 0.9, 0.9].get(place).unwrap_or(&-1.0)).collect()
        }
    }

    for scale in [0.001, 1.0, 1000.0] {
        let mut finder = finder(&Flat(scale, 0));
        finder.learn("umbrella", &"shop.refund".into());
        assert_eq!(names(&finder, "umbrella")[..2], ["shop.refund", "sky.forecast"]);
        assert_eq!(names(&finder, "postcard")[0], "sky.forecast");
    }
}

#[test]
fn one_use_moves_no_query_that_shares_only_a_common_verb() {
    let tools = [
        ("crm.add_contact", "Add a person."),
        ("ops.create_alert", "Create an alert on a tracker."),
        ("tracker.create_issue", "Create an issue on a tracker."),
        ("tracker.file", "File a bug on a tracker."),
    ];
    let tools = tools.map(|(name, description)| Document::new(name, description, json!({})));
    for used in ["tracker.create_issue", "tracker.file"] {
        let mut finder = Finder::new(&Lexical::new(), tools.to_vec());
        let queries = ["create sandwich", "create contact"];
        let cold = queries.map(|query| names(&finder, query));
        finder.learn("create bug report", &used.into());
        assert_eq!(queries.map(|query| names(&finder, query)), cold);
        assert_eq!(names(&finder, "report crash"), [used]);
    }
}
