//! `view_image`: a tool that reads through an environment, and whose result is an image.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    ContentItem, Contribution, Environment, Environments, FileKind, ImageContent, IntoToolOutput, Schema,
    StepContext, ToolError, ToolExposure, ToolInvocation, ToolOutput, find_file, output_schema_for, preview,
    tool_fn,
};
use toolyard_images::{Bounds, fit};

use crate::tailored::{NO_ENVIRONMENT, Tailored};

const DESCRIPTION: &str = "Look at a PNG, JPEG, GIF or WebP file. A large image is scaled down.";

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution, max_bytes: u64) {
    // A model that took over the thread from one that could see may still call it, and then learns why it cannot.
    let exposure = if step.model().accepts_images() { ToolExposure::Direct } else { ToolExposure::Hidden };
    let tool = tool_fn("view_image", DESCRIPTION, move |args, call| view_image(args, call, max_bytes))
        .with_exposure(exposure)
        .parallel()
        .read_only();
    let tool = Tailored::new(step, tool).keep_if(step.model().supports_image_detail_original, "detail");
    tools.add_if(!step.settings().environments.is_empty(), tool, NO_ENVIRONMENT);
    if exposure == ToolExposure::Hidden {
        tools.explain("view_image", "the model's `input_modalities` lack `image`");
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The image file: absolute, or relative to the working folder.
    path: String,
    /// By default `high`. `original` keeps up to four times the pixels, and costs as much more.
    detail: Option<Detail>,
    environment_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Detail {
    High,
    Original,
}

#[derive(Serialize, JsonSchema)]
struct Image {
    /// A `data:` URL.
    image_url: String,
    detail: Detail,
    /// Which file it is, if none had exactly the given name.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// The model gets the image itself, and a script the fields.
struct Viewed(Image);

impl IntoToolOutput for Viewed {
    fn output_schema() -> Option<Schema> {
        Some(output_schema_for::<Image>())
    }

    fn into_tool_output(self) -> Result<ToolOutput, ToolError> {
        let value = serde_json::to_value(&self.0)?;
        let mut image = ImageContent::new(self.0.image_url);
        image.detail = value["detail"].as_str().map(Into::into);
        let parts = [ContentItem::InputImage(image)].into_iter().chain(self.0.note.map(ContentItem::text));
        Ok(ToolOutput::content(parts.collect()).with_value(value))
    }
}

async fn view_image(args: Arguments, call: ToolInvocation, max_bytes: u64) -> Result<Viewed, ToolError> {
    if !call.step().model().accepts_images() {
        return Err(ToolError::respond("view_image is not allowed because you do not support image inputs"));
    }
    let environment = Environments::reach(&call, args.environment_id.as_deref()).await?;
    let file = find_file(&call, &*environment, &args.path).await.map_err(|error| {
        ToolError::respond(format!("unable to locate image at `{}`: {error}", preview(&args.path)))
    })?;
    let bytes = read(&*environment, &file.path, max_bytes).await?;
    let detail = args.detail.unwrap_or(Detail::High);
    let bounds = match detail {
        Detail::High => Bounds::High,
        Detail::Original => Bounds::Original,
    };
    // Here, and not only on the way into the history, so that a script gets the small image or an exception too.
    let fitted = tokio::task::spawn_blocking(move || fit(&bytes, bounds)).await?.map_err(|cause| {
        ToolError::respond(format!("image content omitted because it could not be processed: {cause}"))
    })?;
    Ok(Viewed(Image { image_url: fitted.url, detail, note: file.note }))
}

async fn read(environment: &dyn Environment, path: &Path, max_bytes: u64) -> Result<Vec<u8>, ToolError> {
    let shown = preview(&path.to_string_lossy());
    let problem = match environment.metadata(path).await {
        Err(error) => format!("unable to locate image at `{shown}`: {error}"),
        Ok(None) => format!("unable to locate image at `{shown}`: No such file or directory"),
        Ok(Some(file)) if file.kind != FileKind::File => format!("image path `{shown}` is not a file"),
        Ok(Some(file)) if file.len > max_bytes => format!(
            "image `{shown}` has {} bytes, and the limit is {max_bytes}. Make a smaller copy, and view that.",
            file.len
        ),
        Ok(Some(_)) => match environment.read(path, max_bytes).await {
            Ok(bytes) => return Ok(bytes),
            Err(error) => format!("unable to read image at `{shown}`: {error}"),
        },
    };
    Err(ToolError::respond(problem))
}
