use std::fs::{self, File};
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::gif::GifEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, Frame, GenericImageView, GrayImage, ImageEncoder, ImageFormat, Luma, RgbaImage};
use tempfile::TempDir;
use toolyard_builtins::Builtins;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::serde_json::{self, Value};
use toolyard_testkit::{
    Agent, BeforeCall, CallReport, Concurrency, Environments, HookCall, Modality, ModelInfo, Probe,
    ScriptedModel, ToolError, ToolHook, async_trait, json,
};

struct Viewer {
    dir: TempDir,
    probe: Probe,
}

impl Viewer {
    fn new(edit: impl FnOnce(&mut ModelInfo)) -> Self {
        let dir = TempDir::new().unwrap();
        let agent = Agent::builder(ScriptedModel::default().edit_info(edit)).extension(Builtins::new());
        let probe = Probe::new(agent.extension(LocalEnvironment::new(dir.path()).unwrap()));
        Self { dir, probe }
    }

    async fn view(&self, bytes: &[u8], mut arguments: Value) -> CallReport {
        fs::write(self.dir.path().join("shot.PNG"), bytes).unwrap();
        arguments["path"] = json!("shot.PNG");
        self.probe.call("view_image", arguments).await
    }
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.into().write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn png(width: u32, height: u32) -> Vec<u8> {
    encoded(GrayImage::new(width, height), ImageFormat::Png)
}

fn sent(report: &CallReport) -> Value {
    serde_json::to_value(&report.entry.item).unwrap()["output"].take()
}

fn seen(report: &CallReport) -> DynamicImage {
    let parts = sent(report);
    let (_, data) = parts[0]["image_url"].as_str().unwrap().split_once(',').unwrap();
    image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap()
}

#[tokio::test]
async fn a_small_image_is_passed_on_unchanged_whatever_its_name() {
    let viewer = Viewer::new(|_| ());
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        // A new encoding would change the type, or a JPEG's quality.
        let bytes = encoded(image::RgbImage::new(8, 6), format);
        let url = format!("data:{};base64,{}", format.to_mime_type(), BASE64_STANDARD.encode(&bytes));
        let report = viewer.view(&bytes, json!({})).await;
        assert_eq!(sent(&report), json!([{"type": "input_image", "image_url": url, "detail": "high"}]));
        assert_eq!(report.value, Some(json!({"image_url": url, "detail": "high"})));
    }
    assert_eq!(viewer.probe.plan().await.tool("view_image").concurrency(), Concurrency::Parallel);
    viewer.probe.check_contract("view_image", [json!({"path": "shot.PNG"})]).await.unwrap();
}

async fn size_seen(width: u32, height: u32, detail: &str) -> (u32, u32) {
    let viewer = Viewer::new(|model| model.supports_image_detail_original = true);
    let report = viewer.view(&png(width, height), json!({"detail": detail})).await;
    assert_eq!(sent(&report)[0]["detail"], detail);
    seen(&report).dimensions()
}

#[tokio::test]
async fn high_detail_limits_the_area_and_the_longest_side() {
    assert_eq!(size_seen(4000, 3000, "high").await, (1824, 1368));
    assert_eq!(size_seen(1, 9000, "high").await, (1, 2000));
}

#[tokio::test]
async fn original_detail_has_wider_limits() {
    assert_eq!(size_seen(4000, 3000, "original").await, (3669, 2752));
    assert_eq!(size_seen(9000, 30, "original").await, (6000, 20));
}

#[tokio::test]
async fn a_photograph_is_turned_upright() {
    let dark_on_the_left = GrayImage::from_fn(32, 16, |x, _| Luma([if x < 16 { 0 } else { 255 }]));
    let turn_clockwise = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    encoder.set_exif_metadata(turn_clockwise.to_vec()).unwrap();
    encoder.encode_image(&dark_on_the_left).unwrap();
    let image = seen(&Viewer::new(|_| ()).view(&bytes, json!({})).await).to_luma8();
    assert_eq!(image.dimensions(), (16, 32));
    assert!(image[(8, 4)][0] < 50 && image[(8, 28)][0] > 200);
}

#[tokio::test]
async fn an_animation_becomes_its_first_frame() {
    let mut bytes = Vec::new();
    let frames = [0, 255].map(|red| Frame::new(RgbaImage::from_pixel(4, 4, [red, 0, 0, 255].into())));
    GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
    let report = Viewer::new(|_| ()).view(&bytes, json!({})).await;
    assert!(sent(&report)[0]["image_url"].as_str().unwrap().starts_with("data:image/png;"));
    assert_eq!(seen(&report).get_pixel(0, 0).0, [0, 0, 0, 255]);
}

#[tokio::test]
async fn what_is_no_usable_image_is_refused_with_its_cause() {
    let viewer = Viewer::new(|_| ());
    let mut vast = encoded(RgbaImage::new(1, 1), ImageFormat::Gif);
    vast[6..10].fill(0xff);
    let whole = png(64, 64);
    for (bytes, cause) in [
        (&b""[..], "not a PNG, JPEG, GIF or WebP"),
        (b"<svg/>", "not a PNG, JPEG, GIF or WebP"),
        (&vast, "65535x65535 pixels, and must have from 1 to 64000000"),
        (&whole[..whole.len() - 30], "end of file"),
    ] {
        let text = viewer.view(bytes, json!({})).await.text();
        assert!(text.starts_with("image content omitted because it could not be processed: "), "{text}");
        assert!(text.contains(cause), "{text}");
    }

    let dir = viewer.dir.path().canonicalize().unwrap();
    fs::create_dir(dir.join("folder")).unwrap();
    File::create(dir.join("big")).unwrap().set_len((50 << 20) + 1).unwrap();
    for (name, start) in [
        ("gone", "unable to locate image at `PATH`: No such file"),
        ("folder", "image path `PATH` is not a file"),
        ("big", "image `PATH` has 52428801 bytes, and the limit is 52428800"),
    ] {
        let text = viewer.probe.call("view_image", json!({"path": name})).await.text();
        assert!(text.starts_with(&start.replace("PATH", dir.join(name).to_str().unwrap())), "{text}");
    }
}

#[tokio::test]
async fn a_model_is_offered_only_what_it_can_take() {
    let blind = Viewer::new(|model| model.input_modalities = vec![Modality::Text]);
    assert_eq!(blind.probe.plan().await.visible(), ["update_plan"]);
    assert_eq!(
        blind.view(&png(1, 1), json!({})).await.text(),
        "view_image is not allowed because you do not support image inputs"
    );

    let report = Viewer::new(|_| ()).view(&png(1, 1), json!({"detail": "original"})).await;
    assert!(report.value.is_none() && report.text().contains("detail"), "{}", report.text());
}

#[tokio::test]
async fn the_file_comes_from_the_environment_that_is_named() {
    let (dirs, set) = ([TempDir::new().unwrap(), TempDir::new().unwrap()], Environments::default());
    for (dir, id, width) in [(&dirs[0], "a", 1), (&dirs[1], "b", 2)] {
        fs::write(dir.path().join("x.png"), png(width, 1)).unwrap();
        set.insert(LocalEnvironment::new(dir.path()).unwrap().id(id));
    }
    let probe = Probe::new(Probe::agent().extension(Builtins::new()).extension(set));
    assert_eq!(seen(&probe.call("view_image", json!({"path": "x.png"})).await).width(), 1);
    assert_eq!(
        seen(&probe.call("view_image", json!({"path": "x.png", "environment_id": "b"})).await).width(),
        2
    );
}

#[tokio::test]
async fn a_heavy_image_becomes_a_jpeg_unless_it_is_transparent() {
    let (viewer, mut rng) = (Viewer::new(|_| ()), fastrand::Rng::with_seed(7));
    for (alpha, start) in [(u16::MAX, "data:image/jpeg;"), (0, "data:image/png;")] {
        let noise = image::ImageBuffer::from_fn(750, 750, |_, _| {
            image::Rgba([rng.u16(..), rng.u16(..), rng.u16(..), alpha])
        });
        let report = viewer.view(&encoded(noise, ImageFormat::Png), json!({})).await;
        assert!(sent(&report)[0]["image_url"].as_str().unwrap().starts_with(start));
    }
}

#[tokio::test]
async fn the_hosts_limit_on_a_file_holds_to_the_byte() {
    let (dir, image) = (TempDir::new().unwrap(), png(4, 4));
    fs::write(dir.path().join("x.png"), &image).unwrap();
    let view = async |limit| {
        let agent = Probe::agent().extension(Builtins::new().max_image_bytes(limit));
        let probe = Probe::new(agent.extension(LocalEnvironment::new(dir.path()).unwrap()));
        probe.call("view_image", json!({"path": "x.png"})).await
    };
    let size = image.len() as u64;
    assert_eq!(seen(&view(size).await).dimensions(), (4, 4));
    let refusal = view(size - 1).await.text();
    assert!(refusal.contains(&format!("has {size} bytes, and the limit is {}", size - 1)), "{refusal}");
}

#[tokio::test]
async fn the_one_file_whose_name_looks_the_same_is_shown_and_named() {
    let viewer = Viewer::new(|_| ());
    let folder = viewer.dir.path().canonicalize().unwrap();
    fs::write(folder.join("Shot at 9.41.07\u{202f}AM.png"), png(3, 2)).unwrap();
    let view = async || viewer.probe.call("view_image", json!({"path": "Shot at 9.41.07 AM.png"})).await;
    let report = view().await;
    let note = format!(
        "No file has exactly that name. This is `{}/Shot at 9.41.07\u{202f}AM.png`, whose name has U+202F.",
        folder.display()
    );
    assert_eq!((seen(&report).dimensions(), &sent(&report)[1]["text"]), ((3, 2), &json!(note)));
    assert_eq!(report.value.unwrap()["note"], note);

    fs::write(folder.join("Shot\u{a0}at 9.41.07 AM.png"), png(1, 1)).unwrap();
    let text = view().await.text();
    assert!(
        ["several look like it", "has U+202F", "has U+00A0"].iter().all(|part| text.contains(part)),
        "{text}"
    );

    fs::write(folder.join("Shot at 9.41.07 AM.png"), png(5, 5)).unwrap();
    let report = view().await;
    assert_eq!((seen(&report).dimensions(), &sent(&report)[1]), ((5, 5), &Value::Null));
}

struct NothingPrivate;

#[async_trait]
impl ToolHook for NothingPrivate {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let is_private = call.input()["path"].as_str().is_some_and(|path| path.starts_with("private/"));
        Ok(if is_private { BeforeCall::Block("Not that folder.".into()) } else { BeforeCall::Allow })
    }
}

#[tokio::test]
async fn a_look_alike_name_does_not_get_past_a_hook() {
    let dir = TempDir::new().unwrap();
    for folder in ["private", "public"] {
        fs::create_dir(dir.path().join(folder)).unwrap();
        fs::write(dir.path().join(folder).join("scan.png"), png(3, 2)).unwrap();
    }
    let agent = Agent::builder(ScriptedModel::default()).extension(Builtins::new()).hook(NothingPrivate);
    let probe = Probe::new(agent.extension(LocalEnvironment::new(dir.path()).unwrap()));
    for path in ["priv\u{200b}ate/scan.png", "ｐrivate/scan.png"] {
        let told = probe.call("view_image", json!({"path": path})).await.text();
        assert!(told.ends_with("Not that folder."), "{told}");
    }
    assert_eq!(
        seen(&probe.call("view_image", json!({"path": "ｐublic/scan.png"})).await).dimensions(),
        (3, 2)
    );
}
