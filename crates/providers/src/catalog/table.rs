//! The generated table. It is text that is scanned for one line, so it costs nothing at start-up.

use toolyard_extension_api::{Cost, PriceTier, Prices};

const TABLE: &str = include_str!("models.txt");

pub(super) struct Row {
    pub(super) input_limit: Option<u64>,
    pub(super) output_limit: Option<u64>,
    pub(super) images: bool,
    pub(super) prices: Option<Prices>,
}

/// `name` is in lower case, with dashes for dots. A snapshot that is not listed counts as its model.
pub(super) fn find(service: &str, name: &str) -> Option<Row> {
    if [service, name].iter().any(|key| key.contains(char::is_whitespace) || *key == "#") {
        return None;
    }
    let base = name.strip_suffix("-latest").unwrap_or_else(|| without_date(name));
    [name, base, &format!("{base}-latest")].into_iter().find_map(|name| {
        let key = format!("\n{service} {name} ");
        parse(TABLE.split_once(&key)?.1.lines().next()?)
    })
}

fn without_date(name: &str) -> &str {
    let fits = |end: &str, shape: &str| {
        end.bytes()
            .zip(shape.bytes())
            .all(|(byte, wanted)| byte == wanted || (wanted == b'#' && byte.is_ascii_digit()))
    };
    let cut = ["-20######", "-20##-##-##"].into_iter().find_map(|shape| {
        let (base, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        fits(end, shape).then_some(base)
    });
    cut.unwrap_or(name)
}

fn parse(line: &str) -> Option<Row> {
    let fields: Vec<_> = line.split(' ').collect();
    let ([input_limit, output_limit, images], priced) = fields.split_first_chunk()?;
    Some(Row {
        input_limit: input_limit.parse().ok(),
        output_limit: output_limit.parse().ok(),
        images: *images == "yes",
        prices: prices(priced),
    })
}

fn prices(fields: &[&str]) -> Option<Prices> {
    let dollars = |field: &str| Cost::from_dollars(field.parse().ok()?);
    let ([input, output, read, write], tiers) = fields.split_first_chunk()?;
    let mut prices = Prices::new(dollars(input)?, dollars(output)?);
    (prices.cache_read, prices.cache_write) = (dollars(read), dollars(write));
    for [above, input, output, read, write] in tiers.as_chunks().0 {
        let mut tier = PriceTier::new(above.parse::<u64>().ok()?, dollars(input)?, dollars(output)?);
        (tier.cache_read, tier.cache_write) = (dollars(read), dollars(write));
        prices.tiers.push(tier);
    }
    Some(prices)
}
