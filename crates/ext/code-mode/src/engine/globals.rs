//! What a script sees beyond ECMAScript. All of it is native, so a cell has no prelude to compile.

use std::rc::Rc;

use rquickjs::function::{Constructor, Rest};
use rquickjs::object::Property;
use rquickjs::{Array, Ctx, Exception, Function, IntoJs, Object, Promise, Result, Value};

use super::args::Args;
use super::script::Script;
use super::timers::{self, Repeat};
use super::{calls, output, values};
use crate::message::{Answer, End, Question, Report, Slot};

/// Looked up on any object by `await`, `JSON.stringify` and `String`, so not mistakes for a tool.
const PROBED_NAMES: [&str; 6] = ["then", "toJSON", "toString", "valueOf", "constructor", "hasOwnProperty"];
const MAX_SHOWN_NAME_BYTES: usize = 128;

/// A function that does nothing but throw once the cell has ended.
fn native<'js, R: IntoJs<'js> + 'js>(
    script: &Rc<Script<'js>>,
    body: impl Fn(&Rc<Script<'js>>, &Args<'js>) -> Result<R> + 'js,
) -> Result<Function<'js>> {
    let weak = Rc::downgrade(script);
    Function::new(script.ctx.clone(), move |ctx: Ctx<'js>, Rest(args): Rest<Value<'js>>| {
        let script = weak.upgrade().ok_or_else(|| Exception::throw_internal(&ctx, "the script has ended"))?;
        script.go_on()?;
        body(&script, &Args(ctx, args))
    })
}

pub(super) fn install<'js>(script: &Rc<Script<'js>>) -> Result<()> {
    let globals = script.ctx.globals();
    // A script has one thread, and must not be able to block it.
    globals.remove("Atomics")?;
    globals.remove("SharedArrayBuffer")?;
    globals.set("tools", tools(script)?)?;
    globals.set("searchTools", native(script, |script, args| search_tools(script, args))?)?;
    globals.set("describeTool", native(script, |script, args| describe_tool(script, args))?)?;
    globals.set("text", native(script, |script, args| output::text(script, args))?)?;
    globals.set("notify", native(script, |script, args| output::notify(script, args))?)?;
    globals.set("store", native(script, |script, args| store(script, args))?)?;
    globals.set("load", native(script, |script, args| load(script, args))?)?;
    globals.set("yield_control", native(script, |script, _| script.send(Report::Yield))?)?;
    globals.set("exit", native(script, |script, _| Err::<(), _>(script.stop(End::Completed)))?)?;
    globals.set("setTimeout", native(script, |script, args| timers::set(script, args, Repeat::Once))?)?;
    globals.set("setInterval", native(script, |script, args| timers::set(script, args, Repeat::Forever))?)?;
    alias(
        &globals,
        &["clearTimeout", "clearInterval"],
        &native(script, |script, args| timers::clear(script, args))?,
    )?;
    alias(
        &globals,
        &["image", "generatedImage"],
        &native(script, |script, args| output::image(script, args))?,
    )?;

    let console = Object::new(script.ctx.clone())?;
    let log = native(script, |script, args| output::log(script, args))?;
    alias(&console, &["log", "info", "warn", "error", "debug", "dir", "table"], &log)?;
    globals.set("console", console)?;

    let json: Object = globals.get("JSON")?;
    let parse = native(script, |script, args| script.json.parse(args.get(0), args.get(1)))?;
    let stringify =
        native(script, |script, args| script.json.stringify(args.get(0), args.get(1), args.get(2)))?;
    json.set("parse", parse.with_name("parse")?)?;
    json.set("stringify", stringify.with_name("stringify")?)?;

    let lazy = Object::new(script.ctx.clone())?;
    lazy.set("get", native(script, |script, _| all_tools(script))?)?;
    lazy.set("configurable", true)?;
    let define: Function = globals.get::<_, Object>("Object")?.get("defineProperty")?;
    define.call((globals, "ALL_TOOLS", lazy))
}

fn alias<'js>(object: &Object<'js>, names: &[&str], function: &Function<'js>) -> Result<()> {
    names.iter().try_for_each(|name| object.set(*name, function.clone()))
}

/// A proxy, so that a tool costs a cell nothing until it is named.
fn tools<'js>(script: &Rc<Script<'js>>) -> Result<Value<'js>> {
    let handler = Object::new(script.ctx.clone())?;
    let get = native(script, |script, args| match values::string(&args.get(1))? {
        Some(name) if has_tool(script, &name)? => Ok(tool(script, name)?.into_value()),
        Some(name) if !PROBED_NAMES.contains(&name.as_str()) => Err(unknown_tool(script, &name)?),
        _ => Object::new(script.ctx.clone())?.get(args.get(1)),
    })?;
    let has = native(script, |script, args| Ok(known_name(script, &args.get(1))?.is_some()))?;
    let keys = native(script, |script, _| {
        Ok(list_tools(script)?.into_iter().map(|(name, _)| name).collect::<Vec<_>>())
    })?;
    let describe = native(script, |script, args| {
        let Some(name) = known_name(script, &args.get(1))? else { return Ok(None) };
        let descriptor = Object::new(script.ctx.clone())?;
        descriptor.set("value", tool(script, name)?)?;
        descriptor.set("enumerable", true)?;
        descriptor.set("configurable", true)?;
        Ok(Some(descriptor))
    })?;
    handler.set("get", get)?;
    handler.set("has", has)?;
    handler.set("ownKeys", keys)?;
    handler.set("getOwnPropertyDescriptor", describe)?;
    let proxy: Constructor = script.ctx.globals().get("Proxy")?;
    proxy.construct((Object::new(script.ctx.clone())?, handler))
}

fn known_name<'js>(script: &Script<'js>, key: &Value<'js>) -> Result<Option<String>> {
    let Some(name) = values::string(key)? else { return Ok(None) };
    Ok(has_tool(script, &name)?.then_some(name))
}

fn has_tool(script: &Script<'_>, name: &str) -> Result<bool> {
    if script.known_tools.borrow().contains(name) {
        return Ok(true);
    }
    let exists = matches!(script.ask(Question::HasTool(name.to_owned()))?, Answer::HasTool(true));
    script.known_tools.borrow_mut().extend(exists.then(|| name.to_owned()));
    Ok(exists)
}

/// The name and description of every tool.
fn list_tools(script: &Script<'_>) -> Result<Vec<(String, String)>> {
    let Answer::Tools(tools) = script.ask(Question::Tools)? else { return Ok(Vec::new()) };
    script.known_tools.borrow_mut().extend(tools.iter().map(|(name, _)| name.clone()));
    Ok(tools)
}

fn tool<'js>(script: &Rc<Script<'js>>, name: String) -> Result<Function<'js>> {
    native(script, move |script, args| calls::call_tool(script, &name, args.get(0)))
}

fn unknown_tool(script: &Script<'_>, name: &str) -> Result<rquickjs::Error> {
    let name = &name[..name.floor_char_boundary(MAX_SHOWN_NAME_BYTES)];
    let likeness = |known: &str| match known.rsplit_once("__") {
        Some((namespace, bare)) if bare == name || namespace == name => 1.0,
        _ => strsim::normalized_damerau_levenshtein(known, name),
    };
    let nearest = (list_tools(script)?.into_iter())
        .map(|(known, _)| (likeness(&known), known))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map(|(_, known)| format!(" Did you mean `{known}`?")).unwrap_or_default();
    let message = format!(
        "`{name}` is not a tool that a script can call.{hint} Find tools with searchTools(query) or in \
         ALL_TOOLS, and test for one with `name in tools`."
    );
    Ok(Exception::throw_message(&script.ctx, &message))
}

/// Builds the list on first use and puts it in its getter's place.
fn all_tools<'js>(script: &Script<'js>) -> Result<Array<'js>> {
    let list = Array::new(script.ctx.clone())?;
    for (index, (name, description)) in list_tools(script)?.into_iter().enumerate() {
        let entry = Object::new(script.ctx.clone())?;
        entry.set("name", name)?;
        entry.set("description", description)?;
        list.set(index, entry)?;
    }
    script.ctx.globals().prop("ALL_TOOLS", Property::from(list.clone()).configurable())?;
    Ok(list)
}

fn search_tools<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<Promise<'js>> {
    let query = first_string(script, args, "searchTools takes a query string")?;
    let limit = args.get(1);
    let limit = match limit.as_number() {
        Some(limit) if limit >= 1.0 && limit.fract() == 0.0 => Some(limit as usize),
        None if limit.is_undefined() || limit.is_null() => None,
        _ => return Err(script.type_error("the limit of searchTools must be a whole number of at least 1")),
    };
    let bytes = query.len();
    calls::begin(script, bytes, |id| Report::Search { id, query, limit })
}

fn describe_tool<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<Option<String>> {
    let name = first_string(script, args, "describeTool takes a tool's name as a string")?;
    match script.ask(Question::Declaration(name))? {
        Answer::Declaration(declaration) => Ok(declaration),
        _ => Ok(None),
    }
}

fn store<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<()> {
    let key = first_string(script, args, "store takes a string key and a JSON value")?;
    let value = match args.get(1) {
        value if value.is_undefined() => Slot::Nothing,
        value => Slot::Value(script.export(value)?.0),
    };
    match script.ask(Question::Store(key, value))? {
        Answer::Store(Err(refusal)) => Err(Exception::throw_message(&script.ctx, &refusal)),
        _ => Ok(()),
    }
}

fn load<'js>(script: &Script<'js>, args: &Args<'js>) -> Result<Option<Value<'js>>> {
    let key = first_string(script, args, "load takes a string key")?;
    match script.ask(Question::Load(key))? {
        Answer::Load(Slot::Value(json)) => script.json.read(&json).map(Some),
        _ => Ok(None),
    }
}

fn first_string<'js>(script: &Script<'js>, args: &Args<'js>, usage: &str) -> Result<String> {
    values::string(&args.get(0))?.ok_or_else(|| script.type_error(usage))
}
