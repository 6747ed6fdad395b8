use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use base64::prelude::{BASE64_STANDARD, Engine};
use toolyard_imagegen::{IMAGE_GENERATION, ImageGen};
use toolyard_testkit::serde_json::{self, Value};
use toolyard_testkit::{Agent, AgentBuilder, ProviderInfo, Reply, ScriptedModel, ToolShapes, json};

pub(crate) const TOOL: &str = "image_gen.imagegen";
pub(crate) const KEY: &str = "sk-secret-key";
pub(crate) const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\x00\x00\x00\x0dIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x06\x00\x00\x00\x1f\x15\xc4\x89\x00\x00\x00\x0d\
    IDATx\xdacd\xf8\xcfP\x0f\x00\x03\x86\x01\x80Z4\x7dk\x00\x00\x00\x00IEND\xaeB\x60\x82";

pub(crate) fn model(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    ScriptedModel::new(replies).with_provider(ProviderInfo::new("openai", ToolShapes::Native))
}

pub(crate) fn agent(model: ScriptedModel, images: ImageGen) -> AgentBuilder {
    Agent::builder(model).extension(images).feature(IMAGE_GENERATION, true)
}

pub(crate) fn data_url(format: &str, bytes: &[u8]) -> String {
    format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes))
}

pub(crate) fn made(bytes: &[u8]) -> Value {
    json!({"created": 1, "output_format": "png", "data": [{"b64_json": BASE64_STANDARD.encode(bytes)}]})
}

/// An extension whose server gives every request this answer, and the head and body of each request.
pub(crate) fn serve(status: &'static str, answer: Value) -> (ImageGen, Receiver<(Vec<String>, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    let answer = answer.to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                (&mut stream).lines().map(Result::unwrap).take_while(|l| !l.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let _ = sender.send((head, serde_json::from_slice(&body).unwrap()));
            let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}", answer.len());
            let _ = write!(stream.get_mut(), "{head}\r\n\r\n{answer}");
        }
    });
    (ImageGen::new().api_key(KEY).base_url(url), requests)
}
