//! JSON that a record only carries comes back from a line as it was.

use toolyard_protocol::{HistoryEntry, Json, Resolution, ResponseItem, ToolSearchCall, ToolSearchOutput};
use toolyard_thread::{Record, TurnStart, record_line};

#[test]
fn order_digits_depth_and_size_survive_a_line() {
    let deep = format!("{}1.10{}", "[".repeat(126), "]".repeat(126));
    let long = format!("[{}0]", "{\"b\":0,\"a\":1},".repeat(10_000));
    let texts = [
        r#"{"year":-1,"author":[true,null,"é"]}"#,
        r#"{"wei":123456789012345678901234,"odd":[1.0,0.10,-0,1e400]}"#,
        r#"{"$json":"1"}"#,
        r#"{"a":{"$serde_json::private::Number":"1"}}"#,
        r#""[1]""#,
        &deep,
        &long,
    ];
    for json in texts.map(|text| Json::parse(text).unwrap()) {
        let entry = |item| Record::Entry { entry: HistoryEntry::new(item) };
        let mut start = TurnStart::new("t", "Go.");
        start.output_schema = Some(json.clone().into());
        for record in [
            Record::TurnStarted(start),
            Record::Answered { call_id: "c".into(), resolution: Resolution::Result(json.clone()) },
            entry(ResponseItem::ToolSearchCall(ToolSearchCall::new("c", &json))),
            entry(ResponseItem::ToolSearchOutput(ToolSearchOutput::completed("c", vec![&json]))),
        ] {
            assert_eq!(serde_json::from_str::<Record>(&record_line(&record).unwrap()).unwrap(), record);
        }
    }
}
