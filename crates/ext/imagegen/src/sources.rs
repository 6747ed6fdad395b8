//! The images that an edit starts from, as URLs.

use toolyard_extension_api::{
    ContentItem, Environments, History, OutputBody, ResponseItem, ToolError, ToolInvocation, find_file,
    preview,
};
use toolyard_images::{Bounds, fit};

use crate::picture::Picture;

const MAX_FILE_BYTES: u64 = 50 << 20;

/// Fitted like the images of a history, so that no metadata leaves with them. `notes` gets what the model must be told.
pub(crate) async fn from_files(
    call: &ToolInvocation,
    paths: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<String>, ToolError> {
    let mut urls = Vec::new();
    for path in paths {
        let environment = Environments::for_call(call, None)?;
        let unusable = |cause: String| ToolError::respond(format!("cannot use `{}`: {cause}", preview(path)));
        let file = find_file(call, &*environment, path).await.map_err(|error| unusable(error.to_string()))?;
        notes.extend(file.note);
        let bytes = environment.read(&file.path, MAX_FILE_BYTES).await;
        let picture = Picture::new(bytes.map_err(|error| unusable(error.to_string()))?);
        let picture = picture.ok_or_else(|| unusable("it is not a PNG, JPEG or WebP image".into()))?;
        let fitted = tokio::task::spawn_blocking(move || fit(&picture.bytes, Bounds::Original)).await?;
        urls.push(fitted.map_err(|cause| unusable(cause.to_string()))?.url);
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
