//! JavaScript values as text. Any conversion may run the script's getters.

use std::rc::Rc;

use rquickjs::{Coerced, Ctx, FromJs, Function, IntoJs, Object, Result, Value};

use super::json::{Codec, tag};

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
pub(super) fn display<'js>(json: &Rc<Codec<'js>>, value: &Value<'js>) -> Result<String> {
    if value.is_promise() {
        return Ok(PROMISE.to_owned());
    }
    if value.is_object()
        && !value.is_error()
        && let Some(text) = json.write(value.clone(), None, |_, _, value| printable(value))?
    {
        return text.to_string_lossy();
    }
    coerce(value.ctx(), value)
}

/// Stands in for the values that JSON would show as `{}`.
fn printable(value: Value<'_>) -> Result<Value<'_>> {
    let ctx = value.ctx().clone();
    if value.is_promise() {
        return PROMISE.into_js(&ctx);
    }
    if value.is_error() {
        return coerce(&ctx, &value)?.into_js(&ctx);
    }
    if matches!(tag(&value)?.as_deref(), Some("Map" | "Set")) {
        let from: Function = ctx.globals().get::<_, Object>("Array")?.get("from")?;
        return from.call((value,));
    }
    Ok(value)
}

/// Like [`display`], for places that must not throw.
pub(super) fn inspect<'js>(json: &Rc<Codec<'js>>, value: &Value<'js>) -> String {
    let ctx = value.ctx();
    display(json, value).unwrap_or_else(|_| {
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
