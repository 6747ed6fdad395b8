//! The globals that add to a script's output, and its limit.

use rquickjs::{Result, Value};
use toolyard_extension_api::{ContentItem, ImageContent};

use super::globals::Args;
use super::script::Script;
use super::{End, Host, values};

/// Empty parts cost no bytes, so their number is bounded too.
const MAX_PARTS: usize = 100_000;
const DETAILS: [&str; 4] = ["auto", "low", "high", "original"];

#[derive(Default)]
pub(super) struct Written {
    bytes: usize,
    parts: usize,
}

/// Counts a part and gives the host to send it to.
fn admit<'a>(script: &'a Script<'_>, bytes: usize) -> Result<&'a dyn Host> {
    let limit = script.control.limits.output_bytes;
    let exceeded = {
        let mut written = script.written.borrow_mut();
        written.bytes = written.bytes.saturating_add(bytes);
        written.parts += 1;
        match *written {
            Written { bytes, .. } if bytes > limit => format!("{limit} bytes"),
            Written { parts, .. } if parts > MAX_PARTS => format!("{MAX_PARTS} parts"),
            _ => return script.host(),
        }
    };
    Err(script.stop(End::Failed(format!(
        "the script exceeded its output limit of {exceeded}. Filter or summarize the data in the script."
    ))))
}

pub(super) fn text<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let text = values::display(&script.ctx, &args.get(0))?;
    admit(script, text.len())?.output(ContentItem::text(text));
    Ok(())
}

pub(super) fn log<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let mut line = String::new();
    for (index, value) in args.from(0).iter().enumerate() {
        if line.len() > script.control.limits.output_bytes {
            break;
        }
        if index > 0 {
            line.push(' ');
        }
        script.host()?;
        line.push_str(&values::inspect(&script.ctx, value));
    }
    admit(script, line.len())?.output(ContentItem::text(line));
    Ok(())
}

pub(super) fn notify<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let text = values::display(&script.ctx, &args.get(0))?;
    admit(script, text.len())?.notify(text);
    Ok(())
}

pub(super) fn image<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let source = args.get(0);
    let url = image_url(&source)?.ok_or_else(|| {
        script.type_error("an image must be a data: URL, an object with `image_url`, or an MCP image block")
    })?;
    if !url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:")) {
        return Err(script.type_error(
            "an image must be a data: URL such as data:image/png;base64,…; remote URLs and paths are not \
             fetched. Read the image with a tool and pass its result.",
        ));
    }
    let detail = match values::string(&args.get(1))? {
        Some(detail) => Some(detail),
        None => field(&source, "detail")?,
    };
    if detail.as_deref().is_some_and(|detail| !DETAILS.contains(&detail)) {
        return Err(script.type_error(&format!("an image's detail must be one of {}", DETAILS.join(", "))));
    }
    let host = admit(script, url.len())?;
    let mut image = ImageContent::new(url);
    image.detail = detail;
    host.output(ContentItem::InputImage(image));
    Ok(())
}

fn image_url(source: &Value<'_>) -> Result<Option<String>> {
    if source.is_string() {
        return values::string(source);
    }
    if let Some(url) = field(source, "image_url")? {
        return Ok(Some(url));
    }
    let block = field(source, "mimeType")?.zip(field(source, "data")?);
    Ok(block.map(|(mime, data)| format!("data:{mime};base64,{data}")))
}

fn field(source: &Value<'_>, name: &str) -> Result<Option<String>> {
    match source.as_object() {
        Some(object) => values::string(&object.get(name)?),
        None => Ok(None),
    }
}
