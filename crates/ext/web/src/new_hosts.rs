//! The question about a URL that the model made up.

use std::sync::Arc;

use toolyard_extension_api::{Assessment, Refusal, ToolError, ToolInvocation, ToolOutput, ask_once, consent};
use url::Url;

use crate::arguments::Run;
use crate::cache::Cache;
use crate::{Web, sources};

/// The questions that show before anything is fetched, so that they can wait.
pub(crate) async fn foresee(web: &Web, args: &Run, call: &ToolInvocation) -> Result<Assessment, ToolError> {
    let cache = call.thread().data().get_or_default::<Cache>();
    let opens = args.open.iter().flatten().map(|open| (&open.ref_id, open.lineno.is_some()));
    let mut named: Vec<_> = opens.collect();
    // These run last, and what comes before may give their URLs.
    if named.is_empty() && args.search_query.as_ref().is_none_or(Vec::is_empty) {
        named.extend(args.click.iter().flatten().map(|click| (&click.ref_id, true)));
        named.extend(args.find.iter().flatten().map(|find| (&find.ref_id, true)));
    }
    let (mut assessment, mut hosts) = (Assessment::new(), Vec::new());
    for (ref_id, may_be_kept) in named {
        let Ok(url) = Url::parse(ref_id).map(sources::without_fragment) else { continue };
        if may_be_kept && cache.get(&url).is_some() {
            continue;
        }
        let Some(host) = new_host(web, call, url).await?.filter(|host| !hosts.contains(host)) else {
            continue;
        };
        hosts.push(host.clone());
        // Where nobody may be asked, the handler fails that operation alone.
        if let Ok(Some(concern)) = consent(call, &reason(&host)) {
            assessment = assessment.asks(concern.with_refusal(move |refusal: &Refusal| {
                let why = refused(&host, &refusal.to_string());
                ToolOutput::text(format!("No operation of this call ran. {why}")).unsuccessful()
            }));
        }
    }
    Ok(assessment)
}

/// Asks about a URL that was not foreseen, if it needs that.
pub(crate) async fn admit(web: &Web, call: &ToolInvocation, url: &Url) -> Result<(), ToolError> {
    let Some(host) = new_host(web, call, url.clone()).await? else { return Ok(()) };
    Ok(ask_once(call, &reason(&host)).await.map_err(|why| refused(&host, &why))?)
}

/// The URL's host, unless it is the host's own or someone else gave the URL.
async fn new_host(web: &Web, call: &ToolInvocation, url: Url) -> Result<Option<String>, ToolError> {
    let Some(host) = web.fetcher.foreign_host(&url).map(|host| host.to_string()) else { return Ok(None) };
    let (call, cache): (_, Arc<Cache>) = (call.clone(), call.thread().data().get_or_default());
    let is_given = tokio::task::spawn_blocking(move || sources::is_given(&call, &cache, &url)).await?;
    Ok((!is_given).then_some(host))
}

fn reason(host: &str) -> String {
    format!(
        "The model wrote a URL at {host}, and a URL can carry out what it has read. \
         A yes allows that host for the rest of the thread."
    )
}

fn refused(host: &str, why: &str) -> String {
    format!("{host} is a new host, and neither the user, a search nor a page gave this URL: {why}")
}
