use toolyard_extension_api::json;

use crate::*;

const KEY: &str = "sk-0123456789abcdef";

fn guarded(project: &Project) -> Probe {
    Probe::new(project.equip(Probe::agent()).secrets([KEY]))
}

#[tokio::test]
async fn a_masked_line_serves_as_context_and_keeps_its_secret() {
    let project = Project::new(&[(".env", &format!("A=1\nKEY={KEY}\nB=2\n"))]);
    let probe = guarded(&project);
    for hunk in ["@@\n-A=1\n+A=3\n KEY=[masked secret]", "@@ KEY=[masked secret]\n-B=2\n+B=4", "@@\n+C=5"] {
        let report = send(&probe, &wrap(&format!("*** Update File: .env\n{hunk}"))).await;
        assert_eq!(report.outcome, CallOutcome::Completed, "{}", report.text());
    }
    assert_eq!(project.read(".env"), format!("A=3\nKEY={KEY}\nB=4\nC=5\n"));
    let events = json!(probe.events()).to_string();
    assert!(events.contains(r#" KEY=[masked secret]\n-B=2\n+B=4\n""#) && !events.contains(KEY), "{events}");
}

#[tokio::test]
async fn the_mask_is_written_only_into_a_file_that_merely_speaks_of_it() {
    let (env, both) = (format!("KEY={KEY}\n"), format!("# [masked secret]\nKEY={KEY}\n"));
    let project = Project::new(&[(".env", &env), ("both", &both), ("guide", "See [masked secret].\n")]);
    let (probe, before) = (guarded(&project), project.files());
    for patch in [
        "*** Add File: copy\n+KEY=[masked secret]",
        "*** Delete File: .env\n*** Add File: .env\n+KEY=[masked secret]",
        "*** Update File: .env\n@@\n-KEY=[masked secret]\n+TOKEN=[masked secret]",
        "*** Update File: both\n@@\n-KEY=[masked secret]\n+TOKEN=[masked secret]",
    ] {
        let text = send(&probe, &wrap(patch)).await.text();
        assert!(text.contains("only stands for a secret") && text.contains("ask the user"), "{text}");
        assert_eq!(project.files(), before);
    }
    send(&probe, &wrap("*** Update File: guide\n*** Move to: manual\n@@\n+Or [masked secret].")).await;
    assert_eq!(project.read("manual"), "See [masked secret].\nOr [masked secret].\n");
}

#[tokio::test]
async fn the_nearest_lines_show_no_start_of_a_secret() {
    let project = Project::new(&[("long", &format!("{}{KEY}\n", "x".repeat(290)))]);
    let text = send(&guarded(&project), &wrap("*** Update File: long\n@@\n-xxxx\n+y")).await.text();
    assert!(text.ends_with("x[masked se…"), "{text}");
}
