//! The part of a wire copy that stays from one request to the next.

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use toolyard_protocol::{Carried, History};

use crate::binding::Stamps;
use crate::input::{self, Entry, Past, Terms};
use crate::search::Searched;

#[derive(Default)]
struct Settled {
    wire: History,
    past: Past,
    /// The tools and stamps of the last request.
    made_for: Option<(Arc<Searched>, Option<Stamps>)>,
}

/// The wire copy of `history`: the entries that later requests will repeat, and the rest.
pub(crate) fn lower(history: &History, terms: Terms<'_>) -> (History, Vec<Entry>) {
    history.carry(terms.lowering, |carried: &mut Carried<Settled>| {
        if !carried.value.holds_for(terms) {
            *carried = Carried::default();
        }
        let new: Vec<_> = history.shared_from(carried.entries).collect();
        let (settling, open) = new.split_at(input::final_len(&new));
        carried.entries += settling.len();

        let settled = &mut carried.value;
        let mut past = Cow::Owned(mem::take(&mut settled.past));
        input::lower(settling, &mut past, terms)
            .into_iter()
            .for_each(|entry| settled.wire.push_shared(entry));
        settled.past = past.into_owned();
        settled.made_for = Some((Arc::clone(terms.searched), terms.stamps.cloned()));
        (settled.wire.clone(), input::lower(open, &mut Cow::Borrowed(&settled.past), terms))
    })
}

impl Settled {
    /// A search or a new list of tools mostly leaves the entries before it as they were.
    fn holds_for(&self, Terms { searched: now, stamps, .. }: Terms<'_>) -> bool {
        let Some((then, stamps_then)) = &self.made_for else { return true };
        let Past { searches, called, .. } = &self.past;
        let same_tools = || {
            then.outputs.get(..*searches) == now.outputs.get(..*searches)
                && called.iter().all(|tool| then.tools.names.flat(tool) == now.tools.names.flat(tool))
        };
        stamps_then.as_ref().map(|it| it.through(*searches)) == stamps.map(|it| it.through(*searches))
            && (Arc::ptr_eq(then, now) || same_tools())
    }
}
