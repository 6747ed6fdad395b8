use toolyard_extension_api::{NoArguments, ToolInvocation, tool_fn};

async fn find(_: NoArguments, _: ToolInvocation) -> std::io::Result<u64> {
    Ok(1)
}

fn main() {
    let _ = tool_fn("find", "Find.", find);
}
