//! The keys in a project's `.env` files.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use toolyard_extension_api::{Environment, Secrets};
use toolyard_sandbox::LocalEnvironment;

const KEY: &str = "sk_live_0123456789abcdef";

fn project(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn shown(workspace: &Path, text: &str) -> String {
    let mut secrets = Secrets::default();
    secrets.extend(LocalEnvironment::new(workspace).unwrap().secrets());
    secrets.mask(text).into_owned()
}

#[test]
fn a_key_is_masked_however_its_line_is_written() {
    for line in [
        "STRIPE_KEY=@",
        "\u{feff}STRIPE_KEY=@\r\nPORT=80\r\n",
        "EMPTY=\n\nexport stripe_key = '@'\n",
        "API_TOKEN=\"@\" # the user's own\n",
        "# OLD_TOKEN=@\n",
        "# ==== Keys ====\nAPI_TOKEN=@ # new\n",
        "DATABASE_URL=postgres://app:@@db/shop?sslmode=require\n",
        "NOTE=\"a = b\"\nPRIVATE_KEY=\"-----BEGIN KEY-----\n@\n-----END KEY-----\"\n",
    ] {
        let text = line.replacen('@', KEY, 1);
        let root = project(&[(".env", &text)]);
        assert_eq!(shown(root.path(), &text), line.replacen('@', Secrets::MASK, 1));
    }
}

#[test]
fn files_count_from_the_repositorys_top_to_two_folders_below_the_workspace() {
    let line = format!("API_KEY={KEY}\n");
    let is_masked = |name: &str| {
        let root = project(&[("repo/.git/HEAD", ""), ("repo/work/notes", ""), (name, &line)]);
        shown(&root.path().join("repo/work"), KEY) == Secrets::MASK
    };
    for name in ["repo/.env", "repo/work/.env.local", "repo/work/.envrc", "repo/work/apps/web/Prod.ENV"] {
        assert!(is_masked(name), "{name}");
    }
    for name in [".env", "repo/work/.env.example", "repo/work/node_modules/a/.env", "repo/work/env.md"] {
        assert!(!is_masked(name), "{name}");
    }
}

#[test]
fn what_is_no_key_stays_readable() {
    let placeholder = "API_KEY=put-your-own-key-here\n";
    let text = format!(
        "{placeholder}SITE=https://shop.example.com/start\nA_TOKEN=${{ANOTHER_LONG_VARIABLE}}\n\
         GOOGLE_CREDENTIALS=./keys/service-account.json\nB_TOKEN='; rm -r src tests docs; true'\n"
    );
    let root = project(&[(".env", &text), (".env.example", placeholder)]);
    assert_eq!(shown(root.path(), &text), text);
}
