//! Which entries of LiteLLM's list are kept, and what is read from each.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

pub(super) const COLUMNS: &str = "service name input-limit output-limit images input output cache-read \
    cache-write, then for each tier: above-tokens and its four prices";
/// The hosted services among the built-in providers. The list calls them by the same ids.
const SERVICES: [&str; 7] = ["anthropic", "deepseek", "gemini", "groq", "mistral", "openai", "openrouter"];
const PRICES: [&str; 4] = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
];
/// For some models the list gives these whole windows as the input limit. OpenAI keeps the output's share free.
const OPENAI_WHOLE_WINDOWS: [u64; 2] = [400_000, 1_050_000];
const UNKNOWN: &str = "-";

/// One line for each model that can call tools, sorted.
pub(super) fn of(list: &Map<String, Value>) -> Result<Vec<String>> {
    let mut rows = BTreeMap::new();
    for (key, entry) in list {
        let entry = entry["alias_of"].as_str().and_then(|target| list.get(target)).unwrap_or(entry);
        let Some(service) = SERVICES.into_iter().find(|service| entry["litellm_provider"] == *service) else {
            continue;
        };
        let prefixed = key.strip_prefix(service).and_then(|rest| rest.strip_prefix('/'));
        let name = prefixed.unwrap_or(key).to_lowercase().replace(['.', '_'], "-");
        let chats = entry["mode"] == "chat" || entry["mode"] == "responses";
        // Without this the list is also silent on images, where silence means no.
        let described = entry["supports_function_calling"].is_boolean();
        if !chats || !described || name.contains([':', ' ']) || (prefixed.is_none() && name.contains('/')) {
            continue;
        }
        // A model may be listed twice. The entry under its service's name is the one that is kept up.
        if prefixed.is_some() || !rows.contains_key(&(service, name.clone())) {
            rows.insert((service, name), facts(service, entry));
        }
    }
    for service in SERVICES {
        ensure!(rows.keys().any(|key| key.0 == service), "the list has no model of {service}");
    }
    Ok(rows.into_iter().map(|((service, name), facts)| format!("{service} {name} {facts}")).collect())
}

fn facts(service: &str, entry: &Value) -> String {
    let output = entry["max_output_tokens"].as_u64();
    let input = entry["max_input_tokens"].as_u64().map(|limit| {
        let whole = service == "openai" && OPENAI_WHOLE_WINDOWS.contains(&limit);
        limit.saturating_sub(output.filter(|_| whole).unwrap_or(0))
    });
    let tokens = |limit: Option<u64>| limit.filter(|n| *n > 0).map_or(UNKNOWN.into(), |n| n.to_string());
    let images = if entry["supports_vision"] == true { "yes" } else { "no" };
    let mut fields = vec![tokens(input), tokens(output), images.into()];

    let keys = entry.as_object().into_iter().flat_map(Map::keys);
    let mut tiers: Vec<u64> = keys
        .filter_map(|key| {
            key.strip_prefix("input_cost_per_token_above_")?.strip_suffix("k_tokens")?.parse().ok()
        })
        .collect();
    tiers.sort_unstable();
    if let Some(base) = prices(entry, "") {
        fields.push(base);
        fields.extend(tiers.into_iter().filter_map(|thousands| {
            Some(format!("{thousands}000 {}", prices(entry, &format!("_above_{thousands}k_tokens"))?))
        }));
    }
    fields.join(" ")
}

/// The list writes zero where it has no price, so zero is never taken for one.
fn prices(entry: &Value, suffix: &str) -> Option<String> {
    let stated = |key: &str| entry[key].as_f64().filter(|price| *price > 0.0);
    let prices = PRICES.map(|key| stated(&format!("{key}{suffix}")).or_else(|| stated(key)));
    prices[0].and(prices[1])?;
    let for_a_million = |price: f64| ((price * 1e15).round() / 1e9).to_string();
    Some(prices.map(|price| price.map_or(UNKNOWN.into(), for_a_million)).join(" "))
}
