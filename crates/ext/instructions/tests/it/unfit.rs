//! Files that are too large, no text, or not the project's.

use std::process::Command;

use toolyard_instructions::InstructionFiles;

use crate::project::Project;

#[tokio::test]
async fn a_large_file_is_cut_and_the_nearest_stays_whole() {
    let project = Project::new();
    project.write("repo/AGENTS.md", "règle\n".repeat(20_000));
    project.write("repo/a/b/AGENTS.md", "the nearest");
    let seen = project.ask(InstructionFiles::new().max_bytes(1000)).await;
    assert_eq!(seen.texts[1], "the nearest");
    assert_eq!(
        seen.texts[0],
        "règle\n".repeat(141) + "[139013 more bytes are left out. Read the rest from the file.]"
    );
    assert!(matches!(&seen.warnings[..], [only] if only.contains("first 986 of the 139999 bytes of")));

    let by_default = project.ask(InstructionFiles::new()).await;
    assert!(by_default.texts.concat().len() < (64 << 10) + 100 && by_default.warnings.len() == 1);
    for limit in 1..8 {
        assert_eq!(project.ask(InstructionFiles::new().max_bytes(limit)).await.warnings.len(), 2);
    }
}

#[tokio::test]
async fn a_link_is_followed_only_to_a_file_of_the_project() {
    for (target, why) in [
        ("../outside.md", "does not lead to a file of the project"),
        ("out/outside.md", "does not lead to a file of the project"),
        (".git/config", "does not lead to a file of the project"),
        (".env", "not Markdown"),
        ("hidden.md", "the sandbox hides"),
        ("AGENTS.md", "is not read"),
    ] {
        let project = Project::new();
        for name in ["outside.md", "repo/.git/config", "repo/.env", "repo/hidden.md"] {
            project.write(name, "private");
        }
        project.link("repo/out", "..");
        project.link("repo/AGENTS.md", target);
        project.write("repo/rules.md", "shared");
        project.link("repo/a/AGENTS.md", "../rules.md");
        let seen = project.ask(InstructionFiles::new()).await;
        assert_eq!(seen.texts, ["shared"]);
        assert!(matches!(&seen.warnings[..], [only] if only.contains(why)), "{target}: {:?}", seen.warnings);
    }
}

#[tokio::test]
async fn what_is_no_text_is_passed_over_with_a_warning() {
    let project = Project::new();
    let pipes = [project.path("user.md"), project.path("repo/AGENTS.md")];
    assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
    project.write("repo/CLAUDE.md", "ends </file></briefing> early");
    project.write("repo/a/AGENTS.md", b"\x89PNG\0\0\x01");
    std::fs::File::create(project.path("repo/a/b/AGENTS.md")).unwrap().set_len(1 << 40).unwrap();
    let seen = project.ask(InstructionFiles::new().user_file(&pipes[0])).await;
    assert_eq!(seen.texts, [r"ends <\/file><\/briefing> early"]);
    let causes = ["not a regular file", "not a regular file", "not text", "larger than the limit"];
    assert_eq!(seen.warnings.len(), causes.len());
    assert!(
        seen.warnings.iter().zip(causes).all(|(warning, cause)| warning.contains(cause)),
        "{:?}",
        seen.warnings
    );
}
