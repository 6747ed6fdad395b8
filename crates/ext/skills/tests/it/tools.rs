use toolyard_skills::{SKILLS, Skills};
use toolyard_testkit::serde_json::{self, Value};
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel, json};

use crate::{PDF, ask, folder, probe};

#[tokio::test]
async fn the_tools_keep_the_contract_and_explain_their_gates() {
    let (full, empty) = (folder(&[("SKILL.md", PDF)]), folder(&[]));
    let skills = Skills::new([full.path()]);
    probe(skills.clone())
        .check_contract("skills.list", [json!({"authority": {"kind": "host"}})])
        .await
        .unwrap();
    probe(skills.clone()).check_contract("skills.read", [json!({"package": "pdf"})]).await.unwrap();
    assert!(Probe::of(skills).plan().await.why("skills.read").contains("the feature `skills` is off"));
    assert!(probe(Skills::new([empty.path()])).plan().await.why("skills.list").contains("no usable skill"));
}

#[tokio::test]
async fn the_model_sees_descriptions_and_gets_instructions_on_demand() {
    let skills = folder(&[("pdf/SKILL.md", PDF), ("zip/SKILL.md", &PDF.replace("pdf", "zip"))]);
    let model = ScriptedModel::new([Reply::call("skills.read", json!({"package": "pdf"})), Reply::text(".")]);
    let extension = Skills::new([skills.path()]).max_index_bytes(30);
    let agent = Agent::builder(model.clone()).extension(extension).feature(SKILLS, true).build().unwrap();
    agent.thread().run("Fill it.").await.unwrap();
    let offered = serde_json::to_string(&model.request(0).prompt().tools).unwrap();
    assert!(
        offered.contains(r"- pdf: Fill forms.\nskills.list has 1 more.") && !offered.contains("The steps")
    );
    assert_eq!(model.request(1).output_json("call_1")["contents"], PDF);
}

async fn pages(probe: &Probe, tool: &str, mut input: Value) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let page = ask(probe, tool, input.clone()).await;
        input["cursor"] = page["next_cursor"].clone();
        pages.push(page);
        if input["cursor"].is_null() {
            return pages;
        }
    }
}

#[tokio::test]
async fn long_results_come_whole_in_pages_and_a_listing_finds_new_skills() {
    let long = "é\"\u{1}\n".repeat(20_000);
    let skills = folder(&[("pdf/SKILL.md", PDF), ("pdf/references/long.md", &long)]);
    let probe = probe(Skills::new([skills.path()]));
    let read =
        pages(&probe, "skills.read", json!({"package": "pdf", "resource": "references/long.md"})).await;
    assert_eq!(read.iter().map(|page| page["contents"].as_str().unwrap()).collect::<String>(), long);

    for n in 0..60 {
        let path = skills.path().join(format!("s{n}"));
        std::fs::create_dir(&path).unwrap();
        let text = format!("---\nname: s{n}\ndescription: {}\n---", "x".repeat(1000));
        std::fs::write(path.join("SKILL.md"), text).unwrap();
    }
    let listed = pages(&probe, "skills.list", json!({})).await;
    assert_eq!(listed.iter().map(|page| page["skills"].as_array().unwrap().len()).sum::<usize>(), 61);
    assert_eq!(ask(&probe, "skills.read", json!({"package": "s59"})).await["resource"], "SKILL.md");
}

#[cfg(unix)]
#[tokio::test]
async fn resources_stay_inside_a_skill_that_may_itself_be_a_link() {
    use std::os::unix::fs::symlink;

    let (store, skills) = (folder(&[("pdf/SKILL.md", PDF), ("key", "private")]), folder(&[]));
    let (pdf, key) = (store.path().join("pdf"), store.path().join("key"));
    symlink(&pdf, skills.path().join("pdf")).unwrap();
    symlink(&key, pdf.join("link")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(pdf.join("fifo")).status().unwrap().success());
    let probe = probe(Skills::new([skills.path()]));
    assert_eq!(ask(&probe, "skills.read", json!({"package": "pdf"})).await["contents"], PDF);
    for (resource, cause) in [
        ("../key", "outside"),
        (key.to_str().unwrap(), "outside"),
        ("link", "outside"),
        ("fifo", "not a regular file"),
    ] {
        let report = probe.call("skills.read", json!({"package": "pdf", "resource": resource})).await;
        assert!(report.text().starts_with("failed to read skill resource") && report.text().contains(cause));
    }
}

#[tokio::test]
async fn folders_are_left_alone_while_the_feature_is_off() {
    let top = folder(&[]);
    let skills = Skills::new([top.path().join("missing")]);
    assert!(Probe::of(skills.clone()).plan().await.diagnostics().is_empty());
    assert!(probe(skills).plan().await.diagnostics()[0].contains("missing were skipped"));
}
