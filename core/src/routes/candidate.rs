//! Routes as an invite lists them, and as the sessions file keeps them.

use serde_json::{Map, Value, json};

use super::{Broker, Route, Via};
use crate::host::RelayUrl;

/// A relay behind this path also wants a Dashboard sign-in, though its health check passes.
const DASHBOARD: &str = "/api/plugins/hermes-relay/transport";

/// The routes among stored `candidates` that can be dialled, best first.
///
/// Experimental ones follow the rest, and Reach is last. With `prefer_secure`, encrypted ones come before
/// plain ones. The host's priorities decide what is left.
pub fn from_candidates<'a>(
    candidates: impl IntoIterator<Item = &'a Value>,
    prefer_secure: bool,
) -> Vec<Route> {
    let rank = |candidate: &Value| {
        let route = read(candidate)?;
        let priority = candidate["priority"].as_f64().unwrap_or_default() as i64;
        let demoted = prefer_secure && !route.is_encrypted();
        Some(((route.broker().is_some(), candidate["experimental"] == true, demoted, priority), route))
    };
    let mut ranked: Vec<_> = candidates.into_iter().filter_map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut routes = Vec::<Route>::new();
    for (level, peers) in ranked.chunk_by(|a, b| a.0 == b.0).enumerate() {
        for (_, route) in peers {
            if !routes.iter().any(|earlier| earlier.is(route)) {
                routes.push(Route { level, ..route.clone() });
            }
        }
    }
    routes
}

/// Whether a stored candidate leads through the Dashboard.
pub(crate) fn is_dashboard(candidate: &Value) -> bool {
    relay_url(candidate).map_or(candidate["dashboard"].is_object(), |url| needs_dashboard(&url))
}

/// Whether `url` leads through the Dashboard, where this client cannot sign in.
pub fn needs_dashboard(url: &RelayUrl) -> bool {
    url.join("").ends_with(DASHBOARD)
}

/// An invite's candidate as the sessions file spells it, with only the fields that belong there.
pub(crate) fn stored_form(invited: &Value) -> Option<Value> {
    let mut stored = pick(invited, &["role", "security", "recommended", "experimental"]);
    stored["role"].as_str()?;
    stored["priority"] = (invited["priority"].as_f64().unwrap_or_default() as i64).into();
    let sections: [(_, &[_]); 5] = [
        ("api", &["host", "port", "tls"]),
        ("relay", &["url", "transport_hint"]),
        ("dashboard", &["url"]),
        ("proxy", &["url", "pin_sha256", "cert_der", "transport_hint", "surfaces"]),
        ("broker", &["url", "host_id", "credential_kind", "token", "expires_at"]),
    ];
    for (name, fields) in sections.into_iter().filter(|(name, _)| invited[name].is_object()) {
        stored[name] = pick(&invited[name], fields);
    }
    if invited["broker"]["protocol_version"].as_f64().is_some_and(|version| version != 1.0) {
        return None;
    }
    if stored["proxy"].is_object() {
        let authority =
            stored["proxy"]["url"].as_str()?.trim().strip_prefix("https://")?.split('/').next()?;
        stored["relay"] = json!({ "url": format!("wss://{authority}/relay/ws"), "transportHint": "wss" });
    }
    // The TypeScript client cannot read a candidate without this.
    if let Some(url) = relay_url(&stored).filter(|_| !stored["api"].is_object()) {
        stored["api"] = json!({ "host": url.host(), "port": url.port(), "tls": url.is_tls() });
    }
    (read(&stored).is_some() || is_dashboard(&stored)).then_some(stored)
}

fn read(candidate: &Value) -> Option<Route> {
    let mut route = Route::from(relay_url(candidate).filter(|_| !is_dashboard(candidate))?);
    route.role = candidate["role"].as_str().map_or(route.role, Into::into);
    if candidate["proxy"].is_object() || candidate["broker"].is_object() {
        route.pin =
            Some(candidate["proxy"]["pinSha256"].as_str().filter(|_| route.url.is_tls())?.parse().ok()?);
        route.via = match &candidate["broker"] {
            Value::Null => Via::SecureLink,
            broker => Via::Reach(Broker::from_stored(broker)?.into()),
        };
    }
    Some(route)
}

fn relay_url(candidate: &Value) -> Option<RelayUrl> {
    candidate["relay"]["url"].as_str()?.parse().ok()
}

fn pick(object: &Value, fields: &[&str]) -> Value {
    let rename = |field| match field {
        "transport_hint" => "transportHint",
        "pin_sha256" => "pinSha256",
        "cert_der" => "certificateDerBase64",
        "host_id" => "hostId",
        "credential_kind" => "credentialKind",
        "expires_at" => "expiresAt",
        same => same,
    };
    let present = fields.iter().filter_map(|&field| Some((rename(field).into(), object.get(field)?.clone())));
    present.collect::<Map<_, _>>().into()
}
