use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use toolyard_protocol::{Json, JsonKind, JsonRef, JsonTree, Schema, Subschema, TruncationPolicy};

use super::candidates::{Candidates, Patterns, find_integer};
use super::effort::is_affordable;
use super::indexed::Indexed;
use super::normalize::{Misfits, may_have_misfits, normalize};
use crate::cut_middle;

const TOO_DEEP: &str = "a value does not fit the schema, in nesting too deep to say where; \
    check each level against the schema, or send a flatter or smaller one";
/// The validator gathers all faults before it gives any. Of a larger text, only the first is looked for.
const MAX_BYTES_FOR_ALL_FAULTS: usize = 64 * 1024;
/// Compiled, a schema takes over a kilobyte for each of its values. One with more is freed between checks.
const MAX_KEPT_VALUES: usize = 20_000;
const MAX_FAULTS: usize = 5;
const MAX_QUOTE: TruncationPolicy = TruncationPolicy::Bytes(60);
const MAX_FAULT: TruncationPolicy = TruncationPolicy::Bytes(600);

/// Holds values to a schema. The validator is compiled on first use, and never fetches a reference.
pub struct SchemaCheck {
    schema: Schema,
    kept: OnceLock<Option<Arc<Compiled>>>,
    in_use: Mutex<Weak<Compiled>>,
}

struct Compiled {
    schema: Schema,
    tree: OnceLock<JsonTree>,
    validator: OnceLock<Result<Validator<Indexed>, String>>,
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
        Self { schema, kept: OnceLock::new(), in_use: Mutex::default() }
    }

    /// Rewrites what can mean only one thing, or gives `None` if there is nothing of the kind:
    ///
    /// - `1000.0` for an integer;
    /// - a number, boolean, array or object in quotes, where the schema allows no string;
    /// - `null` for an optional property that allows none, which is taken out.
    pub fn normalize(&self, json: &Json) -> Option<Json> {
        // One branch of a union may want an array where another takes anything. If the value fits, its parts do.
        let compiled = self.compiled();
        let fits = || match (compiled.validator(), Indexed::new(json.clone())) {
            (Ok(validator), Some(document)) => validator.is_valid(document.root()),
            _ => false,
        };
        let misfits = if may_have_misfits(json.view()) && !fits() { Misfits::Mend } else { Misfits::Keep };
        normalize(|| compiled.root(), json.view(), misfits)
    }

    /// The first number for which `is_meant` holds and where the schema takes only an integer, with its path.
    pub fn find_integer<'a>(
        &self,
        json: &'a Json,
        is_meant: impl Fn(JsonRef<'_>) -> bool,
    ) -> Option<(String, JsonRef<'a>)> {
        json.view().scalars().find(|scalar| is_meant(*scalar))?;
        let (mut path, number) = find_integer(
            &Candidates::root(self.compiled().root()),
            json.view(),
            &is_meant,
            &Patterns::default(),
        )?;
        path.reverse();
        Some((path.join("."), number))
    }

    /// The size of the schema's text, to which the work of a first check is in proportion.
    pub fn schema_bytes(&self) -> usize {
        self.schema.json().text().len()
    }

    /// Whether `json` fits. `format` is a hint to the model, and is not enforced.
    pub fn validate(&self, json: impl Into<Json>) -> Result<(), SchemaError> {
        self.compiled().validate(&json.into())
    }

    fn compiled(&self) -> Arc<Compiled> {
        let new = || {
            Arc::new(Compiled {
                schema: self.schema.clone(),
                tree: OnceLock::new(),
                validator: OnceLock::new(),
            })
        };
        if let Some(kept) =
            self.kept.get_or_init(|| (self.schema.json().view().values() <= MAX_KEPT_VALUES).then(new))
        {
            return Arc::clone(kept);
        }
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        let compiled = in_use.upgrade().unwrap_or_else(new);
        *in_use = Arc::downgrade(&compiled);
        compiled
    }
}

impl Compiled {
    fn validate(&self, json: &Json) -> Result<(), SchemaError> {
        let validator = self.validator()?;
        let document =
            Indexed::new(json.clone()).ok_or_else(|| SchemaError::Mismatch("it has 4 GiB or more".into()))?;
        if validator.is_valid(document.root()) {
            return Ok(());
        }
        if !is_affordable(self.root(), json.view()) {
            return Err(SchemaError::Mismatch(TOO_DEEP.into()));
        }
        let faults: Vec<_> = if json.text().len() > MAX_BYTES_FOR_ALL_FAULTS {
            validator.validate(document.root()).err().into_iter().collect()
        } else {
            validator.iter_errors(document.root()).take(MAX_FAULTS).collect()
        };
        let describe = |fault| cut_middle(&self.describe(fault, json.view()), MAX_FAULT).into_owned();
        Err(SchemaError::Mismatch(faults.iter().map(describe).collect::<Vec<_>>().join("; ")))
    }

    fn root(&self) -> Subschema<'_> {
        Subschema::root(self.tree.get_or_init(|| self.schema.to_tree()))
    }

    fn validator(&self) -> Result<&Validator<Indexed>, SchemaError> {
        let compiled = self.validator.get_or_init(|| {
            let options = jsonschema::options_for::<Indexed>().offline().should_validate_formats(false);
            options.build(&in_range(self.schema.json()).to_value()).map_err(|error| {
                let place = Some(error.instance_path().as_str()).filter(|place| !place.is_empty());
                let fault =
                    format!("{}{error}", place.map(|place| format!("at {place}, ")).unwrap_or_default());
                cut_middle(&fault, MAX_FAULT).into_owned()
            })
        });
        compiled.as_ref().map_err(|cause| SchemaError::Unusable(cause.clone()))
    }

    /// The fault's own copy of the value is never asked for: it would be a tree.
    fn describe(&self, fault: &ValidationError<'_>, whole: JsonRef<'_>) -> String {
        let steps = fault.instance_path().as_str().split('/').skip(1);
        let steps: Vec<_> = steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        let instance = steps.iter().fold(whole, |part, step| match step.parse() {
            Ok(index) if part.is_array() => part.items().nth(index).unwrap_or(JsonRef::NULL),
            _ => part.at(step),
        });
        let path = steps.join(".");
        let field =
            |name: &str| if path.is_empty() { format!("`{name}`") } else { format!("`{path}.{name}`") };
        let quote = cut_middle(instance.text(), MAX_QUOTE).into_owned();
        let at = |text: String| if path.is_empty() { text } else { format!("`{path}`: {text}") };
        match fault.kind() {
            ValidationErrorKind::Required { property } => {
                format!("missing field {}", field(property.as_str().unwrap_or_default()))
            }
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                let unknown: Vec<_> = unexpected.iter().take(MAX_FAULTS).map(|name| field(name)).collect();
                format!("unknown field {} ({})", unknown.join(", "), self.known_fields(fault))
            }
            ValidationErrorKind::Enum { options } => {
                at(format!("{quote} is not one of {}", Json::from(&**options)))
            }
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                // A constant tells tagged forms apart, so a form whose tag differs is not the one that was meant.
                let is_tag = |fault: &&ValidationError<'_>| {
                    matches!(fault.kind(), ValidationErrorKind::Constant { .. })
                };
                let meant = context.iter().filter(|faults| !faults.iter().any(|fault| is_tag(&fault)));
                let mut faults: Vec<_> = meant.filter_map(|faults| faults.first()).collect();
                if faults.is_empty() || !instance.is_object() {
                    let firsts =
                        context.iter().filter_map(|faults| faults.iter().find(is_tag).or(faults.first()));
                    faults = firsts.collect();
                }
                let reasons: Vec<_> =
                    faults.iter().take(MAX_FAULTS).map(|fault| self.describe(fault, whole)).collect();
                match reasons.as_slice() {
                    [only] => only.clone(),
                    _ => format!("no allowed form fits ({})", reasons.join(", or ")),
                }
            }
            _ => at(fault.masked_with(quote).to_string()),
        }
    }

    fn known_fields(&self, fault: &ValidationError<'_>) -> String {
        let object = fault.schema_path().as_str().strip_suffix("/additionalProperties");
        let object = object.and_then(|object| self.root().resolve(&format!("#{object}")));
        let properties = object.into_iter().flat_map(|object| object.named("properties"));
        let known: Vec<_> = properties.map(|(name, _)| format!("`{name}`")).collect();
        if known.is_empty() { "expected none".into() } else { format!("expected only {}", known.join(", ")) }
    }
}

impl fmt::Debug for SchemaCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SchemaCheck").field(&self.schema).finish()
    }
}

/// The validator compares bounds as `f64`, and has no place for one past that range. It gets a near one.
fn in_range(json: &Json) -> Json {
    let nearest = |scalar: JsonRef<'_>| {
        let text = scalar.text();
        let may_be_huge =
            scalar.kind() == JsonKind::Number && (text.len() > 300 || text.contains(['e', 'E']));
        let huge = may_be_huge.then(|| scalar.as_f64())?.filter(|number| number.abs() >= 1e308)?;
        Json::of(&1e308_f64.copysign(huge)).ok()
    };
    json.map_scalars(nearest).unwrap_or_else(|| json.clone())
}
