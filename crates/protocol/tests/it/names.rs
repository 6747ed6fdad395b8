use std::collections::{BTreeSet, HashSet};

use serde_json::json;
use toolyard_protocol::{ResponseItem, ToolName};

#[test]
fn equality_order_and_hashing_use_both_parts() {
    let names =
        ["create_event", "calendar.create_event", "gmail.create_event", "gmail.send"].map(ToolName::from);
    assert_eq!(HashSet::from(names.clone()).len(), 4);
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(names.iter().rev().cloned())), names);
}

#[test]
fn names_that_flatten_alike_stay_apart() {
    let names = [
        ToolName::namespaced("a", "b__c"),
        ToolName::namespaced("a__b", "c"),
        ToolName::plain("a__b__c"),
        ToolName::namespaced("a", "b"),
        ToolName::plain("a.b"),
        ToolName::plain("ab"),
    ];
    assert_eq!(HashSet::from(names.clone()).len(), names.len());
    for name in names {
        assert_eq!(serde_json::from_value::<ToolName>(json!(name)).unwrap(), name);
    }
}

#[test]
fn a_call_carries_its_namespace_apart_from_its_name() {
    let call = ResponseItem::function_call("c1", "gmail.send", "{}");
    assert_eq!((&json!(call)["namespace"], &json!(call)["name"]), (&json!("gmail"), &json!("send")));
    assert_eq!(call.tool_name(), Some(ToolName::namespaced("gmail", "send")));
}

#[test]
fn a_dot_in_a_called_name_is_not_a_namespace() {
    for namespace in [json!(null), json!("")] {
        let call =
            json!({"type": "function_call", "call_id": "c", "name": "gmail.send", "namespace": namespace});
        let call: ResponseItem = serde_json::from_value(call).unwrap();
        assert_eq!(call.tool_name(), Some(ToolName::plain("gmail.send")));
    }
}
