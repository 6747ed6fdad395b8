//! A form's properties as questions, and answers as their values.

use toolyard_extension_api::{Json, JsonRef, Question, QuestionOption, Schema, SchemaCheck};

use crate::json::pick;

const MAX_FIELDS: usize = 64;

pub(super) struct Field {
    pub(super) name: String,
    pub(super) required: bool,
    pub(super) default: Option<Json>,
    kind: Kind,
    /// Each label with its value.
    choices: Vec<(String, Json)>,
    schema: Json,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Number,
    Switch,
    Several,
}

pub(super) fn of(schema: JsonRef<'_>) -> Result<Vec<Field>, String> {
    let [properties, required] = pick(schema, ["properties", "required"]);
    if !schema.is_object() {
        return Err("`requestedSchema` must be an object".into());
    } else if properties.fields().count() > MAX_FIELDS {
        return Err(format!("the form has more fields than the limit of {MAX_FIELDS}"));
    }
    let field = |name: &str, schema: JsonRef<'_>| {
        let form = without_null(schema);
        let choices = choices(form);
        let (kind, choices) = match type_of(form).as_deref() {
            Some("string") => (Kind::Text, choices),
            None if !choices.is_empty() => (Kind::Text, choices),
            Some("number" | "integer") => (Kind::Number, choices),
            Some("boolean") => (Kind::Switch, vec![("Yes".into(), true.into()), ("No".into(), false.into())]),
            Some("array") => (Kind::Several, self::choices(form.at("items"))),
            _ => return Err(format!("the field `{name}` is not text, a number, a switch or a choice")),
        };
        let required = required.items().any(|listed| listed == name);
        let mut field =
            Field { name: name.into(), required, default: None, kind, choices, schema: schema.into() };
        let default = schema.get("default").filter(|value| !value.is_null()).map(Json::from);
        field.default = default.filter(|value| field.check(value).is_ok());
        Ok(field)
    };
    properties.fields().map(|(name, schema)| field(&name, schema)).collect()
}

/// The one other branch of a union with `null`, which is how SDKs write an optional field, or else the schema.
fn without_null(schema: JsonRef<'_>) -> JsonRef<'_> {
    let [any_of, one_of] = pick(schema, ["anyOf", "oneOf"]);
    let mut others = any_of.items().chain(one_of.items()).filter(|branch| branch.at("type") != "null");
    match (others.next(), others.next()) {
        (Some(only), None) if schema.get("type").or(only.get("const")).is_none() => only,
        _ => schema,
    }
}

/// Its one type besides `null`.
fn type_of(schema: JsonRef<'_>) -> Option<String> {
    let named = schema.at("type");
    let mut others = named.items().filter(|kind| *kind != "null");
    others.next().filter(|_| others.next().is_none()).unwrap_or(named).as_str().map(String::from)
}

fn plain(value: JsonRef<'_>) -> String {
    value.as_str().map_or_else(|| value.text().to_owned(), String::from)
}

fn choices(schema: JsonRef<'_>) -> Vec<(String, Json)> {
    let [values, names, one_of, any_of] = pick(schema, ["enum", "enumNames", "oneOf", "anyOf"]);
    let named = values.items().zip(names.items().chain(std::iter::repeat(JsonRef::NULL)));
    let titled = one_of
        .items()
        .chain(any_of.items())
        .filter_map(|choice| Some((choice.get("const")?, choice.at("title"))));
    let mut labels = std::collections::HashSet::new();
    let labelled = named.chain(titled).filter(|(value, _)| !value.is_null()).map(|(value, title)| {
        let label = plain(if title.is_null() { value } else { title });
        // An answer is a label, so two choices must not share one.
        (
            if labels.insert(label.clone()) { label } else { format!("{label} ({})", plain(value)) },
            value.into(),
        )
    });
    labelled.collect()
}

impl Field {
    fn label(&self, value: JsonRef<'_>) -> String {
        match self.choices.iter().find(|(_, choice)| choice.text() == value.text()) {
            Some((label, _)) => label.clone(),
            None if value.is_array() => {
                value.items().map(|item| self.label(item)).collect::<Vec<_>>().join(", ")
            }
            None => plain(value),
        }
    }

    fn format(&self) -> Option<String> {
        let schema = self.schema.view();
        schema.get("format").or(without_null(schema).get("format"))?.as_str().map(String::from)
    }

    /// `fault` is what was wrong with the last answer.
    pub(super) fn question(&self, header: &str, fault: Option<&str>) -> Question {
        let [title, description] = pick(self.schema.view(), ["title", "description"]);
        let mut text = title.as_str().map_or_else(|| self.name.clone(), String::from);
        text.extend(description.as_str().map(|description| format!(": {description}")));
        let mut hints = Vec::from_iter(self.format());
        hints.extend(match self.kind {
            Kind::Number if self.choices.is_empty() => Some("a number".into()),
            Kind::Several => Some("one or more, with commas between".into()),
            _ => None,
        });
        hints.push(match &self.default {
            Some(default) => format!("if skipped: {}", self.label(default.view())),
            None if self.required => "required".into(),
            None => "optional".into(),
        });
        text += &format!(" ({})", hints.join("; "));
        text.extend(fault.map(|fault| format!("\nThat did not fit: {fault}")));
        Question::new(
            &self.name,
            header,
            text,
            self.choices.iter().map(|(label, _)| QuestionOption::new(label, "")),
        )
    }

    fn choice(&self, answer: &str) -> Option<Json> {
        let find = |same: &dyn Fn(&str) -> bool| {
            let labelled = self.choices.iter().find(|(label, _)| same(label));
            labelled.or_else(|| self.choices.iter().find(|(_, value)| same(&plain(value.view()))))
        };
        let answer = answer.trim();
        let found = find(&|text| text == answer)
            .or_else(|| find(&|text| text.to_lowercase() == answer.to_lowercase()));
        found.map(|(_, value)| value.clone())
    }

    /// What a person's answers come to. `None` leaves the field out.
    pub(super) fn read(&self, answers: &[String]) -> Result<Option<Json>, String> {
        let Some(answer) = answers.iter().find(|answer| !answer.trim().is_empty()) else {
            return self.value(None);
        };
        let unlisted = || "choose among the listed answers".to_owned();
        let value = match self.kind {
            Kind::Several => {
                let parts = answers.iter().flat_map(|answer| match self.choice(answer) {
                    Some(_) => vec![answer.as_str()],
                    None => answer.split(',').map(str::trim).filter(|part| !part.is_empty()).collect(),
                });
                let numbered = |part: &str| {
                    Some(self.choices.get(part.parse::<usize>().ok()?.checked_sub(1)?)?.1.clone())
                };
                let free = |part: &str| self.choices.is_empty().then(|| part.into());
                let items =
                    parts.map(|part| self.choice(part).or_else(|| numbered(part)).or_else(|| free(part)));
                Json::array(items.collect::<Option<Vec<_>>>().ok_or_else(unlisted)?)
            }
            Kind::Switch if answer.trim().eq_ignore_ascii_case("y") => true.into(),
            Kind::Switch if answer.trim().eq_ignore_ascii_case("n") => false.into(),
            _ if !self.choices.is_empty() => self.choice(answer).ok_or_else(unlisted)?,
            Kind::Number => Json::parse(answer.trim().trim_start_matches('+'))
                .map_err(|_| "give a number, such as 12 or 0.5")?,
            Kind::Text | Kind::Switch => answer.as_str().into(),
        };
        self.value(Some(value))
    }

    /// The value if it fits, or the default if there is none.
    pub(super) fn value(&self, given: Option<Json>) -> Result<Option<Json>, String> {
        match given.filter(|value| !value.view().is_null()).or_else(|| self.default.clone()) {
            Some(value) => self.check(&value).map(|()| Some(value)),
            None if self.required => Err("an answer is required".into()),
            None => Ok(None),
        }
    }

    fn check(&self, value: &Json) -> Result<(), String> {
        SchemaCheck::new(Schema::from(self.schema.clone()))
            .validate(value.clone())
            .map_err(|error| error.to_string())?;
        let (Some(format), Some(text)) = (self.format(), value.view().as_str()) else {
            return Ok(());
        };
        let (fits, example) = match &*format {
            "email" => (is_email(&text), "ada@example.com"),
            "uri" => (reqwest::Url::parse(&text).is_ok(), "https://example.com"),
            "date" => (is_date(&text), "2026-01-31"),
            "date-time" => (
                text.split_once(['T', 't']).is_some_and(|(date, time)| is_date(date) && is_time(time)),
                "2026-01-31T09:30:00Z",
            ),
            _ => return Ok(()),
        };
        if fits { Ok(()) } else { Err(format!("write it like {example}")) }
    }
}

fn is_email(text: &str) -> bool {
    let parts = text.rsplit_once('@').filter(|_| !text.contains(char::is_whitespace));
    parts.is_some_and(|(user, domain)| !user.is_empty() && !domain.is_empty())
}

/// The numbers between the separators, if each has its number of digits.
fn numbers<const N: usize>(text: &str, separator: char, digits: [usize; N]) -> Option<[u32; N]> {
    let parts: [&str; N] = text.split(separator).collect::<Vec<_>>().try_into().ok()?;
    let fit = parts
        .iter()
        .zip(digits)
        .all(|(part, digits)| part.len() == digits && part.bytes().all(|byte| byte.is_ascii_digit()));
    fit.then(|| parts.map(|part| part.parse().unwrap_or_default()))
}

fn is_date(text: &str) -> bool {
    numbers(text, '-', [4, 2, 2]).is_some_and(|[year, month, day]| {
        let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = [0, 31, 28 + u32::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        days.get(month as usize).is_some_and(|days| (1..=*days).contains(&day))
    })
}

fn is_time(text: &str) -> bool {
    let zoned =
        text.strip_suffix(['Z', 'z']).map(|time| (time, "00:00")).or_else(|| text.split_once(['+', '-']));
    zoned.is_some_and(|(time, zone)| {
        let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
        numbers(time, ':', [2; 3])
            .is_some_and(|[hour, minute, second]| hour < 24 && minute < 60 && second <= 60)
            && numbers(zone, ':', [2; 2]).is_some_and(|[hour, minute]| hour < 24 && minute < 60)
            && !fraction.is_empty()
            && fraction.bytes().all(|byte| byte.is_ascii_digit())
    })
}
