//! From values to JSON. The engine's own writer does the work, and a replacer hands it what it would get wrong.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use rquickjs::function::This;
use rquickjs::{Coerced, Exception, FromJs, Function, Object, Result, Symbol, Value};
use toolyard_extension_api::{Json, preview};

use super::{Codec, order, tag};
use crate::numbers::is_unsafe;

/// The charge for each value besides its text, since a tool may read its arguments into a tree.
const VALUE_BYTES: usize = 128;
/// How many copies of the text the host holds while it reads and checks it.
const COPIES: usize = 4;

/// One view for each object, so that the writer still sees a cycle.
type Views<'js> = RefCell<HashMap<Object<'js>, Value<'js>>>;

impl<'js> Codec<'js> {
    /// `value` as JSON, and the memory that the host may need for it. `None` if that is over `max_bytes`.
    pub(in crate::engine) fn export(
        self: &Rc<Self>,
        value: Value<'js>,
        max_bytes: usize,
    ) -> Result<Option<(Json, usize)>> {
        let charged = Rc::new(Cell::new(0_usize));
        let (meter, codec) = (Rc::clone(&charged), Rc::clone(self));
        let written = self.write(value, None, move |holder, key, value| {
            codec.refuse_lost(&holder, key, &value)?;
            meter.set(meter.get().saturating_add(VALUE_BYTES));
            if meter.get() > max_bytes { Err(rquickjs::Error::Allocation) } else { Ok(value) }
        });
        if charged.get() > max_bytes {
            return Ok(None);
        }
        let Some(text) = written? else {
            let message = "the value has no JSON form. Pass an object, array, string or number.";
            return Err(Exception::throw_type(&self.ctx, message));
        };
        let text = text.to_cstring()?;
        let bytes = charged.get().saturating_add(text.len().saturating_mul(COPIES));
        if bytes > max_bytes {
            return Ok(None);
        }
        let json = Json::parse(&String::from_utf8_lossy(text.as_bytes()));
        Ok(Some((json.map_err(|error| Exception::throw_range(&self.ctx, &error.to_string()))?, bytes)))
    }

    /// Throws for a value that JSON would turn into `null` or `{}`, which a tool would take for "none".
    fn refuse_lost(&self, holder: &Object<'js>, key: Value<'js>, value: &Value<'js>) -> Result<()> {
        let what = match (value.as_number(), tag(value)?.as_deref()) {
            (Some(number), _)
                if !number.is_finite() && self.exact_number(holder, key.clone(), number)?.is_none() =>
            {
                "NaN or infinite, which JSON cannot hold"
            }
            (_, Some("Set")) => "a Set. Pass [...set]",
            (_, Some("Map")) => "a Map. Pass Object.fromEntries(map)",
            (_, Some("Promise")) => "a Promise. Await it first",
            _ => return Ok(()),
        };
        let Coerced::<String>(key) = Coerced::from_js(&self.ctx, key)?;
        let name = if key.is_empty() { "the value".to_owned() } else { format!("`{}`", preview(&key)) };
        Err(Exception::throw_type(&self.ctx, &format!("{name} is {what}.")))
    }

    /// `JSON.stringify`, which would otherwise throw on any result with a wide integer.
    pub(in crate::engine) fn stringify(
        self: &Rc<Self>,
        value: Value<'js>,
        replacer: Value<'js>,
        space: Value<'js>,
    ) -> Result<Option<rquickjs::String<'js>>> {
        match replacer.as_function().cloned() {
            Some(own) => {
                self.write(value, Some(space), move |holder, key, value| own.call((This(holder), key, value)))
            }
            // A list of keys leaves no room for a function.
            None if replacer.is_object() => self.ctx.json_stringify_replacer_space(value, replacer, space),
            None => self.write(value, Some(space), |_, _, value| Ok(value)),
        }
    }

    /// `replace` gets each value first, with its holder and key. `None` if `value` has no JSON form.
    pub(in crate::engine) fn write(
        self: &Rc<Self>,
        value: Value<'js>,
        space: Option<Value<'js>>,
        replace: impl Fn(Object<'js>, Value<'js>, Value<'js>) -> Result<Value<'js>> + 'js,
    ) -> Result<Option<rquickjs::String<'js>>> {
        // No script can reach the function, so what it holds is in no cycle.
        let (codec, views) = (Rc::clone(self), Views::default());
        let replacer = move |This(holder): This<Object<'js>>, key: Value<'js>, value: Value<'js>| {
            let value = replace(holder.clone(), key.clone(), value)?;
            match value.as_number() {
                Some(number) => codec.exact_number(&holder, key, number).map(|exact| exact.unwrap_or(value)),
                None if value.is_big_int() => codec.raw_json.call((value,)),
                None => codec.ordered(value, &views),
            }
        };
        self.ctx.json_stringify_replacer_space(value, Function::new(self.ctx.clone(), replacer)?, space)
    }

    /// `None` if the engine's own spelling will do.
    fn exact_number(&self, holder: &Object<'js>, key: Value<'js>, number: f64) -> Result<Option<Value<'js>>> {
        let is_same =
            |text: &String| text.parse().is_ok_and(|noted: f64| noted.to_bits() == number.to_bits());
        let text = match self.noted_digits(holder, key)?.filter(is_same) {
            Some(text) => text,
            // Written as an integer, it would pass for exact, and come back as a `BigInt`.
            None if number.is_finite() && is_unsafe(number) => format!("{number:e}").replace('e', "e+"),
            None => return Ok(None),
        };
        self.raw_json.call((text,)).map(Some)
    }

    fn noted_digits(&self, holder: &Object<'js>, key: Value<'js>) -> Result<Option<String>> {
        if !self.has_notes.get() {
            return Ok(None);
        }
        let text: Value = if holder.is_array() {
            let Some(digits) = holder.get::<_, Value>(self.digits.as_atom())?.into_object() else {
                return Ok(None);
            };
            digits.get(key)?
        } else {
            let Some(note) = self.field_digits.get::<_, Option<Symbol>>(key)? else { return Ok(None) };
            holder.get(note.as_atom())?
        };
        text.is_string().then(|| Coerced::from_js(&self.ctx, text).map(|text| text.0)).transpose()
    }

    /// `value`, or a view of it that lists its keys in their author's order.
    fn ordered(&self, value: Value<'js>, views: &Views<'js>) -> Result<Value<'js>> {
        let Some(object) = value.as_object().filter(|_| self.has_notes.get()) else { return Ok(value) };
        let Some(noted) = object.get::<_, Value>(self.order.as_atom())?.into_array() else {
            return Ok(value);
        };
        if let Some(view) = views.borrow().get(object) {
            return Ok(view.clone());
        }
        // The keys are on the handler, since the collector cannot see into a Rust closure.
        let handler = Object::new_proto(self.ctx.clone(), None)?;
        handler.set("keys", order::keys(object, &noted)?)?;
        let own_keys = |This(handler): This<Object<'js>>| handler.get::<_, Value>("keys");
        handler.set("ownKeys", Function::new(self.ctx.clone(), own_keys)?)?;
        let view: Value = self.proxy.construct((object.clone(), handler))?;
        views.borrow_mut().insert(object.clone(), view.clone());
        Ok(view)
    }
}
