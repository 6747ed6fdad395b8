//! What is said to an authorization server with no person present.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig, OAuthTokenResponse, StoredCredentials,
};
use serde_json::json;
use toolyard_extension_api::Json;

use super::proofs;
use super::record::{Grant, Issuer, Record, Tokens, add_scopes};
use super::settings::{Credential, Machine, OAuth};
use super::web::{Fields, Web, unlogged};
use crate::digest::digest;

const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub(super) struct Discovered {
    pub(super) manager: AuthorizationManager,
    pub(super) metadata: AuthorizationMetadata,
    /// Whether it was published, and not guessed as the revision 2025-03-26 allows.
    pub(super) is_published: bool,
    pub(super) scopes: Vec<String>,
}

/// Finds the authorization server, and the scopes to ask it for.
pub(super) async fn discover(
    web: &Arc<Web>,
    settings: &OAuth,
    record: &Record,
) -> Result<Discovered, String> {
    let discovering = unlogged(async {
        let mut manager = web.manager().await?;
        if let Some(issuer) = &settings.issuer {
            manager.set_expected_issuer(issuer)?;
            // No other issuer can be mixed up with it, so its login page may be on another origin.
            manager.set_allow_missing_response_issuer(true);
        }
        let found = manager.resolve_metadata_from_challenge(record.challenge.as_deref()).await?;
        manager.set_metadata(found.metadata.clone());
        let scopes = match &settings.scopes {
            Some(scopes) => scopes.clone(),
            None => manager.select_initial_scopes(&[]).await,
        };
        Ok(Discovered {
            manager,
            metadata: found.metadata,
            is_published: found.source.is_discovered(),
            scopes,
        })
    });
    let mut found = discovering.await.map_err(|error| web.explained(error))?;
    let issuer = Issuer::of(&found.metadata);
    match &record.grant {
        Some(earlier) if earlier.issuer.name() == issuer.name() => {
            let keeps = settings.scopes.is_none() || !record.wanted.is_empty();
            add_scopes(&mut found.scopes, if keeps { &earlier.scopes } else { &[] });
        }
        Some(earlier) if settings.client_id.is_some() && settings.issuer.is_none() => {
            return Err(format!(
                "the server now names the authorization server {}, but its `client_id` was used with {}; \
                 if the new one is right, name it in `issuer`",
                issuer.name(),
                earlier.issuer.name()
            ));
        }
        _ => {}
    }
    add_scopes(&mut found.scopes, &record.wanted);
    Ok(found)
}

pub(super) fn tokens(answer: &OAuthTokenResponse) -> Result<Tokens, String> {
    Tokens::of(&Json::of(answer).unwrap_or_default())
}

fn client_secret(settings: &OAuth, grant: &Grant) -> Result<Option<String>, String> {
    let configured = settings.client_secret.as_ref().map(Credential::read).transpose()?;
    Ok(configured.or_else(|| grant.client_secret.clone()))
}

/// `None` if the authorization server has ended the login.
pub(super) async fn refresh(
    web: &Arc<Web>,
    settings: &OAuth,
    grant: &Grant,
    token: &str,
) -> Result<Option<Tokens>, String> {
    web.act_for(grant);
    let Issuer { id, token_endpoint, secret_in_form, .. } = &grant.issuer;
    let mut metadata = AuthorizationMetadata::default();
    metadata.issuer.clone_from(id);
    metadata.token_endpoint.clone_from(token_endpoint);
    metadata.authorization_endpoint.clone_from(token_endpoint);
    if *secret_in_form {
        let methods = ("token_endpoint_auth_methods_supported".into(), json!(["client_secret_post"]));
        metadata.additional_fields.extend([methods]);
    }
    let mut client = OAuthClientConfig::new(&grant.client_id, token_endpoint);
    client.client_secret = client_secret(settings, grant)?;
    let held = json!({"access_token": "", "token_type": "bearer", "refresh_token": token});
    let held =
        StoredCredentials::new(grant.client_id.clone(), serde_json::from_value(held).ok(), Vec::new(), None);
    let refreshing = unlogged(async {
        let (mut manager, store) = (web.manager().await?, InMemoryCredentialStore::new());
        store.save(held.with_issuer(Some(grant.issuer.name().into()))).await?;
        manager.set_credential_store(store);
        manager.set_metadata(metadata);
        manager.configure_client(client)?;
        manager.refresh_token().await
    });
    match refreshing.await {
        Ok(answer) => tokens(&answer).map(Some),
        Err(AuthError::TokenRefreshRejected(_)) => Ok(None),
        // Registrations expire too, and a login makes a new one.
        Err(AuthError::TokenRefreshFailed(why))
            if settings.client_id.is_none() && why.contains("invalid_client") =>
        {
            Ok(None)
        }
        Err(error) => Err(web.explained(error)),
    }
}

/// Changes with whom and what a token is asked for, so that a stored one never stands in for another.
pub(super) fn machine_id(settings: &OAuth, way: &Machine) -> String {
    let identity = match way {
        Machine::ClientCredentials => None,
        Machine::Assertion(token) | Machine::Enterprise { id_token: token, .. } => token.read().ok(),
    };
    digest(json!([identity, settings.scopes, settings.resource, settings.issuer]).to_string())
}

/// Gets a token by the client's own credentials.
pub(super) async fn obtain(
    web: &Arc<Web>,
    settings: &OAuth,
    way: &Machine,
    record: &Record,
) -> Result<Grant, String> {
    let Discovered { metadata, mut scopes, .. } = discover(web, settings, record).await?;
    // Nobody is there to consent to more than the settings name.
    match &settings.scopes {
        Some(named) => scopes.clone_from(named),
        None => scopes.retain(|scope| scope != "offline_access"),
    }
    let mut grant = Grant {
        id: machine_id(settings, way),
        issuer: Issuer::of(&metadata),
        client_id: settings.client_id.clone().unwrap_or_default(),
        client_secret: None,
        resource: settings.resource.clone().unwrap_or_else(|| web.canonical_url()),
        scopes,
        proof_key: proofs::key_for(record.challenge.as_deref())?,
        tokens: None,
    };
    let mut fields = vec![("resource", grant.resource.clone())];
    fields.extend((!grant.scopes.is_empty()).then(|| ("scope", grant.scopes.join(" "))));
    let assertion = match way {
        Machine::ClientCredentials => None,
        Machine::Assertion(token) => Some(token.read()?),
        Machine::Enterprise { token_endpoint, client_id, id_token } => {
            let exchange = [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".into()),
                ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag".into()),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token".into()),
                ("subject_token", id_token.read()?),
                ("audience", grant.issuer.name().into()),
                ("client_id", client_id.clone()),
            ];
            let answer = web.post(token_endpoint, [&fields[..], &exchange].concat(), None).await;
            Some(Tokens::of(&answer.map_err(|why| format!("at the identity provider, {why}"))?)?.access)
        }
    };
    fields.push(("grant_type", if assertion.is_some() { JWT_BEARER } else { "client_credentials" }.into()));
    fields.extend(assertion.map(|assertion| ("assertion", assertion)));
    web.act_for(&grant);
    let answer = post_as_client(web, settings, &grant, &grant.issuer.token_endpoint, fields).await?;
    grant.tokens = Some(Tokens::of(&answer)?);
    Ok(grant)
}

/// Has the authorization server end the login, if it offers that (RFC 7009).
pub(super) async fn revoke(web: &Web, settings: &OAuth, grant: &Grant) -> Result<(), String> {
    let (Some(endpoint), Some(tokens)) = (&grant.issuer.revocation_endpoint, &grant.tokens) else {
        return Ok(());
    };
    let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
    post_as_client(web, settings, grant, endpoint, vec![("token", token.clone())]).await.map(drop)
}

async fn post_as_client(
    web: &Web,
    settings: &OAuth,
    grant: &Grant,
    endpoint: &str,
    mut fields: Fields,
) -> Result<Json, String> {
    let id = &grant.client_id;
    match (&settings.client_key, client_secret(settings, grant)?) {
        (Some(key), _) => fields.extend([
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()),
            ("client_assertion", proofs::of_client(&key.read()?, id, grant.issuer.name())?),
        ]),
        (None, Some(secret)) if !grant.issuer.secret_in_form => {
            return web.post(endpoint, fields, Some((id, &secret))).await;
        }
        (None, secret) => {
            fields.extend((!id.is_empty()).then(|| ("client_id", id.clone())));
            fields.extend(secret.map(|secret| ("client_secret", secret)));
        }
    }
    web.post(endpoint, fields, None).await
}
