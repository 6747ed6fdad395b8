use std::collections::{BTreeMap, HashMap, HashSet};

use toolyard_protocol::{Diagnostic, FunctionSpec};

/// The functions that lowered searches have added to the list, within the room that the provider's cap leaves.
pub(crate) struct Hits {
    room: usize,
    loaded: HashMap<String, Hit>,
    /// Their names, by when each was last found.
    by_age: BTreeMap<usize, String>,
    clock: usize,
}

struct Hit {
    function: FunctionSpec,
    /// When it joined the list. Finding it again does not move it, so that the provider's cache holds.
    joined: usize,
    last_found: usize,
}

/// What one search did, by flat names.
#[derive(Default)]
pub(crate) struct Change {
    pub(crate) callable: Vec<String>,
    unloaded: Vec<String>,
    no_room: Vec<String>,
}

impl Hits {
    pub(crate) fn new(room: usize) -> Self {
        Self { room, loaded: HashMap::new(), by_age: BTreeMap::new(), clock: 0 }
    }

    /// Takes in one search's hits, best first. Those found longest ago give way.
    pub(crate) fn load(
        &mut self,
        functions: impl Iterator<Item = FunctionSpec>,
        is_listed: impl Fn(&str) -> bool,
    ) -> Change {
        let mut change = Change::default();
        let (mut seen, mut taken) = (HashSet::new(), 0);
        for function in functions.filter(|function| seen.insert(function.name.clone())) {
            if is_listed(&function.name) {
                change.callable.push(function.name);
            } else if taken == self.room {
                change.no_room.push(function.name);
            } else {
                taken += 1;
                change.callable.push(function.name.clone());
                self.insert(function);
            }
        }
        while self.loaded.len() > self.room
            && let Some((_, name)) = self.by_age.pop_first()
        {
            self.loaded.remove(&name);
            change.unloaded.push(name);
        }
        change.no_room.retain(|name| !change.unloaded.contains(name));
        change
    }

    fn insert(&mut self, function: FunctionSpec) {
        self.clock += 1;
        let now = self.clock;
        self.by_age.insert(now, function.name.clone());
        match self.loaded.get_mut(&function.name) {
            Some(known) => {
                self.by_age.remove(&std::mem::replace(&mut known.last_found, now));
                // Only a changed schema is worth the provider's cache of the list.
                if known.function.parameters != function.parameters {
                    known.function = function;
                }
            }
            None => {
                _ = self.loaded.insert(function.name.clone(), Hit { function, joined: now, last_found: now })
            }
        }
    }

    pub(crate) fn into_functions(self) -> impl Iterator<Item = FunctionSpec> {
        let mut hits: Vec<_> = self.loaded.into_values().collect();
        hits.sort_by_key(|hit| hit.joined);
        hits.into_iter().map(|hit| hit.function)
    }
}

impl Change {
    /// The output of the search.
    pub(crate) fn for_model(&self) -> String {
        let parts = [
            ("These tools can now be called", &self.callable),
            ("The list is full, so search for one of these by name to load it", &self.no_room),
            ("These were unloaded to make room, and a search loads them again", &self.unloaded),
        ];
        let lines = parts.iter().filter(|(_, names)| !names.is_empty());
        let lines: Vec<_> = lines.map(|(what, names)| format!("{what}: {}", names.join(", "))).collect();
        if lines.is_empty() { "No tool was found. Try other words.".to_owned() } else { lines.join("\n") }
    }

    pub(crate) fn diagnostic(&self, cap: usize) -> Option<Diagnostic> {
        let names: Vec<_> =
            self.unloaded.iter().chain(&self.no_room).map(|name| format!("`{name}`")).collect();
        (!names.is_empty()).then(|| {
            Diagnostic::warning(format!(
                "the provider takes at most {cap} tools, so these found ones are left out until they are found again: {}",
                names.join(", ")
            ))
        })
    }
}
