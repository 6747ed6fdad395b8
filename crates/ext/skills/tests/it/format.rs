use toolyard_skills::Skills;
use toolyard_testkit::json;

use crate::{PDF, ask, folder, probe};

#[tokio::test]
async fn a_skill_loads_however_it_was_saved() {
    let with = |yaml: &str| format!("---\nname: pdf\n{yaml}\n---\n");
    let clean = with("description: \"Use when: forms\"");
    let bomb: String = (1..60).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (file, text) in [
        ("skill.md", clean.clone()),
        ("SKILL.md", clean.replace('\n', "\r")),
        ("SKILL.MD", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("SKILL.md", format!("\n \n{}", clean.replace("---", "--- "))),
        ("SKILL.md", clean.replace("name:", "Name:").replace("description:", "DESCRIPTION:")),
        ("SKILL.md", with("description: Use when: forms")),
        ("SKILL.md", with("description: Use when:\n  forms\nlicense: MIT")),
        ("SKILL.md", with("description: >\n  Use when:\n  forms\nmetadata:\n  name: other")),
        ("SKILL.md", with(&format!("a0: &a0 'Use when: forms'\n{bomb}description: *a0"))),
    ] {
        let skills = folder(&[(&format!("pdf/{file}"), &text)]);
        let skill = json!({"authority": {"kind": "host"}, "package": "pdf", "name": "pdf",
                           "description": "Use when: forms", "main_resource": file});
        let listing = ask(&probe(Skills::new([skills.path()])), "skills.list", json!({})).await;
        assert_eq!(listing, json!({"skills": [skill], "warnings": [], "next_cursor": null}), "{text}");
    }
}

#[tokio::test]
async fn a_broken_skill_is_a_warning_that_names_the_cause() {
    let deep = format!("---\nname: x\ndescription:\n{}x\n---", "- ".repeat(50_000));
    for (text, cause) in [
        (&b"# Title"[..], "must begin with a `---` line"),
        (b"---\nname: x\n", "no closing `---`"),
        (b"---\nname: x\n---", "no `description`"),
        (b"---\nname:\ndescription: y\n---", "`name` must be text"),
        (b"---\nname: x\nname: y\n---", "`name` twice"),
        (b"\n---\nname: x\nlicense: a: b\n---", "line 4 is not valid YAML"),
        (b"\xff\xfe-\0", "not UTF-8"),
        (PDF.as_bytes(), "already has the name `pdf`"),
        (deep.as_bytes(), "`description` must be text"),
        (&vec![b' '; (1 << 20) + 1], "limit of 1048576 bytes"),
    ] {
        let skills =
            folder(&[("pdf/SKILL.md", PDF), ("x/SKILL.md", ""), ("README.md", ""), (".git/HEAD", "")]);
        std::fs::write(skills.path().join("x/SKILL.md"), text).unwrap();
        let probe = probe(Skills::new([skills.path()]));
        let warnings = probe.plan().await.diagnostics();
        assert!(warnings.len() == 1 && warnings[0].contains(cause), "{cause}: {warnings:?}");
        let listing = ask(&probe, "skills.list", json!({})).await;
        assert_eq!(listing["skills"].as_array().unwrap().len(), 1);
        assert!(listing["warnings"][0].as_str().unwrap().contains(cause));
    }
}
