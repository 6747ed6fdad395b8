use std::fs;

use tempfile::TempDir;
use toolyard_imagegen::ImageGen;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{
    ApprovalPolicy, Approver, CallsAreTheUsers, ContentItem, Decision, Message, MessageRole, Probe, Reply,
    SandboxMode, json,
};

use crate::support::{KEY, PNG, Person, TOOL, agent, data_url, made, model, serve};

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn local(folder: &TempDir) -> LocalEnvironment {
    LocalEnvironment::new(folder.path()).unwrap().sandbox_mode(SandboxMode::WorkspaceWrite)
}

fn probe(images: ImageGen, environment: LocalEnvironment) -> Probe {
    Probe::new(agent(model([]), images).extension(environment))
}

#[tokio::test]
async fn the_model_gets_the_image_and_the_path_of_its_file() {
    let ((images, requests), folder) = (serve("200 OK", made(PNG)), TempDir::new().unwrap());
    let model = model([Reply::call(TOOL, json!({"prompt": "A \"red\" fox"})), Reply::text("Done.")]);
    let agent = agent(model.clone(), images).extension(local(&folder)).build().unwrap();
    agent.thread().run("Draw.").await.unwrap();

    let (head, body) = requests.try_recv().unwrap();
    assert_eq!(head[0], "POST /v1/images/generations HTTP/1.1");
    assert!(head.contains(&format!("authorization: Bearer {KEY}")));
    assert_eq!(body, json!({"model": "gpt-image-2.6-flare", "prompt": "A \"red\" fox"}));
    let output = json!(model.request(1).output_entry("call_1").item)["output"].take();
    assert_eq!(output[0], json!({"type": "input_image", "image_url": data_url("png", PNG)}));
    let path = output[1]["text"].as_str().unwrap().strip_prefix("The image is saved at ").unwrap();
    assert!(path.contains("generated_images") && path.ends_with(".png"), "{path}");
    assert_eq!(fs::read(path).unwrap(), PNG);
}

#[tokio::test]
async fn an_edit_sends_the_files_and_then_the_latest_images_in_order() {
    let ((images, requests), folder) = (serve("200 OK", made(PNG)), TempDir::new().unwrap());
    fs::write(folder.path().join("photo.JPG"), [PNG, b"GPS"].concat()).unwrap();
    let edit =
        json!({"prompt": "Join", "referenced_image_paths": ["photo.JPG"], "num_last_images_to_include": 2});
    let model =
        model([Reply::call(TOOL, json!({"prompt": "Fox"})), Reply::call(TOOL, edit), Reply::text("Done.")]);
    let agent = agent(model, images).extension(local(&folder)).build().unwrap();
    let [old, new] = [data_url("png", PNG), data_url("gif", GIF)];
    let shown = [old, new.clone()].map(ContentItem::image);
    agent.thread().run(Message::new(MessageRole::User, shown.to_vec())).await.unwrap();

    let (head, body) = requests.try_iter().nth(1).unwrap();
    assert_eq!(head[0], "POST /v1/images/edits HTTP/1.1");
    let urls = [data_url("png", PNG), new, data_url("png", PNG)];
    assert_eq!(body["images"], json!(urls.map(|url| json!({"image_url": url}))));
    assert_eq!(fs::read_dir(folder.path().join("generated_images")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_source_whose_name_only_looks_the_same_is_used_and_named() {
    let ((images, requests), folder) = (serve("200 OK", made(PNG)), TempDir::new().unwrap());
    fs::write(folder.path().join("at 9\u{202f}AM.png"), PNG).unwrap();
    let edit = json!({"prompt": "Crop", "referenced_image_paths": ["at 9 AM.png"]});
    let text = probe(images, local(&folder)).call(TOOL, edit).await.text();
    assert!(text.contains("/at 9\u{202f}AM.png`, whose name has U+202F."), "{text}");
    assert_eq!(requests.try_recv().unwrap().1["images"], json!([{"image_url": data_url("png", PNG)}]));
}

#[tokio::test]
async fn an_image_that_cannot_be_saved_is_still_returned() {
    let folder = TempDir::new().unwrap();
    let read_only = local(&folder).sandbox_mode(SandboxMode::ReadOnly).approval_policy(ApprovalPolicy::Never);
    let probe = probe(serve("200 OK", made(PNG)).0, read_only);
    probe.thread().context().data().insert(CallsAreTheUsers);
    let report = probe.call(TOOL, json!({"prompt": "Fox"})).await;
    assert!(report.text().contains("The image could not be saved: "), "{}", report.text());
    assert_eq!(json!(report.value), json!({"image_url": data_url("png", PNG), "path": null}));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn bad_arguments_are_refused_before_any_request() {
    let ((images, requests), folder) = (serve("200 OK", made(PNG)), TempDir::new().unwrap());
    fs::write(folder.path().join("notes.png"), "words").unwrap();
    let probe = probe(images, local(&folder));
    for (arguments, cause) in [
        (json!({"prompt": " "}), "1 to 32000 characters"),
        (json!({"prompt": "x".repeat(32_001)}), "1 to 32000 characters"),
        (json!({"prompt": "x", "num_last_images_to_include": 17}), "at most 16 images"),
        (json!({"prompt": "x", "num_last_images_to_include": 1}), "the conversation has 0"),
        (json!({"prompt": "x", "referenced_image_paths": ["gone.png"]}), "cannot use `gone.png`"),
        (json!({"prompt": "x", "referenced_image_paths": ["notes.png"]}), "not a PNG, JPEG or WebP"),
    ] {
        let report = probe.call(TOOL, arguments).await;
        assert!(report.text().contains(cause), "{}", report.text());
    }
    assert!(requests.try_recv().is_err());
}

#[tokio::test]
async fn a_failure_names_its_cause_and_never_the_key() {
    let folder = TempDir::new().unwrap();
    for (status, answer, cause) in [
        (
            "401 Unauthorized",
            json!({"error": {"message": format!("Bad key {KEY}")}}),
            "Unauthorized: Bad key [key]",
        ),
        ("307 Temporary Redirect\r\nlocation: /elsewhere", json!(null), "answered 307"),
        ("200 OK", json!({"data": []}), "no `data[0].b64_json`"),
        ("200 OK", json!({"data": [{"b64_json": "?"}]}), "not base64"),
        ("200 OK", made(b"<html>"), "not a PNG"),
        ("200 OK", made(&PNG.repeat(10)), "limit of 100 bytes"),
        ("200 OK", json!(" ".repeat(2 << 20)), "limit of 100 bytes"),
    ] {
        let (images, requests) = serve(status, answer);
        assert!(!format!("{images:?}").contains(KEY));
        let report =
            probe(images.max_image_bytes(100), local(&folder)).call(TOOL, json!({"prompt": "x"})).await;
        let text = report.text();
        assert!(text.starts_with("image generation failed: ") && text.contains(cause), "{text}");
        assert_eq!(requests.try_iter().count(), 1);
    }
}

#[tokio::test]
async fn it_keeps_the_tool_contract() {
    let folder = TempDir::new().unwrap();
    let probe = probe(serve("200 OK", made(PNG)).0, local(&folder));
    probe.check_contract(TOOL, [json!({"prompt": "Fox"})]).await.unwrap();
}

#[tokio::test]
async fn a_thread_is_asked_once_unless_it_has_full_access() {
    use ApprovalPolicy::{Never, OnRequest};
    use SandboxMode::{DangerFullAccess, WorkspaceWrite};

    let no = || Decision::Deny("too dear".into());
    for (mode, policy, answer, questions, billed, said) in [
        (WorkspaceWrite, OnRequest, Decision::Allow, 2, 4, "is saved at"),
        (WorkspaceWrite, OnRequest, no(), 4, 0, "No image was made: it was not approved: too dear"),
        (WorkspaceWrite, Never, Decision::Allow, 0, 0, "the approval policy is Never"),
        (DangerFullAccess, Never, no(), 0, 4, "is saved at"),
    ] {
        let ((images, requests), folder) = (serve("200 OK", made(PNG)), TempDir::new().unwrap());
        let draw = || Reply::call(TOOL, json!({"prompt": "Fox"}));
        let turn = || [draw().and(draw()), Reply::text("Done.")];
        let (model, person) = (model(turn().into_iter().chain(turn())), Person::saying(answer));
        let agent = agent(model.clone(), images).capability::<dyn Approver>(person.clone());
        let agent =
            agent.extension(local(&folder).sandbox_mode(mode).approval_policy(policy)).build().unwrap();
        for _ in 0..2 {
            agent.thread().run("Draw.").await.unwrap();
        }
        assert_eq!((person.1.lock().unwrap().len(), requests.try_iter().count()), (questions, billed));
        assert!(model.last_request().outputs().iter().all(|output| output.contains(said)), "{said}");
    }
}

#[test]
fn its_key_is_a_secret() {
    let thread = Probe::of(ImageGen::new().api_key("sk-0123456789abcdef"));
    assert_eq!(thread.thread().context().secrets().mask("sk-0123456789abcdef"), "[masked secret]");
}
