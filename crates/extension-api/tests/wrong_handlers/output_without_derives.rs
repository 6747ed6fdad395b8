use toolyard_extension_api::{NoArguments, tool_fn};

struct Order;

fn main() {
    let _ = tool_fn("find", "Find.", |_: NoArguments, _call| async move { Ok(Order) });
}
