const ENDINGS: [&str; 9] =
    ["KEY", "TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"];
const WORDS: [&str; 10] =
    ["AUTH", "AUTHORIZATION", "COOKIE", "DSN", "JWT", "KEYS", "PASS", "PAT", "PWD", "WEBHOOK"];
/// Such a variable says where a secret is.
const PLACES: [&str; 5] = ["DIR", "FILE", "HOME", "PATH", "SOCK"];

/// Whether an environment variable, a header or a query parameter seems to hold a secret: by its name, or as a URL with a password.
///
/// ```
/// use toolyard_extension_api::looks_secret;
///
/// assert!(looks_secret("GITHUB_TOKEN", "") && looks_secret("PGPASSWORD", "") && looks_secret("npm_config__auth", ""));
/// assert!(looks_secret("DATABASE_URL", "postgres://app:sesame@db/shop"));
/// assert!(!looks_secret("DATABASE_URL", "postgres://app@db:5432/shop"));
/// assert!(!looks_secret("TOKENIZERS_PARALLELISM", "") && !looks_secret("SSH_AUTH_SOCK", "") && !looks_secret("PWD", ""));
/// ```
pub fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    // Programs cannot work without these. Git counts its numbered keys, and fails if one is missing.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") || words.last() == Some(&"PROXY") {
        return false;
    }
    let is_secret = |word: &&str| WORDS.contains(word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    url_password(value).is_some()
        || (words.iter().any(is_secret) && !words.last().is_some_and(|last| PLACES.contains(last)))
}

/// The password in a text such as `postgres://app:sesame@db/shop`.
pub fn url_password(text: &str) -> Option<&str> {
    let authority = text.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}
