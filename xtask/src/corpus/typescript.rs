//! The declarations of real tools and of awkward ones, given to the TypeScript compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use toolyard_code_mode::declarations;
use toolyard_extension_api::{FreeformFormat, FreeformSpec, ToolSpec};

const VERSION: &str = "5.9.3";
const GET_NODE: &str = "put Node and npm on PATH";

/// Calls of the awkward tools. The compiler fails if an expected error does not come.
const AWKWARD_USES: &str = r#"
async function uses(): Promise<void> {
    const tree = await tools.new({ kind: "leaf", children: [{ kind: "branch", size: null }] });
    const size: number | null | undefined = tree.children?.[0].size;
    // @ts-expect-error
    tools.new({ kind: "leaf", children: [{ kind: "twig" }] });
    // @ts-expect-error
    const text: string = tree.size;
    tools["1 pair"]({ pair: ["a", 1] });
    // @ts-expect-error
    tools["1 pair"]({ pair: [1, "a"] });
    tools.cycle();
    tools.patch("text");
    // @ts-expect-error
    tools.patch({});
    // @ts-expect-error
    tools.escaped;
}
"#;

pub(crate) fn run(data: &Path) -> Result<()> {
    let folder = install()?;
    let specs = super::mcp::planned_specs(data)?;
    let text = declarations(&specs);
    let declared = text.matches("): Promise<").count();
    ensure!(declared >= specs.len(), "only {declared} of {} tools are declared", specs.len());
    println!("\ntypescript {VERSION}: {} tools in {} bytes", specs.len(), text.len());

    let wrong: Vec<_> = specs.iter().filter_map(wrong_call).collect();
    ensure!(!wrong.is_empty(), "no tool has a required string argument to get wrong");
    compile(&folder, "real.ts", &format!("{text}\n{}", wrong.concat()))?;
    println!("ok    real tools compile, and {} calls with a number for a string do not", wrong.len());
    compile(&folder, "awkward.ts", &(declarations(awkward()) + AWKWARD_USES))?;
    println!("ok    awkward names, cycles and descriptions compile");
    Ok(())
}

/// A use that is refused only if the tool's first required string is declared as one.
fn wrong_call(spec: &ToolSpec) -> Option<String> {
    let (tool, schema) = (spec.tool_names().pop()?, &spec.functions().first()?.parameters);
    let is_string =
        |name: &&Value| name.as_str().is_some_and(|it| schema["properties"][it]["type"] == "string");
    let field = schema["required"].as_array()?.iter().find(is_string)?;
    let name = json!(format!("{}__{}", tool.namespace()?, tool.name()));
    // The first line stands apart so that a missing tool or field is not the expected error.
    Some(format!(
        "{{ type Field = Parameters<(typeof tools)[{name}]>[0][{field}];\n// @ts-expect-error\nconst wrong: Field = 1; }}\n"
    ))
}

fn awkward() -> Vec<ToolSpec> {
    let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    let prose = "*/ escaped(): void; /*\n@ts-expect-error";
    let tree = json!({"required": ["kind"], "properties": {
        "kind": {"enum": ["leaf", "branch"], "description": prose},
        "size": {"type": ["integer", "null"]},
        "children": {"items": {"$ref": "#"}},
    }});
    let pair =
        json!({"prefixItems": [{"type": "string"}, {"type": "number"}], "minItems": 2, "items": false});
    let cycle = json!({"properties": {"a": to("A"), "b": to("B"), "c": to("Promise"), "d": to("gone")}, "$defs": {
        "A": {"anyOf": [to("B"), {"type": "string"}]},
        "B": {"allOf": [to("A"), {"required": ["b"]}]},
        "Promise": {"type": ["object", "array"], "additionalProperties": to("Promise"),
                    "prefixItems": [to("Promise")], "items": to("Promise")},
    }});
    let choice = |n| json!({"anyOf": [{"required": [format!("a{n}")]}, {"required": [format!("b{n}")]}]});
    let link = |n: u32| (n.to_string(), json!({"items": to(&(n + 1).to_string())}));
    let schemas = [
        ("new", tree),
        ("1 pair", json!({"properties": {"pair": pair}})),
        ("cycle", cycle),
        ("choices", json!({"allOf": (0..40).map(choice).collect::<Vec<_>>()})),
        ("chain", json!({"$ref": "#/$defs/0", "$defs": (0..2000).map(link).collect::<Map<_, _>>()})),
    ];
    let functions = schemas.into_iter().map(|(name, schema)| {
        let mut spec = ToolSpec::function(name, prose, schema.clone());
        spec.functions_mut()[0].output_schema = Some(schema.into());
        spec
    });
    functions.chain([FreeformSpec::new("patch", "", FreeformFormat::Text).into()]).collect()
}

/// The folder that holds the pinned compiler. Leaves the registry alone if it is there already.
fn install() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let folder =
        program.ancestors().nth(2).context("this program is in no target folder")?.join("typescript");
    let manifest = fs::read(folder.join("node_modules/typescript/package.json")).unwrap_or_default();
    if !serde_json::from_slice::<Value>(&manifest).is_ok_and(|manifest| manifest["version"] == VERSION) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let status = Command::new("npm")
            .args(["install", "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
            .arg(&folder)
            .arg(format!("typescript@{VERSION}"))
            .status()
            .with_context(|| format!("cannot run `npm`; {GET_NODE}"))?;
        ensure!(status.success(), "`npm install` ended with {status}");
    }
    Ok(folder)
}

fn compile(folder: &Path, file: &str, source: &str) -> Result<()> {
    let path = folder.join(file);
    fs::write(&path, source).with_context(|| format!("cannot write {}", path.display()))?;
    let output = Command::new("node")
        .current_dir(folder)
        .args([
            "node_modules/typescript/bin/tsc",
            "--noEmit",
            "--strict",
            "--target",
            "es2022",
            "--lib",
            "es2022",
        ])
        .arg(file)
        .output()
        .with_context(|| format!("cannot run `node`; {GET_NODE}"))?;
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let first: Vec<_> = report.lines().take(20).collect();
    ensure!(output.status.success(), "`tsc` refuses {}:\n{}", path.display(), first.join("\n"));
    Ok(())
}
