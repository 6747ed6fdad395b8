use toolyard_extension_api::{NoArguments, ToolError, ToolInvocation, tool_fn};

async fn find(_: NoArguments, _: &ToolInvocation) -> Result<u64, ToolError> {
    Ok(1)
}

fn main() {
    let _ = tool_fn("find", "Find.", find);
}
