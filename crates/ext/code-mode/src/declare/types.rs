//! The part of TypeScript's types that a schema can ask for.

use std::collections::HashSet;

/// How deep types nest in one definition. It bounds every recursion over them.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Type {
    #[default]
    Unknown,
    /// A keyword or a literal, as it is written.
    Atom(String),
    /// An index into the tool's definitions.
    Named(usize),
    Array(Box<Type>),
    Tuple {
        items: Vec<Type>,
        required: usize,
        rest: Option<Box<Type>>,
    },
    Object {
        fields: Vec<Field>,
        rest: Option<Box<Type>>,
    },
    Union(Vec<Type>),
    Intersection(Vec<Type>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) note: String,
    pub(super) is_required: bool,
    pub(super) value: Type,
}

/// A whole schema, or the target of a reference.
pub(super) struct Definition {
    /// What its name is made from.
    pub(super) hint: String,
    pub(super) value: Type,
}

impl Type {
    pub(super) fn atom(text: &str) -> Self {
        Self::Atom(text.to_owned())
    }

    pub(super) fn never() -> Self {
        Self::atom("never")
    }

    pub(super) fn is_never(&self) -> bool {
        matches!(self, Self::Atom(text) if text == "never")
    }

    pub(super) fn union(options: Vec<Self>) -> Self {
        let flat = options.into_iter().flat_map(|option| match option {
            Self::Union(inner) => inner,
            other => vec![other],
        });
        let mut options = distinct(flat.filter(|option| !option.is_never()));
        match options.len() {
            _ if options.contains(&Self::Unknown) => Self::Unknown,
            0 | 1 => options.pop().unwrap_or_else(Self::never),
            _ => Self::Union(options),
        }
    }

    pub(super) fn intersection(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| *part != Self::Unknown);
        if parts.len() > 1 { Self::Intersection(parts) } else { parts.pop().unwrap_or_default() }
    }

    pub(super) fn children(&self) -> Vec<&Self> {
        match self {
            Self::Unknown | Self::Atom(_) | Self::Named(_) => Vec::new(),
            Self::Array(item) => vec![item],
            Self::Tuple { items, rest, .. } => items.iter().chain(rest.as_deref()).collect(),
            Self::Object { fields, rest } => {
                fields.iter().map(|it| &it.value).chain(rest.as_deref()).collect()
            }
            Self::Union(parts) | Self::Intersection(parts) => parts.iter().collect(),
        }
    }

    pub(super) fn children_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Unknown | Self::Atom(_) | Self::Named(_) => Vec::new(),
            Self::Array(item) => vec![item],
            Self::Tuple { items, rest, .. } => items.iter_mut().chain(rest.as_deref_mut()).collect(),
            Self::Object { fields, rest } => {
                fields.iter_mut().map(|it| &mut it.value).chain(rest.as_deref_mut()).collect()
            }
            Self::Union(parts) | Self::Intersection(parts) => parts.iter_mut().collect(),
        }
    }
}

fn distinct(types: impl Iterator<Item = Type>) -> Vec<Type> {
    let types: Vec<_> = types.collect();
    let mut seen = HashSet::new();
    let is_first: Vec<_> = types.iter().map(|it| seen.insert(it)).collect();
    types.into_iter().zip(is_first).filter_map(|(it, is_first)| is_first.then_some(it)).collect()
}
