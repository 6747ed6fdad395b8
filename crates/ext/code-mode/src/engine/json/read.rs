//! From JSON to values.

use rquickjs::object::Property;
use rquickjs::{Array, Coerced, FromJs, IntoAtom, IntoJs, Object, Result, Symbol, Value};
use toolyard_extension_api::{Json, JsonKind, JsonRef};

use super::{Codec, is_index};
use crate::numbers::{is_big_int, is_unsafe};

impl<'js> Codec<'js> {
    pub(in crate::engine) fn read(&self, json: &Json) -> Result<Value<'js>> {
        if needs_care(json) { self.build(json.view()) } else { self.ctx.json_parse(json.text()) }
    }

    /// `JSON.parse`, since many tools give their JSON as text. The engine's own words the errors, and serves a reviver,
    /// which is shown each number's source.
    pub(in crate::engine) fn parse(&self, text: Value<'js>, reviver: Value<'js>) -> Result<Value<'js>> {
        if let Some(string) = text.as_string().filter(|_| !reviver.is_function()) {
            let bytes = string.clone().to_cstring()?;
            let json = str::from_utf8(bytes.as_bytes()).ok().and_then(|text| Json::parse(text).ok());
            drop(bytes);
            if let Some(json) = json.filter(needs_care) {
                return self.build(json.view());
            }
        }
        self.parse.call((text, reviver))
    }

    fn build(&self, json: JsonRef<'_>) -> Result<Value<'js>> {
        match json.kind() {
            JsonKind::Null => Ok(Value::new_null(self.ctx.clone())),
            JsonKind::Bool => json.as_bool().into_js(&self.ctx),
            JsonKind::Number => self.number(json),
            JsonKind::String => json.as_str().as_deref().into_js(&self.ctx),
            JsonKind::Array => self.array(json),
            JsonKind::Object => self.object(json),
        }
    }

    fn object(&self, json: JsonRef<'_>) -> Result<Value<'js>> {
        let object = Object::new(self.ctx.clone())?;
        if json.fields().any(|(key, _)| is_index(&key)) {
            let keys = Array::new(self.ctx.clone())?;
            json.fields().enumerate().try_for_each(|(place, (key, _))| keys.set(place, &*key))?;
            self.note(&object, &self.order, keys.into_value())?;
        }
        for (name, json) in json.fields() {
            let (key, value) = ((*name).into_js(&self.ctx)?, self.build(json)?);
            if self.is_respelled(&value, json)? {
                self.note(&object, &self.digits_key(&key)?, json.text().into_js(&self.ctx)?)?;
            }
            define(&object, key, value)?;
        }
        Ok(object.into_value())
    }

    fn digits_key(&self, name: &Value<'js>) -> Result<Symbol<'js>> {
        if let Some(known) = self.field_digits.get(name.clone())? {
            return Ok(known);
        }
        let key = Symbol::with_description(self.ctx.clone(), "digits")?;
        self.field_digits.set(name.clone(), key.clone())?;
        Ok(key)
    }

    fn array(&self, json: JsonRef<'_>) -> Result<Value<'js>> {
        let (array, mut digits) = (Array::new(self.ctx.clone())?.into_object(), None);
        for (place, json) in (0_u32..).zip(json.items()) {
            let value = self.build(json)?;
            if self.is_respelled(&value, json)? {
                let digits = match &mut digits {
                    Some(digits) => digits,
                    None => digits.insert(Object::new_proto(self.ctx.clone(), None)?),
                };
                digits.set(place, json.text())?;
            }
            define(&array, place, value)?;
        }
        if let Some(digits) = digits {
            self.note(&array, &self.digits, digits.into_value())?;
        }
        Ok(array.into_value())
    }

    fn number(&self, json: JsonRef<'_>) -> Result<Value<'js>> {
        let number: f64 = json.text().parse().unwrap_or(f64::NAN);
        if is_unsafe(number) && is_big_int(json) {
            self.big_int.call((json.text(),))
        } else if number == 0.0 && number.is_sign_negative() {
            Ok(Value::new_float(self.ctx.clone(), number))
        } else {
            Ok(Value::new_number(self.ctx.clone(), number))
        }
    }

    /// Whether `value` is a number that could be written otherwise than `json` is.
    fn is_respelled(&self, value: &Value<'js>, json: JsonRef<'_>) -> Result<bool> {
        let Some(number) = value.as_number().filter(|_| !is_small_integer(json.text())) else {
            return Ok(false);
        };
        Ok(is_unsafe(number) || Coerced::<String>::from_js(&self.ctx, value.clone())?.0 != json.text())
    }

    fn note(&self, holder: &Object<'js>, kind: &Symbol<'js>, note: Value<'js>) -> Result<()> {
        self.has_notes.set(true);
        define(holder, kind.as_atom(), note)
    }
}

/// An assignment would take `__proto__` for the prototype.
fn define<'js>(holder: &Object<'js>, key: impl IntoAtom<'js>, value: Value<'js>) -> Result<()> {
    holder.prop(key, Property::from(value).writable().enumerable().configurable())
}

/// False if the engine's own parser, which is quicker, loses nothing.
fn needs_care(json: &Json) -> bool {
    json.view().scalars().any(|scalar| match scalar.kind() {
        JsonKind::Number => !is_small_integer(scalar.text()),
        JsonKind::String => is_index(scalar.text().trim_matches('"')),
        _ => false,
    })
}

fn is_small_integer(number: &str) -> bool {
    number.len() <= 15 && number != "-0" && !number.contains(['.', 'e', 'E'])
}
