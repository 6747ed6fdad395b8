use std::collections::HashMap;
use std::sync::Arc;

use toolyard_protocol::{
    ArgumentDelta, CustomToolCall, Json, ModelEvent, OpaqueItem, PayloadKind, ResponseItem, ToolName,
    ToolSearchCall,
};

use crate::names::Names;
use crate::raw_input::RawInput;
use crate::reserved;
use crate::tools::INPUT;

/// Turns the answer to one lowered request back into the forms that its tools were declared in.
#[derive(Debug)]
pub struct Lifter {
    names: Arc<Names>,
    inputs: HashMap<String, RawInput>,
    stamp: Option<String>,
    renames_reserved: bool,
}

impl Lifter {
    pub(crate) fn new(names: Arc<Names>, stamp: Option<String>, renames_reserved: bool) -> Self {
        Self { names, inputs: HashMap::new(), stamp, renames_reserved }
    }

    /// Lifts an event. `None` for an argument delta that held only the JSON around a freeform input.
    pub fn lift(&mut self, event: ModelEvent) -> Option<ModelEvent> {
        match event {
            ModelEvent::Item(item) => Some(ModelEvent::Item(self.lift_item(item))),
            ModelEvent::ArgumentDelta(delta) => self.lift_delta(delta).map(ModelEvent::ArgumentDelta),
            other => Some(other),
        }
    }

    /// Lifts a finished item.
    ///
    /// A call of an unknown name stays as it is. One whose arguments do not fit its tool's form stays a
    /// function call, which the runtime answers with a correction.
    pub fn lift_item(&mut self, item: ResponseItem) -> ResponseItem {
        let mut call = match item {
            ResponseItem::FunctionCall(call) => call,
            ResponseItem::Reasoning(mut reasoning) => {
                reasoning
                    .extra
                    .extend(self.stamp.as_deref().map(|stamp| (OpaqueItem::BOUND_TO.into(), stamp.into())));
                return ResponseItem::Reasoning(reasoning);
            }
            other => return other,
        };
        if let Some(real) = self.real_namespace(call.namespace.as_deref()) {
            call.namespace = Some(real.to_owned());
        }
        self.inputs.remove(&call.call_id);
        let flat = call.namespace.as_deref().is_none_or(str::is_empty);
        let Some((tool, kind)) = self.names.real(&call.name).filter(|_| flat) else {
            return ResponseItem::FunctionCall(call);
        };
        call.name = tool.name().to_owned();
        call.namespace = tool.namespace().map(str::to_owned);
        let arguments = || {
            Json::parse_written(&call.arguments, Json::MAX_VALUES).ok().filter(|json| json.view().is_object())
        };
        match kind {
            PayloadKind::Custom => {
                if let Some(input) =
                    arguments().and_then(|object| Some(object.at(INPUT).as_str()?.into_owned()))
                {
                    let mut lifted = CustomToolCall::new(call.call_id, call.name, input);
                    lifted.extra = call.extra;
                    return ResponseItem::CustomToolCall(lifted);
                }
            }
            PayloadKind::ToolSearch => {
                if let Some(object) = arguments() {
                    let mut lifted = ToolSearchCall::new(call.call_id, object);
                    lifted.extra = call.extra;
                    return ResponseItem::ToolSearchCall(lifted);
                }
            }
            _ => {}
        }
        ResponseItem::FunctionCall(call)
    }

    fn real_namespace<'a>(&self, namespace: Option<&'a str>) -> Option<&'a str> {
        reserved::real(namespace?).filter(|_| self.renames_reserved)
    }

    fn lift_delta(&mut self, mut delta: ArgumentDelta) -> Option<ArgumentDelta> {
        if let Some(real) = self.real_namespace(delta.tool.namespace()) {
            delta.tool = ToolName::namespaced(real, delta.tool.name());
        }
        let flat = delta.tool.namespace().is_none();
        let Some((tool, kind)) = self.names.real(delta.tool.name()).filter(|_| flat) else {
            return Some(delta);
        };
        delta.tool = tool.clone();
        if *kind == PayloadKind::Custom {
            delta.delta = self.inputs.entry(delta.call_id.clone()).or_default().push(&delta.delta);
        }
        (!delta.delta.is_empty()).then_some(delta)
    }
}
