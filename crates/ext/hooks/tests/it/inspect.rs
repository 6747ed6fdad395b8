use std::os::unix::fs::PermissionsExt;

use crate::*;

#[tokio::test]
async fn a_command_that_cannot_start_is_named_with_its_mend_and_none_runs() {
    let project = tempfile::tempdir().unwrap();
    let project = project.path();
    for (name, mode) in [("good hook", 0o755), ("plain.sh", 0o644)] {
        std::fs::write(project.join(name), "#!/bin/sh\ntouch ran\n").unwrap();
        std::fs::set_permissions(project.join(name), std::fs::Permissions::from_mode(mode)).unwrap();
    }
    let cases = [
        (r#""$CLAUDE_PROJECT_DIR/good hook" --fast"#, ""),
        ("TOKEN=abc sh plain.sh", ""),
        ("# A comment\nif grep -q x; then touch ran; fi", ""),
        ("input=$(touch ran); echo hi", ""),
        ("$(touch ran)/guard", ""),
        ("check() { touch ran; }; check", ""),
        ("sh -c 'touch ran.txt'", ""),
        ("if true; then touch ran", "the shell cannot read its command (line "),
        ("./plain.sh", "`./plain.sh` is not executable; run `chmod +x`"),
        ("A=1 ./absent.sh", "there is no file `./absent.sh`"),
        ("no-such-program-here | cat", "`no-such-program-here` is not on the hook's PATH"),
        ("sh guards/absent.sh", "there is no script `guards/absent.sh`"),
    ];
    let found = hooks("Stop", &cases.map(|(command, _)| command)).inspect(project).await;
    assert_eq!(found.len(), cases.len());
    for (status, (command, problem)) in found.iter().zip(cases) {
        let said = status.problem.clone().unwrap_or_default();
        assert!(said.starts_with(problem) && said.is_empty() == problem.is_empty(), "{command}: {said}");
    }
    assert_eq!((found[8].event, &*found[8].name), ("Stop", "./plain.sh"));
    assert_eq!(std::fs::read_dir(project).unwrap().count(), 2);
}
