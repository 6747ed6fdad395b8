use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::Yard;

const PDF: &str = "---\nname: pdf\ndescription: Fill forms.\n---\nThe steps.\n";
const READ: [&str; 3] = ["call", "skills.read", r#"{"package": "pdf"}"#];

fn install(folder: &Path, name: &str, text: &str) {
    fs::create_dir_all(folder.join(name)).unwrap();
    fs::write(folder.join(name).join("SKILL.md"), text).unwrap();
}

#[test]
fn each_gate_has_its_reason() {
    let yard = Yard::new();
    install(&yard.home().join("skills"), "broken", "---\nname: unclosed");
    for tool in ["skills.list", "skills.read"] {
        let off = yard.run(&["tools", "--why", tool]).ok();
        assert!(off.stdout.contains("the feature `skills` is off") && off.stderr.is_empty(), "{off:#?}");
        let on = yard.run(&["tools", "--why", tool, "-c", "features.skills=true"]).ok();
        assert!(on.says(&["broken was skipped"]).stdout.contains("no usable skill"));
    }
}

#[test]
fn a_skill_saved_on_windows_is_read_beside_a_broken_one() {
    let yard = Yard::with_config("features.skills = true");
    install(&yard.home().join("skills"), "pdf", &format!("\u{feff}{}", PDF.replace('\n', "\r\n")));
    install(&yard.home().join("skills"), "broken", "---\nname: broken\n---");
    let ran = yard.run(&READ).ok().says(&["warning: ", "broken was skipped", "no `description`"]);
    assert_eq!(ran.json()["contents"], PDF);
}

#[test]
fn the_keys_apply() {
    let yard = Yard::with_config("features.skills = true");
    install(&yard.home().join("skills"), "pdf", PDF);
    install(&yard.home().join("skills"), "zip", &PDF.replace("pdf", "zip"));
    install(yard.work(), "pdf", &PDF.replace("The steps", "Other steps"));
    let read = |setting| yard.run(&[&READ[..], &["-c", setting]].concat());
    let folders = format!("skills.folders={}", json!([yard.work(), yard.home().join("skills")]));
    assert!(read(&folders).ok().says(&["already has the name `pdf`"]).stdout.contains("Other steps"));
    read("skills.folders=['skills']").refused(2, &["`skills.folders`", "absolute"]);
    read("limits.max_skills=1").says(&["more than the limit of 1"]);
    read("limits.max_skill_file_bytes=9").says(&["over the limit of 9 bytes"]);
    let listing = yard.run(&["tools", "--json", "-c", "limits.max_skill_index_bytes=20"]).ok();
    assert!(listing.stdout.contains("skills.list has 1 more"), "{listing:#?}");
}
