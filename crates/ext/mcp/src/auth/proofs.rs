//! Signed proofs that we hold a key. `rmcp` has no DPoP, and signs for a client only with a second library of cryptography.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use reqwest::{Method, Response, Url};
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
};
use serde_json::{Value, json};

use super::record::now;

const LIFETIME: u64 = 300;
const UNUSABLE: &str = "the key is not a P-256 or RSA key in PEM that starts with `BEGIN PRIVATE KEY`; \
                        convert it with `openssl pkcs8 -topk8 -nocrypt`";

enum Key {
    P256(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

fn failed(_: ring::error::Unspecified) -> String {
    "the system gives no random numbers to sign with".into()
}

impl Key {
    /// PKCS #8 in Base64, with or without the lines that PEM puts around it.
    fn read(pem: &str) -> Result<Self, String> {
        let encoded: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let key = STANDARD.decode(encoded).map_err(|_| UNUSABLE)?;
        let elliptic = EcdsaKeyPair::from_pkcs8(&P256, &key, &SystemRandom::new()).map(Self::P256);
        Ok(elliptic.or_else(|_| RsaKeyPair::from_pkcs8(&key).map(Self::Rsa)).map_err(|_| UNUSABLE)?)
    }

    fn sign(&self, mut header: Value, mut claims: Value) -> Result<String, String> {
        let (random, mut id) = (SystemRandom::new(), [0; 16]);
        random.fill(&mut id).map_err(failed)?;
        (claims["jti"], claims["iat"]) = (URL_SAFE_NO_PAD.encode(id).into(), now().into());
        header["alg"] = if matches!(self, Self::P256(_)) { "ES256" } else { "RS256" }.into();
        let text = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = match self {
            Self::P256(key) => key.sign(&random, text.as_bytes()).map_err(failed)?.as_ref().to_vec(),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature).map_err(failed)?;
                signature
            }
        };
        Ok(format!("{text}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// What a client sends in place of a secret (RFC 7523).
pub(super) fn of_client(pem: &str, client_id: &str, audience: &str) -> Result<String, String> {
    let claims = json!({"iss": client_id, "sub": client_id, "aud": audience, "exp": now() + LIFETIME});
    Key::read(pem)?.sign(json!({"typ": "client-authentication+jwt"}), claims)
}

/// A key to bind a login's tokens to, if the server's challenge offers no plain bearer tokens (RFC 9449).
pub(super) fn key_for(challenge: Option<&str>) -> Result<Option<String>, String> {
    let schemes = challenge.unwrap_or_default().split(',').filter_map(|part| part.split_whitespace().next());
    let offers = |wanted| schemes.clone().any(|scheme| scheme.eq_ignore_ascii_case(wanted));
    let key = (offers("dpop") && !offers("bearer"))
        .then(|| EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()));
    Ok(key.transpose().map_err(failed)?.map(|key| STANDARD.encode(key)))
}

/// The `DPoP` header of one request.
pub(super) fn of_request(
    key: &str,
    method: &Method,
    url: &Url,
    token: Option<&str>,
    nonce: Option<&str>,
) -> Result<String, String> {
    let key = Key::read(key)?;
    let Key::P256(pair) = &key else { return Err(UNUSABLE.into()) };
    // A marker, and then the two coordinates.
    let point = pair.public_key().as_ref();
    let [x, y] = [&point[1..33], &point[33..]].map(|coordinate| URL_SAFE_NO_PAD.encode(coordinate));
    let mut claims = json!({"htm": method.as_str(), "htu": url.origin().ascii_serialization() + url.path()});
    if let Some(token) = token {
        claims["ath"] = URL_SAFE_NO_PAD.encode(digest(&SHA256, token.as_bytes())).into();
    }
    if let Some(nonce) = nonce {
        claims["nonce"] = nonce.into();
    }
    key.sign(json!({"typ": "dpop+jwt", "jwk": {"kty": "EC", "crv": "P-256", "x": x, "y": y}}), claims)
}

/// What the server wants in the next proof.
pub(super) fn nonce(response: &Response) -> Option<String> {
    Some(response.headers().get("dpop-nonce")?.to_str().ok()?.into())
}
