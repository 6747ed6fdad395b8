//! A tool's questions as a form.

use toolyard_extension_api::{Answers, Json, Question};

/// Each field is text, since a person may answer in their own words.
pub(super) fn form(questions: &[Question]) -> (String, Json) {
    let field = |question: &Question| {
        let options =
            question.options.iter().map(|option| format!("\n- {}: {}", option.label, option.description));
        let description = question.question.clone() + &options.collect::<String>();
        let field =
            Json::object([("type", "string"), ("title", &question.header), ("description", &description)]);
        (question.id.clone(), field)
    };
    let message: Vec<_> = questions.iter().map(|question| question.question.as_str()).collect();
    let properties = Json::object(questions.iter().map(field));
    (message.join("\n"), Json::object([("type", "object".into()), ("properties", properties)]))
}

pub(super) fn answers(questions: &[Question], content: &Json) -> Answers {
    let answer = |question: &Question| {
        let text = content.at(&question.id).as_str().filter(|text| !text.trim().is_empty())?;
        Some((question.id.clone(), text.into_owned()))
    };
    questions.iter().filter_map(answer).collect()
}
