//! JavaScript values as text and JSON. Any conversion may run the script's getters.

use rquickjs::{Coerced, Ctx, Exception, FromJs, Function, IntoJs, Object, Result, Value};

use super::End;
use super::script::Script;

/// The deepest nesting that `serde_json` parses.
const MAX_DEPTH: usize = 127;
const PROMISE: &str = "[a promise: await it to get its value]";

/// `String(value)`, with lone surrogates replaced.
fn coerce<'js>(ctx: &Ctx<'js>, value: &Value<'js>) -> Result<String> {
    if let Some(symbol) = value.as_symbol() {
        let description = symbol.description()?;
        return Ok(format!("Symbol({})", string(&description)?.unwrap_or_default()));
    }
    Coerced::<rquickjs::String>::from_js(ctx, value.clone())?.0.to_string_lossy()
}

/// The text of `value`, if it is a string.
pub(super) fn string(value: &Value<'_>) -> Result<Option<String>> {
    value.as_string().map(rquickjs::String::to_string_lossy).transpose()
}

/// Objects as JSON; errors and everything else as `String(value)`.
pub(super) fn display<'js>(ctx: &Ctx<'js>, value: &Value<'js>) -> Result<String> {
    if value.is_promise() {
        return Ok(PROMISE.to_owned());
    }
    if value.is_object()
        && !value.is_error()
        && let Some(json) =
            ctx.json_stringify_replacer(value.clone(), Function::new(ctx.clone(), printable)?)?
    {
        return json.to_string_lossy();
    }
    coerce(ctx, value)
}

/// Stands in for the values that JSON would show as `{}`, or refuse.
fn printable<'js>(ctx: Ctx<'js>, _key: Value<'js>, value: Value<'js>) -> Result<Value<'js>> {
    if value.is_promise() {
        return PROMISE.into_js(&ctx);
    }
    if value.is_error() || value.is_big_int() {
        return coerce(&ctx, &value)?.into_js(&ctx);
    }
    let Some(object) = value.as_object() else { return Ok(value) };
    let tag = string(&object.get(rquickjs::atom::PredefinedAtom::SymbolToStringTag)?)?;
    if matches!(tag.as_deref(), Some("Map" | "Set")) {
        let from: Function = ctx.globals().get::<_, Object>("Array")?.get("from")?;
        return from.call((value,));
    }
    Ok(value)
}

/// Like [`display`], for places that must not throw.
pub(super) fn inspect<'js>(ctx: &Ctx<'js>, value: &Value<'js>) -> String {
    display(ctx, value).unwrap_or_else(|_| {
        let thrown = ctx.catch();
        let cause = caught(ctx, coerce(ctx, &thrown)).unwrap_or_else(|| "it throws when read".to_owned());
        format!("[a value that cannot be shown: {cause}]")
    })
}

/// Where an error was made.
pub(super) fn stack<'js>(ctx: &Ctx<'js>, error: &Value<'js>) -> Option<String> {
    let stack = caught(ctx, error.as_object()?.get::<_, Value>("stack"))?;
    let stack = caught(ctx, string(&stack))??;
    let mut frames: Vec<&str> = stack.lines().filter(|frame| !frame.ends_with("(native)")).collect();
    frames.dedup();
    (!frames.is_empty()).then(|| frames.join("\n"))
}

fn caught<T>(ctx: &Ctx<'_>, result: Result<T>) -> Option<T> {
    result.inspect_err(|_| drop(ctx.catch())).ok()
}

/// A value that has left the script's heap.
pub(super) struct Exported {
    pub(super) json: serde_json::Value,
    /// An estimate of the memory that `json` holds.
    pub(super) bytes: usize,
}

/// `value` as JSON. The cell ends if that would pass the memory limit.
pub(super) fn export<'js>(script: &Script<'js>, value: Value<'js>) -> Result<Exported> {
    let Some(text) = script.ctx.json_stringify(value)? else {
        return Err(script.type_error("the value has no JSON form. Pass an object, array, string or number."));
    };
    let mut text = text.to_string_lossy()?.into_bytes();
    let nodes = mend_and_count(&mut text);
    let bytes = text.len().saturating_add(nodes.saturating_mul(size_of::<serde_json::Value>()));
    if bytes > script.control.limits.memory_bytes {
        return Err(too_much_data(script));
    }
    // `JSON.stringify` writes valid JSON, so only its depth can be at fault.
    let json = serde_json::from_slice(&text).map_err(|_| {
        let message = format!("the value is nested deeper than the limit of {MAX_DEPTH} levels");
        Exception::throw_range(&script.ctx, &message)
    })?;
    Ok(Exported { json, bytes })
}

pub(super) fn too_much_data(script: &Script<'_>) -> rquickjs::Error {
    script.stop(End::Failed(format!(
        "the data that the script is passing out exceeded its memory limit of {} bytes. Pass less, or \
         await some calls before making more.",
        script.control.limits.memory_bytes
    )))
}

/// Replaces lone surrogates, the only ones that `JSON.stringify` escapes, and counts keys and values.
fn mend_and_count(json: &mut [u8]) -> usize {
    let (mut at, mut nodes, mut quoted) = (0, 1, false);
    while let Some(&byte) = json.get(at) {
        match byte {
            b'\\' => {
                at += 1;
                if let Some(escape @ [b'u', b'd', b'8'..=b'f', _, _]) = json.get_mut(at..at + 5) {
                    escape.copy_from_slice(b"ufffd");
                }
            }
            b'"' => quoted = !quoted,
            b',' | b':' | b'[' | b'{' if !quoted => nodes += 1,
            _ => {}
        }
        at += 1;
    }
    nodes
}
