use std::fs;

use serde_json::json;
use toolyard_testkit::loopback::{Response, Server};

use crate::support::{Ran, Yard};

const TOOL: &str = "image_gen.imagegen";
const ON: &str = "features.image_generation = true\n";
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// An Images API, and its base URL.
fn serve() -> (String, Server) {
    let answer = json!({"created": 1, "data": [{"b64_json": "iVBORw0KGgo="}]});
    let server = Server::start(move |_| Response::json(200, &answer)).unwrap();
    (format!("{}/v1", server.url()), server)
}

fn with_keys(yard: &Yard, args: &[&str]) -> Ran {
    Ran::of(yard.command(args).envs([("OPENAI_API_KEY", "provider-key"), ("ART_KEY", "art-key")]))
}

#[test]
fn images_come_from_the_address_and_key_of_the_openai_provider() {
    let (url, server) = serve();
    let yard = Yard::with_config(format!("{ON}model_providers.openai.base_url = '{url}'"));
    let ran = with_keys(&yard, &["call", TOOL, r#"{"prompt": "Fox"}"#]).ok();
    assert!(ran.stdout.contains("The image is saved at "), "{ran:#?}");
    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer provider-key"));
    let file = fs::read_dir(yard.work().join("generated_images")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read(file.path()).unwrap(), PNG_SIGNATURE);
}

#[test]
fn images_follow_the_provider_to_the_address_in_its_variable() {
    let (url, server) = serve();
    let yard = Yard::with_config(ON);
    let mut command = yard.command(&["call", TOOL, r#"{"prompt": "Fox"}"#]);
    // With the proxy, a request that ignores the variable still stays on this machine.
    command.envs([("OPENAI_API_KEY", "provider-key"), ("OPENAI_BASE_URL", &url), ("HTTPS_PROXY", &url)]);
    Ran::of(&mut command).ok();
    assert_eq!(server.requests()[0].header("authorization"), Some("Bearer provider-key"));
}

#[test]
fn another_service_serves_any_provider_and_gets_only_its_own_key() {
    let (url, server) = serve();
    let yard = Yard::with_config(format!(
        "{ON}model_provider = 'anthropic'\n[images]\nbase_url = '{url}'\nmodel = 'brush'\nfolder = 'art'"
    ));
    with_keys(&yard, &["tools"]).refused(2, &["`images.env_key`", "it is missing"]);
    with_keys(&yard, &["call", TOOL, r#"{"prompt": "Fox"}"#, "-c", "images.env_key=ART_KEY"]).ok();
    let request = &server.requests()[0];
    assert_eq!(request.header("authorization"), Some("Bearer art-key"));
    assert_eq!(request.json(), json!({"model": "brush", "prompt": "Fox"}));
    assert_eq!(fs::read_dir(yard.work().join("art")).unwrap().count(), 1);
}

#[test]
fn each_closed_gate_has_its_reason() {
    let yard = Yard::with_config(ON);
    for (setting, reason) in [
        ("features.image_generation=true", "is in the plan"),
        ("features.image_generation=false", "the feature `image_generation` is off"),
        ("model_provider=ollama", "`ollama` is not set up for image generation"),
        ("model_info.input_modalities=['text']", "takes no image input"),
        ("model_providers.openai.env_key=UNSET", "`UNSET` holds none"),
        ("images.env_key=UNSET", "`UNSET` holds none"),
    ] {
        let ran = with_keys(&yard, &["tools", "--why", TOOL, "-c", setting]).ok();
        assert!(ran.stdout.contains(reason), "{setting}: {ran:#?}");
    }
}

#[cfg(unix)]
#[test]
fn commands_and_hooks_see_no_key_of_a_service_even_one_that_is_off() {
    let yard = Yard::with_config(
        "sandbox_mode = 'danger-full-access'\nimages.env_key = 'ART_KEY'\nweb.brave.env_key = 'FIND_KEY'",
    );
    let show = "echo \"[$ART_KEY$FIND_KEY$BRAVE_API_KEY$PLAIN]\" >";
    let hook = json!({"type": "command", "command": format!("{show} hook")});
    fs::write(
        yard.home().join("hooks.json"),
        json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}).to_string(),
    )
    .unwrap();
    let mut command =
        yard.command(&["call", "exec_command", &json!({"cmd": format!("{show} command")}).to_string()]);
    Ran::of(command.envs(["ART_KEY", "FIND_KEY", "BRAVE_API_KEY", "PLAIN"].map(|name| (name, name)))).ok();
    for file in ["hook", "command"] {
        assert_eq!(fs::read_to_string(yard.work().join(file)).unwrap(), "[PLAIN]\n", "{file}");
    }
}
