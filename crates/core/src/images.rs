//! Fits each image as it enters a history. Later is too late: what was sent must stay as it was.

use std::mem;
use std::pin::pin;

use futures::future::maybe_done;
use toolyard_extension_api::{
    ContentItem, Diagnostic, HistoryEntry, ImageContent, Message, ModelInfo, OutputBody, ResponseItem,
};
use toolyard_images::{Bounds, fit_url};
use toolyard_thread::IMAGE_NOTE;

/// Claude takes no more in a whole request.
const MAX_IMAGES: usize = 100;

/// Makes a message's images fit to be sent. Call it once, before the message enters the history; the outputs of calls
/// come fitted.
///
/// Each image is decoded off the async threads, scaled down to 2,000 pixels a side and 3 MiB if need be, and labelled
/// with its real type. One that cannot be decoded becomes a note in its place, and gives a warning for the host. An
/// HTTP(S) URL stays as it is.
pub async fn fit_images(message: &mut Message, model: &ModelInfo) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (index, part) in message.content.iter_mut().filter(|part| is_image(part)).enumerate() {
        if let Err(cause) = fit(part, index, model).await {
            *part = note(&cause);
            warnings.push(Diagnostic::warning(format!("an image of the input was left out: {cause}")));
        }
    }
    warnings
}

/// Once `give_up` has ended, images that are still to be decoded become notes, so that a cancelled turn can end.
pub(crate) async fn fit_output(
    entry: &mut HistoryEntry,
    model: &ModelInfo,
    give_up: impl Future<Output = ()>,
) {
    let (ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output)) =
        &mut entry.item
    else {
        return;
    };
    let OutputBody::Content(parts) = &mut output.output else { return };
    let (mut give_up, mut index) = (pin!(maybe_done(give_up)), 0);
    for mut part in mem::take(parts) {
        if !is_image(&part) {
            parts.push(part);
            continue;
        }
        let fitted = tokio::select! {
            biased;
            () = &mut give_up => Err("the call was cancelled before it was checked".into()),
            fitted = fit(&mut part, index, model) => fitted,
        };
        match fitted {
            Ok(scaled) => parts.extend([part].into_iter().chain(scaled)),
            Err(cause) => parts.push(note(&cause)),
        }
        index += 1;
    }
    output.output = mem::take(parts).into();
}

fn is_image(part: &ContentItem) -> bool {
    matches!(part, ContentItem::InputImage(_))
}

fn note(cause: &str) -> ContentItem {
    ContentItem::text(format!("{IMAGE_NOTE}: {cause}]"))
}

/// `index` counts the images before it in its item. If it was scaled, gives a line that says so: a model that points
/// at a screenshot must know.
async fn fit(part: &mut ContentItem, index: usize, model: &ModelInfo) -> Result<Option<ContentItem>, String> {
    let ContentItem::InputImage(image) = part else { return Ok(None) };
    if index >= MAX_IMAGES {
        return Err(format!("a message or an output can hold only {MAX_IMAGES}"));
    }
    let bounds = settle_detail(image, model);
    if is_remote(&image.image_url) {
        return Ok(None);
    }
    // A copy, so that a caller which stops waiting still has its image.
    let url = image.image_url.clone();
    let fitted = tokio::task::spawn_blocking(move || fit_url(&url, bounds)).await;
    let fitted = fitted.map_err(|error| error.to_string())?.map_err(|unfit| unfit.to_string())?;
    image.image_url = fitted.url;
    let ((width, height), (new_width, new_height)) = (fitted.source_size, fitted.size);
    Ok((fitted.size != fitted.source_size).then(|| {
        ContentItem::text(format!(
            "[The image was scaled from {width}x{height} to {new_width}x{new_height} pixels.]"
        ))
    }))
}

/// APIs refuse a `detail` that the model does not have.
fn settle_detail(image: &mut ImageContent, model: &ModelInfo) -> Bounds {
    match image.detail.as_deref() {
        Some("original") if model.supports_image_detail_original => return Bounds::Original,
        Some("original") => image.detail = Some("high".into()),
        Some("auto" | "low" | "high") => {}
        _ => image.detail = None,
    }
    Bounds::Standard
}

fn is_remote(url: &str) -> bool {
    let scheme = url.split_once(':').map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}
