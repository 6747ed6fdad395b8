use toolyard_extension_api::{ApprovalPolicy, SandboxMode};

use super::*;

#[tokio::test]
async fn files_as_spreadsheets_save_them_read_alike() {
    let clean = "name,city\nZoë,\"Oslo, N\"\nBo,\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean,
        &format!("\u{feff}{clean}"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        "name;city\nZoë;Oslo, N\nBo;",
        "name\tcity\nZoë\tOslo, N\nBo\t\n",
        "sep=:\r\nname:city\r\nZoë:Oslo, N\r\nBo:\r\n",
        "\n,\nname,city\n\nZoë,\"Oslo, N\"\n , \nBo,\n,\n",
        "People, by city;\n\nname;city\nZoë;Oslo, N\nBo;\n",
        &format!("Name\n{clean}"),
        &format!("```csv\n{clean}```\n"),
        &format!("{clean}\u{1a}"),
        "| name | city |\n|---|:--|\n| Zoë | Oslo, N |\n| Bo | |\n",
        " NAME ,City\nZoë,\"Oslo, N\"\nBo,\n",
        "name,city,\nZoë,\"Oslo, N\",,\nBo\n",
    ];
    for file in texts.iter().map(|text| text.as_bytes()).chain([&*utf16]) {
        let project = Project::new(file, Task::echo);
        let results = column(&project.run(json!({"instruction": "{name}/{city}"})).await, "result_json");
        assert_eq!(results, [r#"{"did":"Zoë/Oslo, N"}"#, r#"{"did":"Bo/"}"#], "{}", file.escape_ascii());
    }
}

#[tokio::test]
async fn a_bad_file_or_argument_is_refused_with_its_cause() {
    let cases: [(&[u8], Value, &str); 16] = [
        (b"who, first;price, eur\nA, B;1,5\n", json!({"instruction": "Go"}), "separated by ',' or by ';'"),
        (b"name,a\n,\n", json!({}), "but no rows"),
        (b"", json!({}), "it is empty"),
        (b"PK\x03\x04\x14\0\x08\xe9\xff", json!({}), "may be a workbook; save it as \"CSV UTF-8\""),
        (b"name,a,a\n1,2,3\n", json!({}), "columns 2 and 3 are both named `a`"),
        (b"name,a\r\r1,2,3\r", json!({}), "line 3 has 3 cells, but the header at line 1 has 2"),
        (b"name,a\n1,\"2\n3,4\n", json!({}), "line 2 opens a quote that is never closed"),
        (b"name,a\n1,2\nname,a\n", json!({}), "line 3 repeats the header"),
        (b"title\na,b\n1,2\n", json!({"instruction": "Go"}), "its first row, or line 2"),
        (b"nom,a\n1,2\n", json!({}), "no column `name`; its columns are `nom`, `a`"),
        (b"name\n1\n", json!({"id_column": "id"}), "Correct `id_column`"),
        (b"name\n1\n", json!({"csv_path": "gone.csv"}), "cannot read"),
        (b"name\n1\n", json!({"output_schema": {"required": 1}}), "does not compile"),
        (b"name\n1\n", json!({"output_schema": {"type": "array"}}), "a result is an object"),
        (b"name\n1\n", json!({"output_csv_path": "./in.csv"}), "a job overwrites nothing"),
        (b"name\n1\n", json!({"output_csv_path": "in.csv/out.csv"}), "cannot write the results"),
    ];
    for (file, more, cause) in cases {
        let project = Project::new(file, Task::echo);
        assert_has(&project.refusal(project.probe(), more).await, cause);
        assert_eq!(fs::read(project.folder.path().join("in.csv")).unwrap(), file);
    }
}

#[tokio::test]
async fn a_read_only_sandbox_starts_no_worker() {
    let project = Project::new(numbered(1), Task::echo);
    let environment =
        project.environment().sandbox_mode(SandboxMode::ReadOnly).approval_policy(ApprovalPolicy::Never);
    let probe = Probe::new(project.agent(Agents::new(), environment));
    assert_has(&project.refusal(probe, json!({})).await, "read-only sandbox");
}

#[tokio::test]
async fn limits_are_named() {
    let agents =
        Agents::new().max_job_rows(2).max_job_columns(2).max_job_file_bytes(30).max_job_result_bytes(5);
    let probe = |project: &Project| Probe::new(project.agent(agents.clone(), project.environment()));
    for (file, cause) in
        [(numbered(3), "2 rows"), ("name,b,c\n1,2,3".into(), "2 columns"), (numbered(20), "30 bytes")]
    {
        let project = Project::new(file, Task::echo);
        assert_has(&project.refusal(probe(&project), json!({})).await, &format!("limit of {cause}"));
    }
    let project = Project::new(numbered(2), Task::echo);
    assert_has(&probe(&project).call(SPAWN, arguments(json!({}))).await.text(), "and the limit is 5");
}

#[tokio::test]
async fn cells_are_substituted_once() {
    let project = Project::new("a,b\n{b},{a}\n", Task::echo);
    project.run(json!({"instruction": r#"{a} {b} {{a}} {} {"x":{"y":1}} {"#})).await;
    assert_eq!(Task::of(&project.model.request(0)).instruction, r#"{b} {a} {a} {} {"x":{"y":1}} {"#);
}

#[tokio::test]
async fn the_output_holds_text_and_every_column() {
    let cells = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-5", "-1.5e-3", "-1 234.50 €", "a=b"];
    let rows: String = cells.iter().map(|cell| format!("{cell},old,x\n")).collect();
    let project = Project::new(format!("name,Status,=h\n{rows}"), Task::echo);
    let summary = project.run(json!({"id_column": "name"})).await;
    let safe = ["'=1+1", "'@SUM(A1)", "'-2+3", "' +A1", "-5", "-1.5e-3", "-1 234.50 €", "a=b"];
    assert_eq!(column(&summary, "name"), safe);
    for (name, first) in
        [("source_id", "'=1+1"), ("'=h", "x"), ("input_Status", "old"), ("status", "completed")]
    {
        assert_eq!(column(&summary, name)[0], first);
    }
    assert_eq!(summary["notes"], json!(["The input's column `Status` is `input_Status` in the output."]));
}

#[tokio::test]
async fn an_output_that_was_edited_meanwhile_is_left_alone() {
    let elsewhere = TempDir::new().unwrap();
    let path = elsewhere.path().join("out.csv");
    let edited = path.clone();
    let project = Project::new(numbered(1), move |task| {
        fs::write(&edited, "mine").unwrap();
        task.echo()
    });
    let probe =
        Probe::new(project.agent(Agents::new(), project.environment().writable_root(elsewhere.path())));
    let report = probe.call(SPAWN, arguments(json!({"output_csv_path": path}))).await;
    assert_eq!(column(&serde_json::from_str(&report.text()).unwrap(), "status"), ["completed"]);
    assert_eq!(fs::read_to_string(path).unwrap(), "mine");
}

#[tokio::test]
async fn units_and_totals_are_left_out_if_that_is_certain_and_named_either_way() {
    let (certain, doubtful) = ("Left out: a row of", "Treated as data, though it may be a row of");
    for (rows, names, note) in [
        ("A;1\nB;2\nTotal;3", "A B", format!("{certain} totals at line 4 (`Total`, `3`).")),
        ("A;1.000,5\nB;2,25 €\nSumme:;1.002,75", "A B", format!("{certain} totals at line 4")),
        ("A;1\nB;2\nSubtotal;3\nC;4\nD;5\nSubtotal;9\nGrand total;12", "A B C D", "totals at line 8".into()),
        (";kg\nA;1\nB;2", "A B", format!("{certain} units at line 2 (`kg`).")),
        ("Unit;[mm]\nA;1", "A", format!("{certain} units at line 2")),
        (";bushels\nA;1", " A", format!("{doubtful} units at line 2")),
        ("A;-\nB;2", "A B", format!("{doubtful} units at line 2")),
        ("A;1\nB;2\nTotal;7", "A B Total", format!("{doubtful} totals at line 4")),
        ("A;1\nB;2\nTotal Recall;3", "A B Total Recall", format!("{doubtful} totals at line 4")),
        ("A;1\nB;2\n;3", "A B ", format!("{doubtful} totals at line 4")),
    ] {
        let project = Project::new(format!("name;weight\n{rows}\n"), Task::echo);
        let summary = project.run(json!({})).await;
        assert_eq!(column(&summary, "name").join(" "), names);
        assert_has(summary["notes"][0].as_str().unwrap(), &note);
    }
    let plain = Project::new("name,weight\nA,1\nB,2\nC,3\n", Task::echo).run(json!({})).await;
    assert_eq!((&plain["total_items"], &plain["notes"]), (&json!(3), &Value::Null));
}

#[tokio::test]
async fn a_legacy_encoding_is_read_and_named() {
    for (file, name, encoding) in [
        (&b"name,city\r\nZo\xeb,K\xf6ln\r\n"[..], "Zoë", "windows-1252"),
        (b"name;city\r\n\xc0\xed\xed\xe0;\xcc\xee\xf1\xea\xe2\xe0\r\n", "Анна", "windows-1251"),
        (b"name,city\r\n\x82\xb3\x82\xad\x82\xe7,\x93\x8c\x8b\x9e\r\n", "さくら", "Shift_JIS"),
    ] {
        let project = Project::new(file, Task::echo);
        let summary = project.run(json!({})).await;
        assert_eq!(Task::of(&project.model.request(0)).instruction, format!("Do {name}"));
        assert_has(summary["notes"][0].as_str().unwrap(), &format!("read as {encoding}."));
        let output = fs::read_to_string(summary["output_csv_path"].as_str().unwrap()).unwrap();
        assert!(output.starts_with('\u{feff}') && output.contains(name), "{output}");
    }
}

#[tokio::test]
async fn a_column_is_found_by_how_its_name_looks() {
    for (header, asked) in [
        ("first\u{a0}name", "first name"),
        ("first name", "first\u{202f}name"),
        ("\u{200b}first  na\u{ad}me", "First name"),
        ("\"first\r\nname\"", "first name"),
        ("pre\u{301}nom", "prénom"),
        ("ＩＤ", "id"),
    ] {
        let project = Project::new(format!("Staff\nx,{header}\n1,Bo\n"), Task::echo);
        let summary = project.run(json!({"instruction": format!("{{{asked}}}"), "id_column": asked})).await;
        assert_eq!(column(&summary, "result_json"), [r#"{"did":"Bo"}"#], "{header:?}");
    }
}

#[tokio::test]
async fn an_invisible_difference_between_names_is_spelled_out() {
    for (header, asked, cause) in [
        ("a\u{a0}b,a\u{2009}b", "{a b}", "`a b` may be any of its columns `a<U+00A0>b`, `a<U+2009>b`"),
        ("a\u{200b}b,c", "{a b}", "no column `a b`; its columns are `a<U+200B>b`, `c`"),
        ("a,c", "{a\u{a0}b}", "no column `a<U+00A0>b`"),
    ] {
        let project = Project::new(format!("{header}\n1,2\n"), Task::echo);
        assert_has(&project.refusal(project.probe(), json!({"instruction": asked})).await, cause);
    }
}

#[tokio::test]
async fn a_row_its_schema_and_its_result_keep_their_order_and_digits() {
    const SCHEMA: &str = r#"{"properties":{"wei":{"maximum":1000000000000000000000000001},"at":{}}}"#;
    const RESULT: &str = r#"{"wei":123456789012345678901234,"at":{"z":0.10,"a":1e2}}"#;
    let project = Project::new("name,city\nBo,Oslo\n", |task| {
        let ids = format!(r#""job_id":"{}","item_id":"{}""#, task.job_id, task.item_id);
        let report = Reply::raw_call(REPORT, format!(r#"{{{ids},"result":{RESULT}}}"#));
        if task.outputs.is_empty() { report } else { Reply::text("Done.") }
    });
    let arguments = format!(r#"{{"csv_path":"in.csv","instruction":"Go","output_schema":{SCHEMA}}}"#);
    let report = project.probe().thread().call(SPAWN, &arguments, Default::default()).await.unwrap();
    assert_eq!(column(&serde_json::from_str(&report.text()).unwrap(), "result_json"), [RESULT]);
    let task = project.model.request(0).user_text();
    assert_has(&task, r#"{"name":"Bo","city":"Oslo"}"#);
    assert_has(&task, SCHEMA);
}

#[tokio::test]
async fn a_schema_has_a_limit() {
    let project = Project::new(numbered(1), Task::echo);
    let more = json!({"output_schema": {"description": "x".repeat(1 << 20)}});
    assert_has(&project.refusal(project.probe(), more).await, "over the limit of 1048576 bytes");
}

#[tokio::test]
async fn a_file_whose_name_only_looks_the_same_is_read_and_named() {
    let summary = Project::new("name\nAda\n", Task::echo).run(json!({"csv_path": "in\u{200b}.csv"})).await;
    assert_has(summary["notes"][0].as_str().unwrap(), "/in.csv`, whose name has no U+200B.");
}
