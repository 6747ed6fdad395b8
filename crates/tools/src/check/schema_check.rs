use std::fmt;
use std::sync::OnceLock;

use toolyard_protocol::{Json, JsonRef, JsonTree, Schema, SchemaTree};

use super::candidates::{Candidates, find_integer};
use super::effort::Unchecked;
use super::faults::{MAX_FAULT, MAX_FAULTS};
use super::normalize::{Misfits, may_have_misfits, normalize};
use super::patterns::Patterns;
use super::{soundness, validate};
use crate::cut_middle;

const TOO_COSTLY: &str = "the value is too large or too deeply nested to check against this schema; \
    check each level against the schema, and send a flatter or smaller one";

/// Holds values to a schema of any draft from 4 on. It indexes the schema on first use, and never fetches a reference.
///
/// It compares numbers by all their digits, and names the first five faults.
///
/// | Case | Result |
/// |---|---|
/// | `format` | Is a hint to the model, and is not enforced |
/// | A reference to another document | Is never fetched, so the schema does not compile. One to a draft's own metaschema allows any value |
/// | A `pattern` | Is ECMA-262's, of at most 16 KiB. One that would compile to over 10 MiB makes the schema unusable for the values that reach it |
/// | References that nest over 520 deep, a pattern that backtracks without end, or 30 s of work | The value is refused as too costly to check |
pub struct SchemaCheck {
    schema: Schema,
    tree: OnceLock<SchemaTree>,
    flaw: OnceLock<Option<String>>,
    patterns: Patterns,
}

/// Why a value did not pass a [`SchemaCheck`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// The value does not fit. The text names each field and what was expected.
    #[error("{0}")]
    Mismatch(String),
    /// The schema itself does not compile.
    #[error("the schema does not compile: {0}")]
    Unusable(String),
}

impl SchemaCheck {
    /// A check against `schema`.
    pub fn new(schema: Schema) -> Self {
        Self { schema, tree: OnceLock::new(), flaw: OnceLock::new(), patterns: Patterns::default() }
    }

    /// Rewrites what can mean only one thing, or gives `None` if there is nothing of the kind:
    ///
    /// - `1000.0` for an integer;
    /// - a number, boolean, array or object in quotes, where the schema allows no string;
    /// - `null` for an optional property that allows none, which is taken out.
    pub fn normalize(&self, json: &Json) -> Option<Json> {
        // One branch of a union may want an array where another takes anything. If the value fits, its parts do.
        let faults =
            if may_have_misfits(json.view()) { self.faults(json.clone(), 0).ok()? } else { Vec::new() };
        let misfits = if faults.is_empty() { Misfits::Keep } else { Misfits::Mend };
        normalize(|| self.tree().root(), &self.patterns, json.view(), misfits)
    }

    /// The first number for which `is_meant` holds and where the schema takes only an integer, with its path.
    pub fn find_integer<'a>(
        &self,
        json: &'a Json,
        is_meant: impl Fn(JsonRef<'_>) -> bool,
    ) -> Option<(String, JsonRef<'a>)> {
        json.view().scalars().find(|scalar| is_meant(*scalar))?;
        let (mut path, number) =
            find_integer(&Candidates::root(self.tree().root()), json.view(), &is_meant, &self.patterns)?;
        path.reverse();
        Some((path.join("."), number))
    }

    /// The most work that the schema adds to a check, as the size of a text that takes as long to read.
    /// A pattern may take any time.
    pub fn cost_in_bytes(&self) -> usize {
        let text = self.schema.json().text();
        if text.contains(r#""pattern":""#) || text.contains(r#""patternProperties":"#) {
            usize::MAX
        } else {
            text.len()
        }
    }

    /// Whether `json` fits. `format` is a hint to the model, and is not enforced.
    pub fn validate(&self, json: impl Into<Json>) -> Result<(), SchemaError> {
        if let Some(flaw) = self.flaw.get_or_init(|| soundness::first_fault(self.tree())) {
            return Err(SchemaError::Unusable(cut_middle(flaw, MAX_FAULT).into_owned()));
        }
        match self.faults(json.into(), MAX_FAULTS) {
            Ok(faults) if faults.is_empty() => Ok(()),
            Ok(faults) => Err(SchemaError::Mismatch(faults.join("; "))),
            Err(Unchecked::TooCostly) => Err(SchemaError::Mismatch(TOO_COSTLY.into())),
            Err(Unchecked::PatternTooLarge) => {
                Err(SchemaError::Unusable("a pattern in it would take over 10 MiB".into()))
            }
        }
    }

    fn faults(&self, json: Json, room: usize) -> Result<Vec<String>, Unchecked> {
        let value = JsonTree::new(json).ok_or(Unchecked::TooCostly)?;
        validate::faults(self.tree(), &self.patterns, value.root(), room)
    }

    fn tree(&self) -> &SchemaTree {
        self.tree.get_or_init(|| self.schema.to_tree())
    }
}

impl fmt::Debug for SchemaCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SchemaCheck").field(&self.schema).finish()
    }
}
