//! `image_gen.imagegen`: a tool that calls a service, writes through an environment, and returns an image.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Assessment, ContentItem, Environments, FileChange, IntoToolOutput, Refusal, Schema, ToolError,
    ToolExecutor, ToolInvocation, ToolOutput, consent, output_schema_for, serde_json, tool_fn,
};

use crate::api::Api;
use crate::picture::Picture;
use crate::sources;

pub(crate) const NAME: &str = "image_gen.imagegen";
const DESCRIPTION: &str = "Make an image from a description, or edit or combine existing images. \
    You are shown the result, and it is saved as a new file. A call can take minutes.";

const QUESTION: &str = "Each image is billed. A yes allows image generation for the rest of the thread.";

// The API's own limits.
const MAX_SOURCES: usize = 16;
const MAX_PROMPT_CHARACTERS: usize = 32_000;

pub(crate) fn imagegen(api: Arc<Api>) -> impl ToolExecutor {
    tool_fn(NAME, DESCRIPTION, move |args, call| generate(Arc::clone(&api), args, call))
        .with_namespace_description("Make and edit images.")
        .with_assessment(assess)
        .parallel()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// What the image should show, or what to change.
    prompt: String,
    /// PNG, JPEG or WebP files to start from: absolute, or relative to the working folder.
    referenced_image_paths: Option<Vec<String>>,
    /// How many of the conversation's latest images to start from. With the files, at most 16.
    num_last_images_to_include: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Image {
    /// A `data:` URL.
    image_url: String,
    /// The saved file, or null if it could not be saved.
    path: Option<String>,
}

/// The model gets the image itself and the note, and a script the fields.
struct Generated {
    image: Image,
    note: String,
}

impl IntoToolOutput for Generated {
    fn output_schema() -> Option<Schema> {
        Some(output_schema_for::<Image>())
    }

    fn into_tool_output(self) -> Result<ToolOutput, ToolError> {
        let value = serde_json::to_value(&self.image)?;
        let parts = vec![ContentItem::image(self.image.image_url), ContentItem::text(self.note)];
        Ok(ToolOutput::content(parts).with_value(value))
    }
}

fn assess(args: Arguments, call: &ToolInvocation, assessment: Assessment) -> Result<Assessment, ToolError> {
    if args.prompt.trim().is_empty() || args.prompt.chars().count() > MAX_PROMPT_CHARACTERS {
        return Err(ToolError::respond(format!(
            "`prompt` must have 1 to {MAX_PROMPT_CHARACTERS} characters."
        )));
    }
    let recent = args.num_last_images_to_include.unwrap_or(0);
    if args.referenced_image_paths.map_or(0, |paths| paths.len()).saturating_add(recent) > MAX_SOURCES {
        return Err(ToolError::respond(format!("An edit takes at most {MAX_SOURCES} images. Send fewer.")));
    }
    let unmade = |why: String| format!("No image was made: {why}");
    let Some(concern) = consent(call, QUESTION).map_err(|why| ToolError::respond(unmade(why)))? else {
        return Ok(assessment);
    };
    let refusal = move |refusal: &Refusal| ToolOutput::text(unmade(refusal.to_string())).unsuccessful();
    Ok(assessment.asks(concern.with_refusal(refusal)))
}

async fn generate(api: Arc<Api>, args: Arguments, call: ToolInvocation) -> Result<Generated, ToolError> {
    let (paths, mut notes) = (args.referenced_image_paths.unwrap_or_default(), Vec::new());
    let mut images = sources::from_files(&call, &paths, &mut notes).await?;
    images
        .extend(sources::from_history(call.step().history(), args.num_last_images_to_include.unwrap_or(0))?);

    let picture = api.create(&args.prompt, images).await;
    let picture = picture.map_err(|cause| ToolError::respond(format!("image generation failed: {cause}")))?;
    let image_url = picture.data_url();
    // The image is paid for, so a failure to save it does not fail the call.
    let (note, path) = match save(&call, &api.settings.folder, picture).await {
        Ok(path) => (format!("The image is saved at {path}"), Some(path)),
        Err(cause) => (format!("The image could not be saved: {cause}"), None),
    };
    notes.push(note);
    Ok(Generated { image: Image { image_url, path }, note: notes.join("\n") })
}

async fn save(call: &ToolInvocation, folder: &Path, picture: Picture) -> Result<String, ToolError> {
    let environment =
        Environments::for_call(call, None).map_err(|_| "this thread has no ready environment")?;
    // The model chooses the call's id, so the id itself stays out of the path.
    let name = format!("{:016x}.{}", RandomState::new().hash_one(call.call_id()), picture.format);
    let path = environment.cwd().join(folder).join(name);
    environment.commit(call, vec![FileChange::Create { path: path.clone(), new: picture.bytes }]).await?;
    Ok(path.display().to_string())
}
