//! When two calls are the same to a cache.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::value::RawValue;
use toolyard_extension_api::{ToolInvocation, ToolName, ToolPayload};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    thread: Option<u64>,
    tool: ToolName,
    pub(crate) input: String,
}

impl Key {
    pub(crate) fn of(call: &ToolInvocation, across_threads: bool) -> Option<Self> {
        let input = match call.payload() {
            ToolPayload::Function { arguments, .. } => sorted(arguments).unwrap_or_else(|| arguments.clone()),
            // Its text is not all of its input.
            ToolPayload::ToolSearch { .. } => return None,
            payload => payload.text().to_owned(),
        };
        let thread = (!across_threads).then(|| call.thread().data().get_or_default::<ThreadNumber>().0);
        Some(Self { thread, tool: call.planned_name().clone(), input })
    }
}

/// A host may give two threads one id.
struct ThreadNumber(u64);

impl Default for ThreadNumber {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// JSON with its keys in order. Numbers stay as written, since parsing would round long ones to the same value.
fn sorted(json: &str) -> Option<String> {
    // This bounds the depth.
    serde_json::from_str::<serde_json::Value>(json).ok()?;
    sort(serde_json::from_str(json).ok()?)
}

fn sort(value: &RawValue) -> Option<String> {
    let text = value.get();
    Some(if text.starts_with('{') {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        let fields = fields.into_iter().map(|(name, value)| Some(format!("{name:?}:{},", sort(value)?)));
        format!("{{{}}}", fields.collect::<Option<String>>()?)
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
        format!("[{}]", items.into_iter().map(sort).collect::<Option<Vec<_>>>()?.join(","))
    } else {
        text.to_owned()
    })
}
