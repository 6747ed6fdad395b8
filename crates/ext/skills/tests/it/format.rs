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
        ("SKILL.md", format!("```markdown\n{clean}```\n")),
        ("SKILL.md", clean.replace(": ", ":\u{a0}").replace('"', "")),
        ("SKILL.md", with("argument-hint: [file] [--fast]\ndescription: 'Use when: forms'")),
        ("SKILL.md", with("description: |\n  Use when:\n  forms\nallowed-tools: Bash(git:*), \"x\nwho: @me")),
        ("SKILL.md", with("tags:\n\t- a: b: c\nglobs: *.pdf\nDescription: Use when: forms\nglobs: `x`")),
        ("SKILL.md", with("metadata:\n  name: {a\n  description: no\ndescription: Use when: forms")),
        ("SKILL.md", clean.replace("name: pdf\n", "")),
        ("SKILL.md", clean.replace("name: pdf", "name:")),
        ("SKILL.md", with("description:") + "Use when: forms"),
        ("SKILL.md", "<!--\nLicence\n-->\n# PDF\n\nUse when:\nforms\n\nThe steps.\n---\n".into()),
        ("SKILL.md", "---\n---\n## Use when: forms".into()),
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
async fn a_hash_in_a_description_starts_a_comment_only_before_a_space() {
    for (written, listed) in
        [("Paint it #fff in C# code", "Paint it #fff in C# code"), ("Fix it # soon", "Fix it")]
    {
        let skills = folder(&[("fix/SKILL.md", &format!("---\ndescription: {written}\n---\n"))]);
        let listing = ask(&probe(Skills::new([skills.path()])), "skills.list", json!({})).await;
        assert_eq!(listing["skills"][0]["description"], listed);
    }
}

#[tokio::test]
async fn a_broken_skill_is_a_warning_that_names_the_cause() {
    let deep = format!("---\nname: x\ndescription:\n{}x\n---", "- ".repeat(50_000));
    for (text, cause) in [
        (&b" \n"[..], "no `description`, and no text"),
        (b"---\nname: x\n", "no closing `---`"),
        (b"---\nname: x\n---", "no `description`"),
        (b"---\nname: [x]\ndescription: y\n---", "`name` must be text"),
        (b"---\nname: x\nname: y\n---\nz", "`name` twice"),
        (b"# Deploy\n---\ndisable-model-invocation: true\n---", "does not begin with a `---` line"),
        (b"-\0-\0-\0", "U+0000"),
        (b"\x89PNG\0", "it is not text"),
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

#[tokio::test]
async fn a_skill_is_read_in_any_encoding() {
    let text = "---\r\ndescription: Résumé für Zoë\r\n---\r\nCafé\r\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, text.chars().map(|c| c as u8).collect::<Vec<_>>()] {
        let skills = folder(&[("cv/SKILL.md", "")]);
        std::fs::write(skills.path().join("cv/SKILL.md"), bytes).unwrap();
        let read = ask(&probe(Skills::new([skills.path()])), "skills.read", json!({"package": "cv"})).await;
        assert_eq!(read["contents"], text.replace('\r', ""));
    }
}

#[tokio::test]
async fn loose_front_matter_still_hides_its_skill() {
    for yaml in [
        "argument-hint: [a] [b]\ndisable-model-invocation: true",
        "description: a: b\n  disable-model-invocation: true",
        "description: a\ndisable\u{2011}model\u{2011}invocation: true",
        "hint: \"open\n'disable-model-invocation':true",
        "disable-model-invocation\u{a0}: yes: really",
    ] {
        let skills =
            folder(&[("pdf/SKILL.md", PDF), ("deploy/SKILL.md", &format!("---\n{yaml}\n---\nShip."))]);
        let listing = ask(&probe(Skills::new([skills.path()])), "skills.list", json!({})).await;
        assert!(!listing.to_string().contains("deploy"), "{yaml}: {listing}");
    }
}
