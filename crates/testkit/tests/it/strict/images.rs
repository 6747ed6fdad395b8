use super::*;

fn image(api: Api, media_type: &str, data: &str) -> Value {
    let url = format!("data:{media_type};base64,{data}");
    match api {
        Api::Responses => json!({"type": "input_image", "image_url": url}),
        Api::Chat => json!({"type": "image_url", "image_url": {"url": url}}),
        Api::Messages => {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        }
    }
}

fn showing(api: Api, data: &str, count: usize) -> Value {
    json!({"messages": [user(vec![image(api, "image/png", data); count])]})
}

#[test]
fn a_damaged_image_is_refused_on_every_api() {
    let whole = png(40, 40);
    for (api, cause) in APIS.into_iter().zip(["a valid image", "a valid image", "Could not process image"]) {
        let peer = api.peer();
        for damaged in ["AAAA", "not base64", &whole[..64]] {
            peer.refuses("m", &showing(api, damaged, 1), cause);
        }
        peer.takes("m", &showing(api, &whole, 1));
        assert!((1500..1600).contains(&peer.server.last_request().input_tokens()));
    }
}

#[test]
fn an_image_in_an_output_is_checked_too() {
    let bad = |api| json!([image(api, "image/png", "AAAA")]);
    let output = json!({"type": "function_call_output", "call_id": "a", "output": bad(Api::Responses)});
    let items = json!([ResponseItem::function_call("a", "f", "{}"), output]);
    Api::Responses.peer().refuses("m", &json!({"messages": items}), "input[1].output[0]: The image data");
    let call = assistant(json!([{"type": "tool_use", "id": "a", "name": "f", "input": {}}]));
    let messages = json!([user("Hi"), call, result("a", bad(Api::Messages))]);
    Api::Messages.peer().refuses("m", &json!({"messages": messages}), "Could not process image");
}

#[test]
fn claude_limits_the_size_and_number_of_images() {
    for peer in APIS.map(Api::peer) {
        let others: &[&str] = if peer.api == Api::Messages { &[] } else { &["gpt-5.2", "m"] };
        let images = |width, height, count| showing(peer.api, &png(width, height), count);
        for sound in [images(1, 8000, 20), images(2000, 1, 600)] {
            peer.takes(OPUS, &sound);
        }
        let mislabelled = json!({"messages": [user(vec![image(peer.api, "image/jpeg", &png(1, 1))])]});
        for (spoilt, cause) in [
            (images(1, 8001, 1), "exceed max allowed size: 8000 pixels"),
            (images(2001, 1, 21), "for many-image requests: 2000 pixels"),
            (images(1, 1, 601), "601 > 600"),
            (mislabelled, "does not match the provided media type"),
        ] {
            peer.divides(spoilt, cause, &[OPUS], others);
        }
    }
    let huge = showing(Api::Messages, &"A".repeat((10 << 20) + 4), 1);
    Api::Messages.peer().refuses(OPUS, &huge, "messages.0.content.0.image.source.base64.data: image exceeds");
}
