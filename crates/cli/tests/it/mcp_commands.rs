//! `toolyard mcp`, but for `serve`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use toolyard_testkit::loopback::{Request, Response, Server};
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::{Ran, Yard};

const TOKEN: &str = "the-token-of-this-login";

fn config(yard: &Yard) -> Vec<u8> {
    fs::read(yard.home().join("config.toml")).unwrap()
}

#[test]
fn adding_and_removing_leave_every_other_byte() {
    let text = "# Mine.\r\nmodel   = 'm' # why\r\n\r\n[mcp_servers.old]\r\ncommand = 'x'\r\n\n[mcp]\r\n# The end.\r\n";
    let wide =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let encodings: [fn(&str) -> Vec<u8>; 3] =
        [|text| text.into(), |text| format!("\u{feff}{text}").into(), wide];
    for encode in encodings {
        let yard = Yard::with_config(encode(text));
        yard.run(&["mcp", "add", "new", "--env", "A=b=c", "--env", "D", "--", "serve", "-c", "007"]).ok();
        let added = "\r\n[mcp_servers.new]\r\ncommand = \"serve\"\r\nargs = [\"-c\", \"007\"]\r\nenv = { A = \"b=c\" }\r\nenv_vars = [\"D\"]\r\n";
        assert_eq!(config(&yard), encode(&format!("{text}{added}")));
        yard.run(&["mcp", "remove", "new"]).ok();
        assert_eq!(config(&yard), encode(text));
    }
}

#[test]
fn a_server_is_removed_however_it_is_written_and_comments_stay() {
    for (before, after) in [
        (
            "# Top.\n[mcp_servers.a] # gone\nargs = [\n  'x',\n]\n# Of b.\n[mcp_servers.b]\nurl = 'http://b'\n[mcp_servers.a.env]\nK = 'v'",
            "# Top.\n# Of b.\n[mcp_servers.b]\nurl = 'http://b'\n",
        ),
        (
            "[mcp_servers]\na.command = 'x'\nb = { command = 'y' }\na.env.K = 'v'\n",
            "[mcp_servers]\nb = { command = 'y' }\n",
        ),
        ("mcp_servers.a = { command = 'x' }\nmodel = 'm'\n", "model = 'm'\n"),
        (
            "mcp_servers = { a = { command = 'x' }, b = { command = 'y' } } # All.\n",
            "mcp_servers = { b = { command = 'y' } } # All.\n",
        ),
    ] {
        let yard = Yard::with_config(before);
        yard.run(&["mcp", "remove", "a"]).ok();
        assert_eq!(String::from_utf8(config(&yard)).unwrap(), after);
        yard.run(&["mcp", "add", "a", "--", "x", "two\nlines"]).ok();
        assert_eq!(yard.run(&["mcp", "list", "--json"]).ok().json()[0]["name"], "a");
    }
}

#[cfg(unix)]
#[test]
fn a_link_and_a_mode_stay_and_a_new_file_is_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let yard = Yard::new();
    let (link, real) = (yard.home().join("config.toml"), yard.work().join("dotfiles.toml"));
    symlink(&real, &link).unwrap();
    for (name, mode) in [("a", 0o600), ("b", 0o640)] {
        yard.run(&["mcp", "add", name, "--", "x"]).ok();
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, mode);
        fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    }
    assert!(link.is_symlink());
    fs::set_permissions(&real, PermissionsExt::from_mode(0o440)).unwrap();
    yard.run(&["mcp", "remove", "a"]).refused(2, &["read-only"]);
}

#[test]
fn servers_that_are_added_at_once_are_all_kept() {
    let yard = Yard::new();
    let adding =
        ["a", "b", "c", "d"].map(|name| yard.command(&["mcp", "add", name, "--", "x"]).spawn().unwrap());
    adding.into_iter().for_each(|child| _ = Ran::from(child.wait_with_output().unwrap()).ok());
    assert_eq!(yard.run(&["mcp", "list", "--json"]).ok().json().as_array().unwrap().len(), 4);
}

#[test]
fn what_cannot_work_is_refused_and_changes_nothing() {
    let text = "[mcp_servers.a]\ncommand = 'x'\n";
    let yard = Yard::with_config(text);
    for (args, status, cause) in [
        (&["add", "a", "--", "y"][..], 2, "already has"),
        (&["add", "a b", "--", "y"], 2, "letters, digits"),
        (&["add", "b", "--url", "example.com"], 2, "https://"),
        (&["add", "b", "--", "./serve"], 2, "cwd"),
        (&["add", "b", "--scopes", "read", "--", "y"], 2, "only a server with `url`"),
        (&["add", "b", "--url", "https://"], 2, "not valid"),
        (&["add", "b", "--url", "https://b.example", "--bearer-token-env-var", "sk-1.2"], 2, "not its value"),
        (&["add", "b", "--env", "=v", "--", "y"], 2, "no name"),
        (&["add", "b", "--cwd", "missing", "--", "y"], 2, "not a folder"),
        (&["remove", "b"], 2, "no MCP server `b`"),
        (&["login", "b"], 2, "there are: a"),
        (&["login", "a"], 1, "is a program"),
    ] {
        yard.run(&[&["mcp"], args].concat()).refused(status, &[cause]);
    }
    let both = ["mcp", "add", "b", "--url", "https://b.example", "--bearer-token-env-var=T", "--scopes=a"];
    assert_eq!(yard.run(&both).status, Some(2));
    assert_eq!(config(&yard), text.as_bytes());
    Yard::with_config("model = ").run(&["mcp", "add", "a", "--", "x"]).refused(2, &["config.toml:1"]);
}

#[test]
fn an_added_folder_is_the_one_that_was_meant_in_every_project() {
    let yard = Yard::new();
    yard.run(&["mcp", "add", "a", "--cwd", ".", "--", "./serve"]).ok();
    let (text, here) = (String::from_utf8(config(&yard)).unwrap(), yard.work().canonicalize().unwrap());
    assert!(text.contains(&format!("cwd = \"{}\"", here.display())), "{text}");
}

#[test]
fn the_advice_to_log_in_names_another_file_and_a_faulty_server_goes_with_a_warning() {
    let yard = Yard::new();
    fs::write(
        yard.work().join("it's.toml"),
        "[mcp_servers.old]\nurl = 'https://old.example'\nargs = ['x']\n",
    )
    .unwrap();
    let run = |args: &[&str]| yard.run(&[&["mcp"], args, &["--config", "it's.toml"]].concat()).ok();
    run(&["add", "a", "--url", "https://a.example"]).says(&["mcp login a --config '/", r"it'\''s.toml'`"]);
    run(&["logout", "a"]).says(&["had no login"]);
    run(&["remove", "old"]).says(&["if it had a login", "Removed"]);
}

#[test]
fn a_listing_shows_no_secret() {
    let yard = Yard::with_config(
        "[mcp_servers.a]\ncommand = 'npx'\nargs = ['-y', 'files', 'sesame']\nenv.K = 'sesame'\nenabled = false\n\
         [mcp_servers.b]\nurl = 'https://me:sesame@b.example/sesame?k=sesame'\nhttp_headers.K = 'sesame'\n\
         [mcp_servers.c]\ncommand = 'serve'\nargs = ['sesame']",
    );
    let listed = json!([
        {"name": "a", "enabled": false, "command": "npx -y files …", "origin": null, "login": "none"},
        {"name": "b", "enabled": true, "command": null, "origin": "https://b.example", "login": "configured"},
        {"name": "c", "enabled": true, "command": "serve …", "origin": null, "login": "none"},
    ]);
    assert_eq!(yard.run(&["mcp", "list", "--json"]).ok().json(), listed);
    let table = yard.run(&["mcp", "list"]).ok().stdout;
    assert!(table.contains("https://b.example") && !table.contains("sesame"), "{table}");
}

/// An MCP server with no tools that is its own authorization server.
fn guarded(request: &Request) -> Response {
    let here = format!("http://{}", request.header("host").unwrap());
    let answer = match request.path() {
        "/.well-known/oauth-authorization-server" => {
            json!({"issuer": here, "authorization_endpoint": format!("{here}/page"), "token_endpoint": format!("{here}/token")})
        }
        "/token" => json!({"access_token": TOKEN, "token_type": "Bearer"}),
        "/mcp" if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
            return Response::new(401);
        }
        "/mcp" if request.method() == "POST" => {
            let result = json!({"supportedVersions": ["2026-07-28"], "tools": []});
            json!({"jsonrpc": "2.0", "id": request.json()["id"], "result": result})
        }
        _ => return Response::new(404),
    };
    Response::json(200, &answer)
}

#[test]
fn a_login_is_asked_for_pasted_hidden_from_commands_and_removed_with_its_server() {
    let (yard, server) = (Yard::new(), Server::start(guarded).unwrap());
    let url = format!("{}/mcp", server.url());
    let add = || {
        yard.run(&["mcp", "add", "shop", "--url", &url, "--oauth-client-id", "ours", "--scopes", "a,b"]).ok()
    };
    let state = || yard.run(&["mcp", "list", "--json"]).ok().json()[0]["login"].clone();
    add();
    yard.run(&["tools"]).ok().says(&["run `toolyard mcp login shop`"]);

    let mut login = yard.command(&["mcp", "login", "shop"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut page = String::new();
    BufReader::new(login.stdout.take().unwrap()).read_line(&mut page).unwrap();
    assert!(page.contains("client_id=ours") && page.contains("scope=a+b"), "{page}");
    let given = page.split('&').find(|part| part.starts_with("state=")).unwrap();
    writeln!(login.stdin.take().unwrap(), "nonsense\n http://127.0.0.1:1/callback?code=c&{given}\r").unwrap();
    Ran::from(login.wait_with_output().unwrap()).ok().says(&["paste the whole address", "Logged in"]);
    assert_eq!(state(), "logged_in");
    assert_eq!(yard.run(&["tools", "--json"]).ok().json()["servers"][0]["state"], "ready");

    #[cfg(target_os = "linux")]
    for (mode, can_read) in [("workspace-write", false), ("danger-full-access", true)] {
        let read = json!({"cmd": format!("cat {}/logins/*.json", yard.home().display())}).to_string();
        let mut call = yard.command(&["call", "exec_command", &read, "-c", &format!("sandbox_mode={mode}")]);
        let shown = Ran::of(call.env("PATH", "/usr/bin:/bin")).stdout;
        assert!(shown.contains("[masked secret]") == can_read && !shown.contains(TOKEN), "{shown}");
    }
    // Another server's fault does not keep the login alive.
    yard.run(&["mcp", "remove", "shop", "-c", "mcp_servers.faulty.command=''"]).ok();
    add();
    assert_eq!(state(), "none");
}

#[test]
fn prompts_are_listed_and_printed() {
    let server = ScriptedMcp::http(
        json!({"prompts": [{"name": "review", "arguments": [{"name": "file", "required": true}]}]}),
    );
    let yard = Yard::with_config(format!("[mcp_servers.s]\nurl = '{}'", server.url()));
    assert!(yard.run(&["mcp", "prompts", "s"]).ok().stdout.contains("review  file="));
    assert_eq!(
        yard.run(&["mcp", "prompt", "s", "review", "file=a=1"]).ok().stdout,
        "review {\"file\":\"a=1\"}\n"
    );
    yard.run(&["mcp", "prompt", "s", "other"]).refused(1, &["`other`", "Unknown prompt"]);
    let long = format!("file={}", "x".repeat(5000));
    yard.run(&["mcp", "prompt", "s", "review", &long, "-c", "limits.max_mcp_message_bytes=2000"])
        .refused(1, &["limit of 2000 bytes"]);
}
