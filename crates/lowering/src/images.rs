use std::borrow::Cow;

use toolyard_protocol::{ContentItem, HistoryEntry, OutputBody, ResponseItem};

use crate::Lowering;

const IMAGE_MOVED: &str = "[The image follows in the next user message.]";
const IMAGE_OMITTED: &str = "[An image was left out: this model cannot read images.]";

fn is_image(part: &ContentItem) -> bool {
    matches!(part, ContentItem::InputImage(_))
}

/// Takes out the images that cannot stay. Those that a user message can carry go to `moved`.
pub(crate) fn place(entry: &mut Cow<'_, HistoryEntry>, lowering: &Lowering, moved: &mut Vec<ContentItem>) {
    let misplaced = match &entry.item {
        ResponseItem::Message(message) => !lowering.reads_images && message.content.iter().any(is_image),
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            !(lowering.reads_images && lowering.outputs_hold_images())
                && matches!(&output.output, OutputBody::Content(parts) if parts.iter().any(is_image))
        }
        _ => false,
    };
    if !misplaced {
        return;
    }
    match &mut entry.to_mut().item {
        ResponseItem::Message(message) => {
            let images = message.content.iter_mut().filter(|part| is_image(part));
            images.for_each(|image| *image = ContentItem::text(IMAGE_OMITTED));
        }
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            let OutputBody::Content(parts) = &mut output.output else { return };
            let images = parts.iter_mut().filter(|part| is_image(part));
            if lowering.reads_images {
                moved.push(ContentItem::text(format!("From the output of call {}:", output.call_id)));
                moved.extend(images.map(|image| std::mem::replace(image, ContentItem::text(IMAGE_MOVED))));
            } else {
                images.for_each(|image| *image = ContentItem::text(IMAGE_OMITTED));
            }
            output.output = output.output.text().into();
        }
        _ => {}
    }
}
