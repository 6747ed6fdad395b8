//! JSON that passes through a script keeps its order and digits.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use toolyard_testkit::*;

use super::support::*;

/// Gives the document that the test has set, and records the text of its arguments.
#[derive(Clone, Default)]
struct Relay {
    document: Arc<Mutex<Json>>,
    received: Log,
}

const PARAMETERS: &str = r##"{"type": "object", "$defs": {"id": {"type": "integer"}}, "properties": {
    "id": {"type": "integer"}, "mass": {"type": "number"}, "either": {"type": ["integer", "number"]},
    "rows": {"items": {"properties": {"owner": {"anyOf": [{"$ref": "#/$defs/id"}, {"type": "null"}]}}}},
    "pair": {"prefixItems": [{"type": "number"}, {"type": "integer"}]},
    "counts": {"additionalProperties": {"type": "integer"}},
    "tagged": {"patternProperties": {"^x": {"allOf": [{"type": "integer"}]}}}}}"##;

#[async_trait]
impl ToolExecutor for Relay {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function("relay", "Take and give JSON.", Schema::parse(PARAMETERS).unwrap())
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        self.received.push(call.payload().text());
        Ok(ToolOutput::json(self.document.lock().unwrap().clone()))
    }
}

impl Relay {
    fn giving(document: &str) -> (Self, Probe) {
        let relay = Self::default();
        relay.set(document);
        (relay.clone(), Probe::new(agent().tool(relay)))
    }

    fn set(&self, document: &str) {
        *self.document.lock().unwrap() = Json::parse(document).unwrap();
    }

    fn last(&self) -> String {
        self.received.lines().pop().unwrap()
    }
}

fn digits(random: &mut Rng, most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| random.digit(10)).collect()
}

fn any_number(random: &mut Rng) -> String {
    let sign = if random.bool() { "-" } else { "" };
    let whole = match random.u8(..5) {
        0 => "0".to_owned(),
        1 => ((1_u64 << 53) - 2 + random.u64(..5)).to_string(),
        _ => format!("{}{}", random.u8(1..10), digits(random, 30)),
    };
    let fraction = if random.bool() { format!(".{}", digits(random, 30)) } else { String::new() };
    let mark = random.choice(["e", "E", "e+", "e-"]).unwrap();
    let exponent = if random.u8(..4) == 0 { format!("{mark}{}", digits(random, 3)) } else { String::new() };
    format!("{sign}{whole}{fraction}{exponent}")
}

fn any_json(random: &mut Rng, depth: usize) -> String {
    match random.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => random.choice(["null", "true", "false"]).unwrap().to_owned(),
        1 => random
            .choice([r#""""#, r#""7""#, r#""é😀\n\"\\""#, r#""\u0000""#, r#""1e+30""#])
            .unwrap()
            .to_owned(),
        2..5 => any_number(random),
        5 => format!(
            "[{}]",
            (0..random.u8(..4)).map(|_| any_json(random, depth - 1)).collect::<Vec<_>>().join(",")
        ),
        _ => any_object(random, depth - 1),
    }
}

fn any_object(random: &mut Rng, depth: usize) -> String {
    const KEYS: &str = "z a m 0 2 10 2024 2147483648 4294967294 4294967295 007 -1 1.5 __proto__ constructor toJSON \
                        length rawJSON digits order keys é Ã© ";
    let mut keys: Vec<_> = KEYS.split(' ').collect();
    random.shuffle(&mut keys);
    let fields =
        keys.iter().take(random.usize(..7)).map(|key| format!("\"{key}\":{}", any_json(random, depth)));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

#[tokio::test]
async fn any_json_comes_out_of_a_script_as_it_went_in() {
    let (relay, probe) = Relay::giving("{}");
    for seed in 0..150 {
        let document = any_object(&mut Rng::with_seed(seed), 3);
        relay.set(&document);
        let script = "const given = await tools.relay({});
            store('kept', given);
            text(given);
            console.log(JSON.stringify(given));
            text(JSON.parse(JSON.stringify(given, null, 2)));
            text(Object.freeze({...given}));
            await tools.relay(given);";
        assert_eq!(printed(&probe, script).await, [&*document; 4], "seed {seed}");
        assert_eq!(relay.last(), document, "seed {seed}");
        printed(&probe, "await tools.relay({nested: [load('kept')]})").await;
        assert_eq!(relay.last(), format!(r#"{{"nested":[{document}]}}"#), "seed {seed}");
    }
}

#[tokio::test]
async fn a_script_sends_keys_in_the_order_it_wrote_them() {
    let (relay, probe) = Relay::giving("{}");
    printed(&probe, "await tools.relay({sort: {year: -1, author: 1}, limit: 1, ['__proto__']: 2})").await;
    assert_eq!(relay.last(), r#"{"sort":{"year":-1,"author":1},"limit":1,"__proto__":2}"#);
    printed(&probe, r#"await tools.relay(JSON.parse('{"b": 1, "9": 0.10, "3": 1e2}'))"#).await;
    assert_eq!(relay.last(), r#"{"b":1,"9":0.10,"3":1e2}"#);
    printed(&probe, "await tools.relay({mass: JSON.rawJSON('0.12345678901234567890123')})").await;
    assert_eq!(relay.last(), r#"{"mass":0.12345678901234567890123}"#);
}

#[tokio::test]
async fn only_what_a_script_changes_is_changed() {
    let (_, probe) =
        Relay::giving(r#"{"z":1.10,"9":2.50,"3":[1.0,2.0],"a":0.30000000000000000001,"__proto__":{"p":1}}"#);
    let script = "const r = await tools.relay({});
        text([r.p, Object.keys(r).length, typeof r.a, r.z === 1.1]);
        delete r.__proto__;
        text({first: 0, ...r, last: 0});
        r.z += 1; r[3].reverse(); delete r[9]; r[1] = 'new';
        text(r);
        r.self = r;
        try { text(r) } catch (error) { text(error.message) }";
    let expected = [
        r#"[null,5,"number",true]"#,
        r#"{"first":0,"z":1.10,"9":2.50,"3":[1.0,2.0],"a":0.30000000000000000001,"last":0}"#,
        r#"{"z":2.1,"3":[2,1],"a":0.30000000000000000001,"1":"new"}"#,
        "circular reference",
    ];
    assert_eq!(printed(&probe, script).await, expected);
}

#[tokio::test]
async fn merged_objects_keep_the_digits_of_each() {
    let (_, probe) = Relay::giving(r#"[{"sum":0.123456789012345678901,"fee":1.0},{"fee":2.50}]"#);
    let script = "const [a, b] = await tools.relay({}); text({...a, ...b}); text(Object.assign({}, a, b))";
    assert_eq!(printed(&probe, script).await, [r#"{"sum":0.123456789012345678901,"fee":2.50}"#; 2]);
}

#[tokio::test]
async fn what_would_arrive_as_nothing_is_refused() {
    let (relay, probe) = Relay::giving("{}");
    for (input, cause) in [
        ("{id: 0 / 0}", "`id` is NaN or infinite"),
        ("{rows: [{owner: 1 / 0}]}", "`owner` is NaN or infinite"),
        ("{ids: new Set([1])}", "`ids` is a Set"),
        ("new Map([['id', 1]])", "the value is a Map"),
        ("{id: Promise.resolve(1)}", "`id` is a Promise"),
    ] {
        assert_has(&thrown(&probe, &format!("tools.relay({input})")).await, cause);
    }
    assert!(relay.received.lines().is_empty());
}

#[tokio::test]
async fn a_wide_integer_is_a_big_int_both_ways() {
    let (relay, probe) =
        Relay::giving("[9007199254740991,9007199254740992,-9007199254740993,123456789012345678901234,1e30]");
    let script = "const ids = await tools.relay({});
        text(ids.map(id => typeof id).join(' '));
        text(ids[3]);
        store('id', ids[2] - 1n); store('float', 2 ** 60); store('none', null);
        text([load('id'), typeof load('float'), load('none') === null]);
        await tools.relay({id: 1234567890123456789n, rows: [{owner: ids[3]}], mass: 5n})";
    let expected = [
        "number bigint bigint bigint number",
        "123456789012345678901234",
        r#"[-9007199254740994,"number",true]"#,
    ];
    assert_eq!(printed(&probe, script).await, expected);
    assert_eq!(
        relay.last(),
        r#"{"id":1234567890123456789,"rows":[{"owner":123456789012345678901234}],"mass":5}"#
    );
    assert_eq!(
        printed(&probe, "text(await tools.double({n: 2n ** 61n + 1n}))").await,
        [r#"{"n":4611686018427387906}"#]
    );
    assert_has(
        &run(&probe, "(await tools.relay({}))[3] + 1").await,
        "An integer past 2^53 in JSON is a BigInt",
    );
}

#[tokio::test]
async fn a_number_that_may_be_rounded_is_refused_for_an_integer() {
    let (relay, probe) = Relay::giving("{}");
    for (input, path) in [
        ("{id: 1234567890123456789}", "`id`"),
        ("{id: -9007199254740993}", "`id`"),
        ("{id: 1e21}", "`id`"),
        ("{rows: [{owner: 1}, {owner: Number('18446744073709551615')}]}", "`rows.1.owner`"),
        ("{pair: [2 ** 60, 2 ** 60]}", "`pair.1`"),
        ("{counts: {a: 2 ** 53}}", "`counts.a`"),
        ("{tagged: {x1: 2 ** 53}}", "`tagged.x1`"),
    ] {
        let error = thrown(&probe, &format!("tools.relay({input})")).await;
        [path, "past 2^53", "add `n`"].into_iter().for_each(|part| assert_has(&error, part));
    }
    assert!(relay.received.lines().is_empty());
    printed(&probe, "await tools.relay({id: 2 ** 53 - 1, mass: 5.97e24, other: 1e18})").await;
    assert_eq!(relay.last(), r#"{"id":9007199254740991,"mass":5.97e+24,"other":1e+18}"#);
    printed(&probe, "await tools.relay({either: 1e18})").await;
}

#[tokio::test]
async fn the_json_global_is_otherwise_as_the_language_has_it() {
    let script = r#"text(JSON.stringify({d: new Date(0), u: undefined, n: NaN, b: new Number(1), f() {}}));
        text(JSON.stringify({a: 1, b: 2n}, function (key, v) { return typeof v == 'bigint' ? `${this.a}${v}` : v }));
        text(JSON.stringify({a: 1, b: 2}, ['b']));
        text([JSON.stringify([1], null, '\t'), JSON.stringify(undefined), JSON.stringify('\ud800')]);
        text(JSON.parse('[0.50]', (key, v, {source}) => source ?? v));
        text([JSON.parse(12), JSON.parse('"\\ud800"').charCodeAt(0), JSON.parse('{"1": 1, "1": 2}')]);
        try { JSON.parse('{"a": 0.5,}') } catch (error) { text(error.name) }"#;
    let expected = [
        r#"{"d":"1970-01-01T00:00:00.000Z","n":null,"b":1}"#,
        r#"{"a":1,"b":"12"}"#,
        r#"{"b":2}"#,
        r#"["[\n\t1\n]",null,"\"\\ud800\""]"#,
        r#"["0.50"]"#,
        r#"[12,55296,{"1":2}]"#,
        "SyntaxError",
    ];
    assert_eq!(printed(&Probe::new(agent()), script).await, expected);
}
