//! Images from each source, as the model receives them.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{GenericImageView, GrayImage, ImageFormat};
use serde_json::Value;
use tempfile::TempDir;
use toolyard_testkit::*;

use crate::support::{agent, call, done, events, scripted};

const FITTED: &str = "2x2000";
const CUT: &str = "[An image was left out: it is damaged or cut short (unexpected end of file)]";

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    GrayImage::new(width, height).write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).unwrap();
    bytes
}

pub(crate) fn picture(width: u32, height: u32) -> ContentItem {
    part(&png(width, height))
}

fn part(bytes: &[u8]) -> ContentItem {
    ContentItem::image(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(bytes)))
}

fn tall_and_cut() -> Vec<ContentItem> {
    vec![picture(9, 9000), part(&png(64, 64)[..50])]
}

fn message() -> Message {
    Message::new(MessageRole::User, tall_and_cut())
}

/// An item's texts, with the size and detail of each image.
fn seen(item: &ResponseItem) -> Vec<String> {
    let describe = |part: &Value| match part["image_url"].as_str() {
        Some(url) => {
            let bytes = BASE64_STANDARD.decode(url.strip_prefix("data:image/png;base64,").unwrap()).unwrap();
            let (width, height) = image::load_from_memory(&bytes).unwrap().dimensions();
            format!("{width}x{height} {}", part["detail"].as_str().unwrap_or_default()).trim().to_owned()
        }
        None => part["text"].as_str().unwrap().to_owned(),
    };
    let item = json!(item);
    item["content"].as_array().or(item["output"].as_array()).unwrap().iter().map(describe).collect()
}

async fn output_seen(parts: Vec<ContentItem>, edit: impl FnOnce(&mut ModelInfo)) -> Vec<String> {
    let model = ScriptedModel::new([call("shoot"), done()]).edit_info(edit);
    let shoot = tool_fn("shoot", "Shoot.", move |_: NoArguments, _| {
        std::future::ready(Ok(ToolOutput::content(parts.clone())))
    });
    agent(&model).tool(shoot).build().unwrap().thread().run("Go.").await.unwrap();
    seen(&model.last_request().output_entry("call_1").item)
}

#[tokio::test]
async fn a_tools_images_are_fitted_or_become_notes_beside_its_text() {
    let parts = [tall_and_cut(), vec![picture(2000, 1), ContentItem::text("Saved.")]].concat();
    let scaled = "[The image was scaled from 9x9000 to 2x2000 pixels.]";
    assert_eq!(output_seen(parts, |_| ()).await, [FITTED, scaled, CUT, "2000x1", "Saved."]);
}

#[tokio::test]
async fn only_a_model_that_has_a_detail_is_sent_it() {
    for (detail, supported, expected) in
        [("original", true, "3000x3 original"), ("original", false, "2000x2 high"), ("vast", true, "2000x2")]
    {
        let mut wide = picture(3000, 3);
        let ContentItem::InputImage(image) = &mut wide else { panic!("no image") };
        image.detail = Some(detail.into());
        let seen = output_seen(vec![wide], |model| model.supports_image_detail_original = supported).await;
        assert_eq!(seen[0], expected);
    }
}

#[tokio::test]
async fn one_output_holds_no_more_images_than_a_request_can() {
    let seen = output_seen(vec![picture(1, 1); 101], |_| ()).await;
    assert_eq!(seen[99..], ["1x1", "[An image was left out: a message or an output can hold only 100]"]);
}

#[tokio::test]
async fn the_users_images_are_fitted_and_the_host_hears_of_one_left_out() {
    let (thread, model) = scripted([done()]);
    let events = events(&mut thread.start(message())).await;
    assert_eq!(seen(&model.last_request().items()[0]), [FITTED, CUT]);
    let warning = events.iter().find(|event| event["type"] == "diagnostic").unwrap();
    assert!(
        warning["message"].as_str().unwrap().starts_with("an image of the input was left out: it is damaged")
    );
}

#[tokio::test]
async fn steered_images_are_fitted_even_if_the_turn_is_then_cancelled() {
    for cancel in [false, true] {
        let pause = Pause::new();
        let (thread, _) = scripted([Reply::pause(&pause).and(done()), done()]);
        let turn = thread.start("Go.");
        pause.reached().await;
        [message(), message()].into_iter().for_each(|message| thread.steer(message).unwrap());
        if cancel {
            turn.cancel()
        } else {
            pause.release()
        }
        assert_eq!(turn.finish().await.is_err(), cancel);
        assert_eq!(thread.history().items().filter(|item| seen(item) == [FITTED, CUT]).count(), 2);
    }
}

#[tokio::test]
async fn a_posted_image_is_fitted_and_arrives_once_however_often_the_thread_is_resumed() {
    let (folder, model) = (TempDir::new().unwrap(), ScriptedModel::new([done().repeated()]));
    let agent = agent(&model).thread_store(FileStore::new(folder.path())).build().unwrap();
    let thread = agent.thread_options().id("t").start();
    thread.context().capabilities().get::<dyn Inbox>().unwrap().post(message());
    drop(thread);
    for input in ["One.", "Two."] {
        agent.resume("t").await.unwrap().run(input).await.unwrap();
    }
    let items: Vec<_> = model.last_request().items().iter().map(seen).collect();
    assert_eq!(items, [vec![FITTED, CUT], vec!["One."], vec!["Done."], vec!["Two."]]);
}

#[tokio::test]
async fn a_remote_image_and_one_that_a_history_already_has_stay_as_they_are() {
    let model = ScriptedModel::new([done()]);
    let past = ResponseItem::Message(Message::new(MessageRole::User, vec![picture(9, 9000)]));
    let remote = Message::new(MessageRole::User, vec![ContentItem::image("https://images.invalid/a.png")]);
    let options = agent(&model).build().unwrap().thread_options().history(History::from_iter([past.clone()]));
    options.start().run(remote.clone()).await.unwrap();
    assert_eq!(model.last_request().items(), [past, ResponseItem::Message(remote)]);
}
