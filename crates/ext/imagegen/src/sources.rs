//! The images that an edit starts from, as URLs.

use toolyard_extension_api::{
    ContentItem, Environments, History, OutputBody, ResponseItem, ToolError, ToolInvocation, preview,
};

use crate::picture::Picture;

/// The API takes a URL of 20 MiB, and base64 adds a third.
const MAX_FILE_BYTES: u64 = (15 << 20) - 32;

pub(crate) async fn from_files(call: &ToolInvocation, paths: &[String]) -> Result<Vec<String>, ToolError> {
    let mut urls = Vec::new();
    for path in paths {
        let environment = Environments::for_call(call, None)?;
        let unusable = |cause: String| ToolError::respond(format!("cannot use `{}`: {cause}", preview(path)));
        let bytes = environment.read(&environment.cwd().join(path), MAX_FILE_BYTES).await;
        let picture = Picture::new(bytes.map_err(|error| unusable(error.to_string()))?);
        urls.push(picture.ok_or_else(|| unusable("it is not a PNG, JPEG or WebP image".into()))?.data_url());
    }
    Ok(urls)
}

/// The last `count` images of messages and outputs, oldest first.
pub(crate) fn from_history(history: &History, count: usize) -> Result<Vec<String>, ToolError> {
    let images = history.items().flat_map(parts).filter_map(|part| match part {
        ContentItem::InputImage(image) => Some(image.image_url.clone()),
        _ => None,
    });
    let mut urls: Vec<_> = images.rev().take(count).collect();
    if urls.len() < count {
        return Err(ToolError::respond(format!(
            "`num_last_images_to_include` is {count}, but the conversation has {}. Ask for fewer, or give paths.",
            urls.len()
        )));
    }
    urls.reverse();
    Ok(urls)
}

fn parts(item: &ResponseItem) -> &[ContentItem] {
    match item {
        ResponseItem::Message(message) => &message.content,
        ResponseItem::FunctionCallOutput(call) | ResponseItem::CustomToolCallOutput(call) => {
            match &call.output {
                OutputBody::Content(parts) => parts,
                _ => &[],
            }
        }
        _ => &[],
    }
}
