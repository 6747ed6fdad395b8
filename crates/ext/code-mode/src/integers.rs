//! Refuses a `Number` that JavaScript may have rounded, where a tool takes an integer.

use toolyard_extension_api::{Json, JsonKind, JsonRef, PlannedTool, preview};

use crate::numbers::is_unsafe;

pub(crate) fn check(tool: &PlannedTool, input: &Json) -> Result<(), String> {
    let found = tool.argument_check().and_then(|check| check.find_integer(input, may_be_rounded));
    let Some((path, number)) = found else { return Ok(()) };
    Err(format!(
        "`{}` must be an integer, and {} is a Number past 2^53, whose last digits may be lost. Write it as a \
         BigInt: add `n` to the digits, as in 9007199254740993n, or use BigInt(text).",
        preview(&path),
        preview(number.text())
    ))
}

/// The engine writes a `Number` past 2^53 with an exponent, and never a `BigInt`.
fn may_be_rounded(json: JsonRef<'_>) -> bool {
    json.kind() == JsonKind::Number && json.text().contains("e+") && json.as_f64().is_some_and(is_unsafe)
}
