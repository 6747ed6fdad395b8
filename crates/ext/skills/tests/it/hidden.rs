//! Skills with `disable-model-invocation`.

use toolyard_skills::{SKILLS, Skills};
use toolyard_testkit::{Agent, Reply, ScriptedModel, json, serde_json};

use crate::{PDF, ask, folder, probe};

fn deploy(field: &str) -> String {
    format!("---\nname: deploy\ndescription: {}\n{field}\n---\nPush to production.\n", "Ship. ".repeat(200))
}

const HIDDEN: &str = "disable-model-invocation: true";

#[tokio::test]
async fn the_model_learns_nothing_of_a_hidden_skill_and_cannot_read_it() {
    let skills = folder(&[
        ("pdf/SKILL.md", PDF),
        ("deploy/SKILL.md", &deploy(HIDDEN)),
        ("deploy-copy/SKILL.md", &deploy("")),
        ("deploy-bare/SKILL.md", &format!("---\n{HIDDEN}\n---\n")),
    ]);
    let model = ScriptedModel::new([
        Reply::call("skills.list", json!({})),
        Reply::call("skills.read", json!({"package": "deploy"})),
        Reply::text("."),
    ]);
    let agent = Agent::builder(model.clone()).extension(Skills::new([skills.path()])).feature(SKILLS, true);
    agent.build().unwrap().thread().run("Go.").await.unwrap();
    let request = model.request(2);
    let seen = serde_json::to_string(&request.prompt().tools).unwrap() + &request.output("call_1");
    assert!(seen.contains("Fill forms.") && !seen.contains("deploy"), "{seen}");
    assert!(request.output("call_2").contains("there is no skill `deploy`"));
    let told = probe(Skills::new([skills.path()])).plan().await.diagnostics().concat();
    assert!(told.contains("deploy-copy was skipped"), "{told}");
}

#[tokio::test]
async fn only_a_clear_no_leaves_a_skill_on_offer() {
    for (field, offered) in [
        (HIDDEN, false),
        ("Disable-Model-Invocation: 'True' # careful", false),
        ("disable_model_invocation: yes", false),
        ("disable-model-invocation: false\ndisable-model-invocation: true", false),
        ("disable-model-invocation: false", true),
        ("disable-model-invocation: No", true),
    ] {
        let skills = folder(&[("SKILL.md", &deploy(field))]);
        let plan = probe(Skills::new([skills.path()])).plan().await;
        assert_eq!(plan.visible().contains(&"skills.read".into()), offered, "{field}");
        assert_eq!(plan.why("skills.read").contains("disable-model-invocation"), !offered, "{field}");
    }
}

#[tokio::test]
async fn a_hidden_skill_is_not_read_through_another_or_by_an_earlier_listing() {
    let skills =
        folder(&[("SKILL.md", PDF), ("deploy/SKILL.md", &deploy(HIDDEN)), ("deploy/run.sh", "push")]);
    let probe = probe(Skills::new([skills.path()]));
    let refused = async |resource: &str| {
        let report = probe.call("skills.read", json!({"package": "pdf", "resource": resource})).await;
        assert!(report.text().contains("not for the model"), "{}", report.text());
    };
    assert_eq!(ask(&probe, "skills.read", json!({"package": "pdf"})).await["contents"], PDF);
    refused("deploy/SKILL.md").await;
    refused("./deploy/run.sh").await;
    std::fs::write(skills.path().join("SKILL.md"), deploy(HIDDEN)).unwrap();
    refused("SKILL.md").await;
}
