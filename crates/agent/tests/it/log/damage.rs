use super::*;

#[tokio::test]
async fn a_log_cut_at_any_byte_resumes() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut part = || match random.u8(..4) {
        0 => Reply::reasoning("Hm.").and(call("ping")),
        1 => Reply::text("Caf\u{e9} \u{1f980}\n\"-1.5\"\u{1}"),
        2 => call("nothing"),
        _ => call("ping"),
    };
    let steps: Vec<_> = (0..3).map(|_| part().and(part()).and(call("ping")).usage(500, 9)).collect();
    let disk = Disk::new();
    let thread = disk.start(steps.into_iter().chain([Reply::reasoning("So.").and(done())]));
    thread.run("Go.").await.unwrap();
    let (log, whole) = (disk.bytes(), thread.history());
    assert_eq!(parse_thread_log(&log).unwrap(), (whole.clone(), vec![]));

    let mut kept = 0;
    for len in 0..=log.len() {
        let (history, warnings) = parse_thread_log(&log[..len]).unwrap();
        let is_whole = len == 0 || log[len - 1] == b'\n' || log[len] == b'\n';
        assert_eq!(warnings.len(), usize::from(!is_whole), "{len}");
        assert!(!toolyard_core::pair_calls(&mut history.clone()), "{len}");
        assert!(!matches!(history.items().next_back(), Some(ResponseItem::Reasoning(_))), "{len}");
        let real = history.iter().filter(|entry| whole.iter().any(|other| other == *entry)).count();
        assert!(real >= kept, "an entry is lost at {len}");
        kept = real;

        if is_whole || random.u8(..100) == 0 {
            let disk = Disk::holding(&log[..len]);
            let thread = disk.resume().await.unwrap();
            assert_eq!(thread.history(), history, "{len}");
            thread.run("Go on.").await.unwrap();
            assert_eq!(parse_thread_log(&disk.bytes()).unwrap(), (thread.history(), vec![]), "{len}");
        }
    }
}

#[tokio::test]
async fn the_host_hears_of_a_torn_line_once() {
    for tail in ["{\"type\":\"ent", "{\"type\":\r\n\r\n", "\0\0\0\0"] {
        let log = format!("{FORMAT_1}{tail}");
        let disk = Disk::holding(&log);
        let thread = disk.resume().await.unwrap();
        assert_eq!(disk.bytes(), log.as_bytes());
        for expected in [1, 0] {
            let events = events(&mut thread.start("Go.")).await;
            let warned =
                events.iter().filter(|event| event.to_string().contains("line 15 of the thread log"));
            assert_eq!(warned.count(), expected, "{tail:?}");
        }
        assert_eq!(parse_thread_log(&disk.bytes()).unwrap(), (thread.history(), vec![]));
    }
}

#[tokio::test]
async fn other_damage_is_named_and_left_alone() {
    let step_end = r#"{"type":"step_end"}"#;
    let mut not_text = FORMAT_1.as_bytes().to_vec();
    not_text[FORMAT_1.find("Forgotten").unwrap()] = 0xff;
    for (log, expected) in [
        (FORMAT_1.replace(step_end, "{\"type\":").into_bytes(), "damaged at line 12: EOF"),
        (FORMAT_1.replace("step_end", "other").into(), "damaged at line 12: unknown variant `other`"),
        (format!("{FORMAT_1}\nnonsense\n").into(), "damaged at line 16"),
        (format!("{FORMAT_1}{{\"type\":\"entry\"}}").into(), "damaged at line 15: missing field `item`"),
        (not_text, "damaged at line 2"),
        ("my notes".into(), "damaged at line 1: expected"),
        (FORMAT_1.replace("\"version\":1", "\"version\":3").into(), "format version 3, which is newer"),
    ] {
        let disk = Disk::holding(&log);
        let error = disk.resume().await.unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("t.jsonl"), "{error}");
        assert_eq!(disk.bytes(), log);
    }
}

#[tokio::test]
async fn a_log_that_an_editor_saved_opens_as_a_clean_one() {
    let clean = parse_thread_log(FORMAT_1.as_bytes()).unwrap();
    for log in [
        format!("\u{feff}{FORMAT_1}"),
        FORMAT_1.replace('\n', "\r\n"),
        format!("\n{}  ", FORMAT_1.replace('\n', "\n \n")),
        FORMAT_1.trim_end().to_owned(),
    ] {
        assert_eq!(parse_thread_log(log.as_bytes()).unwrap(), clean);
        let disk = Disk::holding(&log);
        let thread = disk.resume().await.unwrap();
        thread.run("Go.").await.unwrap();
        assert_eq!(parse_thread_log(&disk.bytes()).unwrap(), (thread.history(), vec![]));
    }
}

#[tokio::test]
async fn a_compaction_does_not_drop_a_torn_line_in_silence() {
    let disk = Disk::holding(format!("{FORMAT_1}{{\"type\":"));
    let (sender, heard) = std::sync::mpsc::channel::<String>();
    let options = disk.agent(&model([done()])).thread_options();
    let options = options.on_event(move |event| sender.send(json!(event).to_string()).unwrap_or_default());
    let thread = options.resume("t").await.unwrap();
    thread.compact().await.unwrap();
    assert_eq!(heard.try_iter().filter(|event| event.contains("partly written")).count(), 1);
    assert_eq!(parse_thread_log(&disk.bytes()).unwrap(), (thread.history(), vec![]));
}
