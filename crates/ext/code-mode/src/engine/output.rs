//! The globals that add to a script's output.

use rquickjs::{Result, Value};

use super::args::Args;
use super::script::Script;
use super::values;
use crate::message::Report;

const DETAILS: [&str; 4] = ["auto", "low", "high", "original"];

pub(super) fn text<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let text = values::display(&script.json, &args.get(0))?;
    script.send(Report::Text(text))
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
        script.go_on()?;
        line.push_str(&values::inspect(&script.json, value));
    }
    script.send(Report::Text(line))
}

pub(super) fn notify<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let text = values::display(&script.json, &args.get(0))?;
    script.send(Report::Notify(text))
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
    script.send(Report::Image { url, detail })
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
