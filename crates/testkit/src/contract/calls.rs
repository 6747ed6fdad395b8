//! Runs a tool on its examples, and on what a careless model would make of them.

use std::time::Duration;

use serde_json::{Value, json};
use toolyard_agent::Thread;
use toolyard_core::CallReport;
use toolyard_extension_api::{
    CallOutcome, CancellationToken, PayloadKind, PlannedTool, SchemaCheck, SchemaError, preview,
};

use super::finding::{Finding, FindingKind};
use super::spec;
use crate::probe::input_text;

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn findings(thread: &Thread, tool: &PlannedTool, examples: &[Value]) -> Vec<Finding> {
    let Some(first) = examples.first() else {
        return vec![Finding::new(
            FindingKind::Example,
            "give at least one example, or its handler goes unchecked",
        )];
    };
    let output = spec::output_schema(tool.spec()).cloned().map(SchemaCheck::new);
    let mut trial = Trial { thread, tool, output, findings: Vec::new() };
    for example in examples {
        trial.run(FindingKind::Example, example).await;
    }
    // Once an example fails, its spoilt copies would only say the same again.
    if trial.findings.is_empty() {
        for input in spoilt(tool, first) {
            trial.run(FindingKind::Arguments, &input).await;
        }
    }
    trial.findings
}

struct Trial<'a> {
    thread: &'a Thread,
    tool: &'a PlannedTool,
    output: Option<SchemaCheck>,
    findings: Vec<Finding>,
}

impl Trial<'_> {
    async fn run(&mut self, purpose: FindingKind, input: &Value) {
        let (name, text) = (self.tool.name(), input_text(input));
        let call = self.thread.call(name, &text, CancellationToken::new());
        let faults = match tokio::time::timeout(PATIENCE, call).await {
            Ok(Ok(report)) => self.judge(purpose, &report),
            Ok(Err(error)) => {
                vec![(purpose, format!("the turn ends, where the model should get an answer: {error}"))]
            }
            Err(_) => vec![(purpose, format!("it has not answered after {} s", PATIENCE.as_secs()))],
        };
        let located = |(kind, fault)| Finding::new(kind, format!("on `{}`, {fault}", preview(&text)));
        self.findings.extend(faults.into_iter().map(located));
    }

    fn judge(&self, purpose: FindingKind, report: &CallReport) -> Vec<(FindingKind, String)> {
        let mut faults = Vec::new();
        let (text, completed) = (preview(&report.text()), report.outcome == CallOutcome::Completed);
        if !completed && text.contains(&format!("`{}` panicked", self.tool.name())) {
            faults.push((purpose, format!("it panics: {text}")));
        } else if !completed && purpose == FindingKind::Example {
            faults.push((purpose, format!("it does not succeed: {text}")));
        }
        if let (Some(schema), Some(value)) = (&self.output, &report.value)
            && let Err(SchemaError::Mismatch(fault)) = schema.validate(value)
        {
            faults.push((
                FindingKind::Output,
                format!("what a script gets does not fit the output schema: {fault}"),
            ));
        }
        let item = &report.entry.item;
        if item.call_id() != Some(&*report.call_id) || item.output_kind() != self.tool.spec().payload_kind() {
            faults.push((FindingKind::CallId, "the output does not have the call's id and form".into()));
        }
        faults
    }
}

/// Inputs near `example`. The runtime stops those that the schema refuses, so the handler meets exactly the ones
/// that its schema lets through by mistake.
fn spoilt(tool: &PlannedTool, example: &Value) -> Vec<Value> {
    let text = input_text(example);
    let half: String = text.chars().take(text.chars().count() / 2).collect();
    if tool.spec().payload_kind() == Some(PayloadKind::Custom) {
        return vec![json!(""), half.into(), json!("¿")];
    }
    let fields = example.as_object().cloned().unwrap_or_default();
    let with = |name: &str, value: Option<Value>| {
        let mut fields = fields.clone();
        match value {
            Some(value) => fields.insert(name.to_owned(), value),
            None => fields.remove(name),
        };
        Value::Object(fields)
    };
    let mut inputs = vec![half.into(), json!([]), with("unexpected_field", Some(json!(true)))];
    for (name, value) in &fields {
        let other_type = if value.is_string() { json!(7) } else { json!("seven") };
        inputs.extend([None, Some(Value::Null), Some(other_type)].map(|value| with(name, value)));
    }
    inputs
}

#[cfg(test)]
mod tests {
    use toolyard_extension_api::{NoArguments, ResponseItem, tool_fn};

    use super::*;
    use crate::Probe;

    /// The runtime writes the id and the form, so no tool can spoil them, and the report is edited instead.
    #[tokio::test]
    async fn an_output_with_another_id_or_form_is_found() {
        let probe = Probe::of_tool(tool_fn("ping", "Answer.", |_: NoArguments, _call| async { Ok("pong") }));
        let (plan, mut report) = (probe.plan().await, probe.call("ping", json!({})).await);
        let trial =
            Trial { thread: probe.thread(), tool: plan.tool("ping"), output: None, findings: Vec::new() };
        let own = report.call_id.clone();
        for (kind, id, expected) in [
            (PayloadKind::Function, &*own, &[][..]),
            (PayloadKind::Function, "other", &[FindingKind::CallId]),
            (PayloadKind::Custom, &*own, &[FindingKind::CallId]),
        ] {
            report.entry.item = ResponseItem::output(kind, id, "pong");
            let found = trial.judge(FindingKind::Example, &report).into_iter().map(|(kind, _)| kind);
            assert_eq!(found.collect::<Vec<_>>(), expected);
        }
    }
}
