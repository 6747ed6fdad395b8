use std::collections::{HashMap, HashSet};

use toolyard_base::fnv1a;

use crate::names::is_legal;
use crate::{Lowering, Rules};

const SHORT_ID_BYTES: usize = 9;
const DIGITS: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Gives the calls of one conversation their wire ids. Each depends only on earlier calls, so it never changes.
#[derive(Clone, Default)]
pub(crate) struct CallIds {
    taken: HashSet<Box<str>>,
    /// How many stand-ins each id has had, so that a server that always says `call_0` costs no search.
    salts: HashMap<Box<str>, u32>,
}

impl CallIds {
    /// What the next call is sent as, unless its own id will do.
    pub(crate) fn stand_in(&mut self, id: &str, lowering: &Lowering) -> Option<String> {
        let short = lowering.short_call_ids;
        let legal = if short {
            id.len() == SHORT_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            is_legal(id, if lowering.rules == Rules::Chat { 40 } else { 64 })
        };
        if legal && self.taken.insert(id.into()) {
            return None;
        }
        let salt = self.salts.entry(id.into()).or_default();
        loop {
            let mut hash = fnv1a(salt.to_le_bytes().into_iter().chain(id.bytes()));
            *salt += 1;
            let mut new = String::from(if short { "" } else { "call_" });
            for _ in 0..SHORT_ID_BYTES {
                new.push(DIGITS[(hash % 62) as usize].into());
                hash /= 62;
            }
            if self.taken.insert(new.as_str().into()) {
                return Some(new);
            }
        }
    }
}
