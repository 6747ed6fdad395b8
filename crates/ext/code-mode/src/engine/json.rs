//! JSON into and out of a script, with its order and digits.
//!
//! JavaScript moves keys such as `"2"` to the front, and rounds numbers. An integer that it would round becomes a
//! `BigInt`. For the rest, the object or array gets a note under a symbol, which says how it was written. A note is
//! enumerable so that `{...object}` copies it, and it is used only for what the script has left as it was.

mod order;
mod read;
mod write;

use std::cell::Cell;

use rquickjs::atom::PredefinedAtom;
use rquickjs::function::Constructor;
use rquickjs::{Ctx, Function, Object, Result, Symbol, Value};

pub(super) struct Codec<'js> {
    ctx: Ctx<'js>,
    /// The key of an object's keys in their author's order.
    order: Symbol<'js>,
    /// The key of the spellings of an array's numbers, by their places.
    digits: Symbol<'js>,
    /// For a field's name, the key of its number's spelling. Each has its own, so that merged objects keep them all.
    field_digits: Object<'js>,
    has_notes: Cell<bool>,
    // Taken before the script can replace them.
    parse: Function<'js>,
    raw_json: Function<'js>,
    big_int: Function<'js>,
    proxy: Constructor<'js>,
}

impl<'js> Codec<'js> {
    pub(super) fn new(ctx: &Ctx<'js>) -> Result<Self> {
        let globals = ctx.globals();
        let json: Object = globals.get("JSON")?;
        Ok(Self {
            ctx: ctx.clone(),
            order: Symbol::with_description(ctx.clone(), "order")?,
            digits: Symbol::with_description(ctx.clone(), "digits")?,
            field_digits: Object::new_proto(ctx.clone(), None)?,
            has_notes: Cell::new(false),
            parse: json.get("parse")?,
            raw_json: json.get("rawJSON")?,
            big_int: globals.get("BigInt")?,
            proxy: globals.get("Proxy")?,
        })
    }
}

/// The name that a built-in such as a `Map` gives its kind.
pub(super) fn tag(value: &Value<'_>) -> Result<Option<String>> {
    let Some(object) = value.as_object() else { return Ok(None) };
    let tag: Value = object.get(PredefinedAtom::SymbolToStringTag)?;
    tag.as_string().map(rquickjs::String::to_string_lossy).transpose()
}

/// Whether JavaScript may list this key before the others.
fn is_index(key: &str) -> bool {
    key.parse::<u32>().is_ok_and(|index| index < u32::MAX && index.to_string() == key)
}
