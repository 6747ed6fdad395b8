//! A schema's regular expressions, which are ECMA-262's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fancy_regex::Regex;

/// Compiled, a pattern takes hundreds of times its text.
const MAX_BYTES: usize = 16 * 1024;
const MAX_KEPT: usize = 64;
const MAX_KEPT_BYTES: usize = MAX_BYTES;

#[derive(Default)]
pub(super) struct Patterns(Mutex<HashMap<String, Arc<Regex>>>);

impl Patterns {
    pub(super) fn is_kept(&self, pattern: &str) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains_key(pattern)
    }

    /// A search that backtracks without end finds nothing.
    pub(super) fn matches(&self, pattern: &str, text: &str) -> bool {
        self.compiled(pattern).is_ok_and(|regex| regex.is_match(text).unwrap_or(false))
    }

    /// The error says what was expected instead.
    pub(super) fn compiled(&self, pattern: &str) -> Result<Arc<Regex>, &'static str> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(regex) = kept.get(pattern) {
            return Ok(Arc::clone(regex));
        }
        if pattern.len() > MAX_BYTES {
            return Err("a pattern of at most 16 KiB");
        }
        let regex = jsonschema_regex::to_rust_regex(pattern).ok().and_then(|it| Regex::new(&it).ok());
        let regex = Arc::new(regex.ok_or("a regular expression")?);
        // An arbitrary one goes, so that a loop over more patterns than fit still finds most of them.
        while kept.len() >= MAX_KEPT
            || kept.keys().map(String::len).sum::<usize>() + pattern.len() > MAX_KEPT_BYTES
        {
            kept.extract_if(|_, _| true).next();
        }
        kept.insert(pattern.to_owned(), Arc::clone(&regex));
        Ok(regex)
    }
}
