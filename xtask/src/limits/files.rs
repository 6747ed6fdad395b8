//! The limits on a page and on an image.

use std::fs;

use anyhow::Result;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use serde_json::json;
use toml::toml;
use toolyard_testkit::{Reply, ScriptedServer};

use super::trial::Trial;
use super::{MIB, loopback};

pub(super) fn page(trial: &mut Trial) -> Result<String> {
    const ROW: &str = "<p>A paragraph with <b>bold words</b> and <a href=\"/next\">a link</a> in it.</p>\n";
    const END: &str = "<p>The last words are here.</p>";
    let bytes = trial.size(10 * MIB);
    let room = bytes - END.len();
    let html = ROW.repeat(room / ROW.len()) + &" ".repeat(room % ROW.len()) + END;
    let site = loopback::serve("text/html", html)?;
    let address = site.address().to_string();
    let find = json!({"find": [{"ref_id": format!("http://{address}/"), "pattern": "last words"}]});
    trial.config.extend(toml! {
        features.standalone_web_search = true
        web.allowed_addresses = [address]
    });
    let output = trial.call(Reply::call("web.run", find))?;
    trial.judge(&format!("{bytes} bytes"), &output, "The last words are here.", "limit of 10485760 bytes")
}

pub(super) fn image(trial: &mut Trial) -> Result<String> {
    // Uncompressed, its pixels take 49.9 MiB. Padding after the end makes up the rest.
    const SIDE: u32 = 4176;
    let bytes = trial.size(50 * MIB);
    let mut row = vec![0; 3 * SIDE as usize];
    fastrand::Rng::with_seed(1).fill(&mut row);
    let mut file = Vec::new();
    let encoder =
        PngEncoder::new_with_quality(&mut file, CompressionType::Uncompressed, FilterType::NoFilter);
    encoder.write_image(&row.repeat(SIDE as usize), SIDE, SIDE, ExtendedColorType::Rgb8)?;
    file.resize(bytes, 0);
    fs::write(trial.file("large.png"), file)?;

    // An image is no part of an output's text, so the whole request is read.
    let model = ScriptedServer::responses([
        Reply::call("view_image", json!({"path": "large.png"})),
        Reply::text("Done."),
    ])?;
    trial.use_model(model.base_url());
    trial.run(&["run", "Go."], "", 0)?;
    let input = model.last_request().body()["input"].to_string();
    trial.judge(&format!("{bytes} bytes"), &input, "data:image/", "the limit is 52428800")
}
