use serde_json::Value;
use toolyard_extension_api::Cost;

const XAI_TICKS_PER_DOLLAR: f64 = 1e10;

/// The cost that a server's `usage` states, on any API.
pub(crate) fn stated_cost(usage: &Value) -> Option<Cost> {
    let in_ticks = || Some(usage["cost_in_usd_ticks"].as_f64()? / XAI_TICKS_PER_DOLLAR);
    let dollars = usage["cost"].as_f64().or_else(in_ticks)?;
    // With the user's own key, OpenRouter's `cost` is only its fee.
    let upstream = if usage["is_byok"] == true {
        usage["cost_details"]["upstream_inference_cost"].as_f64()?
    } else {
        0.0
    };
    Cost::from_dollars(dollars + upstream)
}
