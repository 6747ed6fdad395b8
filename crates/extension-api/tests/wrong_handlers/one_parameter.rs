use toolyard_extension_api::{JsonSchema, tool_fn};

#[derive(serde::Deserialize, JsonSchema)]
struct Args {
    id: u64,
}

fn main() {
    let _ = tool_fn("find", "Find.", |args: Args| async move { Ok(args.id) });
}
