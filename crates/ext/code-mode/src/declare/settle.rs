//! Widens the types that TypeScript would refuse: an alias that reaches itself without passing through an
//! object or an array, and an intersection of unions with too many combinations.

use super::types::{Definition, MAX_DEPTH, Type};

/// TypeScript multiplies an intersection of unions out, and gives up at 100,000 members.
const MAX_COMBINATIONS: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// At most how many members it has as a flat union.
    combinations: usize,
    pub(super) allows_empty_object: bool,
}

const UNKNOWN: Facts = Facts { combinations: 1, allows_empty_object: true };

#[derive(Clone, Copy)]
enum State {
    Waiting,
    Open,
    Settled(Facts),
}

pub(super) fn all<const N: usize>(definitions: &mut [Definition], roots: [&mut Type; N]) -> [Facts; N] {
    let mut settler = Settler { states: vec![State::Waiting; definitions.len()], definitions };
    for index in 0..settler.states.len() {
        settler.definition(index, 0);
    }
    for index in 0..settler.states.len() {
        // A copy, since the contents may refer to the definition itself.
        let mut value = settler.definitions[index].value.clone();
        settler.contents(&mut value);
        settler.definitions[index].value = value;
    }
    roots.map(|root| settler.surface(root, 0))
}

struct Settler<'a> {
    definitions: &'a mut [Definition],
    states: Vec<State>,
}

impl Settler<'_> {
    /// `None` if the definition cannot be used here.
    fn definition(&mut self, index: usize, depth: usize) -> Option<Facts> {
        match self.states[index] {
            State::Settled(facts) => Some(facts),
            State::Waiting if depth < MAX_DEPTH => {
                self.states[index] = State::Open;
                let mut value = std::mem::take(&mut self.definitions[index].value);
                let facts = self.surface(&mut value, depth + 1);
                self.definitions[index].value = value;
                self.states[index] = State::Settled(facts);
                Some(facts)
            }
            State::Waiting | State::Open => None,
        }
    }

    /// Settles what TypeScript resolves at once: all but the contents of objects and arrays.
    fn surface(&mut self, value: &mut Type, depth: usize) -> Facts {
        let single = |allows_empty_object| Facts { combinations: 1, allows_empty_object };
        match value {
            Type::Unknown => UNKNOWN,
            Type::Atom(text) if text == "boolean" => Facts { combinations: 2, allows_empty_object: false },
            Type::Atom(_) | Type::Array(_) | Type::Tuple { .. } => single(false),
            Type::Object { fields, .. } => single(!fields.iter().any(|field| field.is_required)),
            Type::Named(index) => match self.definition(*index, depth) {
                Some(facts) if self.definitions[*index].value != Type::Unknown => facts,
                _ => {
                    *value = Type::Unknown;
                    UNKNOWN
                }
            },
            Type::Union(options) => {
                let mut whole = Facts { combinations: 0, allows_empty_object: false };
                for option in options.iter_mut() {
                    let facts = self.surface(option, depth + 1);
                    whole.combinations = whole.combinations.saturating_add(facts.combinations);
                    whole.allows_empty_object |= facts.allows_empty_object;
                }
                *value = Type::union(std::mem::take(options));
                whole
            }
            Type::Intersection(parts) => {
                let mut whole = UNKNOWN;
                parts.retain_mut(|part| {
                    let facts = self.surface(part, depth + 1);
                    whole.allows_empty_object &= facts.allows_empty_object;
                    let product = whole.combinations.saturating_mul(facts.combinations);
                    let fits = product <= MAX_COMBINATIONS || whole.combinations == 1;
                    if fits {
                        whole.combinations = product;
                    }
                    fits
                });
                *value = Type::intersection(std::mem::take(parts));
                whole
            }
        }
    }

    fn contents(&mut self, value: &mut Type) {
        let is_container = !matches!(value, Type::Union(_) | Type::Intersection(_));
        for child in value.children_mut() {
            if is_container {
                self.surface(child, 0);
            }
            self.contents(child);
        }
    }
}
