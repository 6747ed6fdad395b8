use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;
use toolyard_protocol::{Schema, TruncationPolicy};

use super::effort::is_affordable;
use super::normalize::{Strings, holds_json_string, normalize};
use crate::cut_middle;

const TOO_DEEP: &str = "a value does not fit the schema, in nesting too deep to say where; \
    check each level against the schema, or send a flatter one";
const MAX_FAULTS: usize = 5;
const MAX_QUOTE: TruncationPolicy = TruncationPolicy::Bytes(60);
const MAX_FAULT: TruncationPolicy = TruncationPolicy::Bytes(600);

/// Holds values to a schema. The validator is compiled on first use, and never fetches a reference.
#[derive(Debug)]
pub struct SchemaCheck {
    schema: Schema,
    validator: OnceLock<Result<Validator, String>>,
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
        Self { schema, validator: OnceLock::new() }
    }

    /// Rewrites what can mean only one thing: `1000.0` for an integer, and an array or object sent as a JSON string
    /// where the schema allows no string. Says whether anything changed.
    pub fn normalize(&self, value: &mut Value) -> bool {
        // One branch of a union may want an array where another takes anything. If the value fits, its strings do.
        let fits = |value: &Value| self.validator().is_ok_and(|validator| validator.is_valid(value));
        let strings = if holds_json_string(value) && !fits(value) { Strings::Unwrap } else { Strings::Keep };
        normalize(&self.schema, value, strings)
    }

    /// Whether `value` fits. `format` is a hint to the model, and is not enforced.
    pub fn validate(&self, value: &Value) -> Result<(), SchemaError> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(());
        }
        if !is_affordable(&self.schema, value) {
            return Err(SchemaError::Mismatch(TOO_DEEP.into()));
        }
        let faults = validator.iter_errors(value).take(MAX_FAULTS);
        let faults: Vec<_> =
            faults.map(|fault| cut_middle(&self.describe(&fault), MAX_FAULT).into_owned()).collect();
        Err(SchemaError::Mismatch(faults.join("; ")))
    }

    fn validator(&self) -> Result<&Validator, SchemaError> {
        let compiled = self.validator.get_or_init(|| {
            let options = jsonschema::options().offline().should_validate_formats(false);
            options
                .build(&self.schema)
                .map_err(|error| cut_middle(&error.to_string(), MAX_FAULT).into_owned())
        });
        compiled.as_ref().map_err(|cause| SchemaError::Unusable(cause.clone()))
    }

    fn describe(&self, fault: &ValidationError<'_>) -> String {
        let path = fault.instance_path().as_str().trim_start_matches('/');
        let path = path.replace('/', ".").replace("~1", "/").replace("~0", "~");
        let field =
            |name: &str| if path.is_empty() { format!("`{name}`") } else { format!("`{path}.{name}`") };
        let quote = cut_middle(&fault.instance().to_string(), MAX_QUOTE).into_owned();
        let at = |text: String| if path.is_empty() { text } else { format!("`{path}`: {text}") };
        match fault.kind() {
            ValidationErrorKind::Required { property } => {
                format!("missing field {}", field(property.as_str().unwrap_or_default()))
            }
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                let unknown: Vec<_> = unexpected.iter().take(MAX_FAULTS).map(|name| field(name)).collect();
                format!("unknown field {} ({})", unknown.join(", "), self.known_fields(fault))
            }
            ValidationErrorKind::Enum { options } => at(format!("{quote} is not one of {options}")),
            ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
                // A constant tells tagged forms apart, so a form whose tag differs is not the one that was meant.
                let is_tag = |fault: &&ValidationError<'_>| {
                    matches!(fault.kind(), ValidationErrorKind::Constant { .. })
                };
                let meant = context.iter().filter(|faults| !faults.iter().any(|fault| is_tag(&fault)));
                let mut faults: Vec<_> = meant.filter_map(|faults| faults.first()).collect();
                if faults.is_empty() || fault.instance().as_object().is_none() {
                    let firsts =
                        context.iter().filter_map(|faults| faults.iter().find(is_tag).or(faults.first()));
                    faults = firsts.collect();
                }
                let reasons: Vec<_> =
                    faults.iter().take(MAX_FAULTS).map(|fault| self.describe(fault)).collect();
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
        let properties = object.and_then(|object| self.schema.pointer(object)?["properties"].as_object());
        let known: Vec<_> = properties.into_iter().flatten().map(|(name, _)| format!("`{name}`")).collect();
        if known.is_empty() { "expected none".into() } else { format!("expected only {}", known.join(", ")) }
    }
}
