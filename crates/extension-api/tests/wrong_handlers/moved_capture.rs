use toolyard_extension_api::{NoArguments, tool_fn};

fn main() {
    let region = String::new();
    let _ = tool_fn("find", "Find.", move |_: NoArguments, _call| async move { Ok(region.len()) });
}
