//! A schema's regular expressions, which are ECMA-262's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fancy_regex::{Expr, Regex, RegexBuilder};
use jsonschema_regex::{RepeatedClass, Search, search_form, to_rust_regex};
use toolyard_base::lock;

use super::effort::Unchecked;

/// Parsed, a pattern takes hundreds of times its text.
const MAX_BYTES: usize = 16 * 1024;
/// Most patterns compile to less. The others may take megabytes, and count as this many.
const SMALL_BYTES: usize = 16 * 1024;
const WEIGHT_OF_LARGE: usize = 64;
const MAX_WEIGHT: usize = 1024;

/// What was expected in place of `pattern`, if it is none.
pub(super) fn misuse(pattern: &str) -> Option<&'static str> {
    if pattern.len() > MAX_BYTES {
        return Some("a pattern of at most 16 KiB");
    }
    (!to_rust_regex(pattern).is_ok_and(|it| Expr::parse_tree(&it).is_ok())).then_some("a regular expression")
}

enum Compiled {
    Small(Regex),
    Large(Regex),
    Counted(RepeatedClass),
    TooLarge,
}

impl Compiled {
    fn new(pattern: &str) -> Self {
        let Some(Ok(translated)) = (pattern.len() <= MAX_BYTES).then(|| to_rust_regex(pattern)) else {
            return Self::TooLarge;
        };
        let text = match search_form(pattern, &translated) {
            Some(Search::RepeatedClass(class)) => return Self::Counted(class),
            Some(Search::Collapsed(text)) => text.into(),
            None => translated,
        };
        let small = RegexBuilder::new(&text).delegate_size_limit(SMALL_BYTES).build().map(Self::Small);
        small.or_else(|_| Regex::new(&text).map(Self::Large)).unwrap_or(Self::TooLarge)
    }

    fn weight(&self) -> usize {
        if matches!(self, Self::Large(_)) { WEIGHT_OF_LARGE } else { 1 }
    }
}

/// Compiles patterns on first use, and keeps as many as fit.
#[derive(Default)]
pub(super) struct Patterns(Mutex<HashMap<String, Arc<Compiled>>>);

impl Patterns {
    pub(super) fn matches(&self, pattern: &str, text: &str) -> Result<bool, Unchecked> {
        match &*self.compiled(pattern) {
            Compiled::Small(regex) | Compiled::Large(regex) => {
                regex.is_match(text).map_err(|_| Unchecked::TooCostly)
            }
            Compiled::Counted(class) => Ok(class.is_match(text)),
            Compiled::TooLarge => Err(Unchecked::PatternTooLarge),
        }
    }

    fn compiled(&self, pattern: &str) -> Arc<Compiled> {
        let mut kept = lock(&self.0);
        if let Some(compiled) = kept.get(pattern) {
            return Arc::clone(compiled);
        }
        let compiled = Arc::new(Compiled::new(pattern));
        let mut weight = compiled.weight() + kept.values().map(|it| it.weight()).sum::<usize>();
        // Arbitrary ones go, so that a loop over more patterns than fit still finds most of them.
        kept.retain(|_, it| {
            let must_go = weight > MAX_WEIGHT;
            weight -= if must_go { it.weight() } else { 0 };
            !must_go
        });
        kept.insert(pattern.to_owned(), Arc::clone(&compiled));
        compiled
    }
}
