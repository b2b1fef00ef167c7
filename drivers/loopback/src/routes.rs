//! The HTTP routes, with the real relay's shapes and statuses.

use std::io::{self, BufReader};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::handshake::derive_accept_key;
use tungstenite::http::StatusCode;

use crate::accounts::{Terms, text};
use crate::host::Host;
use crate::http::{Request, Response, header, read_request};
use crate::transport::Stream;
use crate::{SERVER_VERSION, connection, desktop, reports, speech};

/// Apart from the timings, which a test may make too short for a request to arrive in.
const REQUEST_WAIT: Duration = Duration::from_secs(60);

/// Answers one request, and stays for the WebSocket if it opens one.
pub(crate) fn serve(host: &Arc<Host>, stream: &mut Stream) -> io::Result<()> {
    stream.set_timeout(REQUEST_WAIT)?;
    let mut reader = BufReader::new(&mut *stream);
    let request = read_request(&mut reader);
    let read_ahead = reader.buffer().to_vec();
    let response = match request {
        Ok(request) if matches!(request.uri().path(), "/" | "/ws") => match upgrade(host, &request, stream) {
            Ok(()) => return connection::serve(host, stream, read_ahead, &|_| {}),
            Err(refusal) => refusal,
        },
        Ok(request) => route(host, &request).unwrap_or_else(|refusal| refusal),
        Err(error) => Response::text(StatusCode::BAD_REQUEST, &error.to_string()),
    };
    stream.outbox.bytes(response.into_bytes());
    Ok(())
}

pub(crate) fn upgrade(host: &Host, request: &Request, stream: &Stream) -> Result<(), Response> {
    if host.state().accounts.rate_limit.blocks(stream.peer, Instant::now()) {
        host.update(|state| state.counters.rate_limited += 1);
        return Err(Response::text(
            StatusCode::TOO_MANY_REQUESTS,
            "Too many failed authentication attempts.",
        ));
    }
    accept(request, stream, || host.update(|state| state.counters.connections += 1))
}

/// Answers a WebSocket handshake. `count` is called before the peer can know.
pub(crate) fn accept(request: &Request, stream: &Stream, count: impl FnOnce()) -> Result<(), Response> {
    let says = |name, word| header(request, name).is_some_and(|value| value.to_lowercase().contains(word));
    let valid =
        says("upgrade", "websocket") && says("connection", "upgrade") && says("sec-websocket-version", "13");
    let key = header(request, "sec-websocket-key").filter(|_| valid);
    let key = key.ok_or_else(|| Response::text(StatusCode::BAD_REQUEST, "Not a WebSocket upgrade"))?;
    count();
    let accept = derive_accept_key(key.as_bytes());
    let head = format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\
         Sec-WebSocket-Accept: {accept}\r\n\r\n"
    );
    stream.outbox.bytes(head.into_bytes());
    Ok(())
}

fn route(host: &Host, request: &Request) -> Result<Response, Response> {
    if header(request, "transfer-encoding").is_some() {
        return Err(Response::text(StatusCode::LENGTH_REQUIRED, "Send a Content-Length"));
    }
    let segments: Vec<_> = request.uri().path().split('/').skip(1).collect();
    let body = match (request.method().as_str(), segments.as_slice()) {
        ("GET", ["health"]) => health(host),
        ("POST", ["pairing", "register"]) => register(host, request.body())
            .map_err(|error| Response::error(StatusCode::BAD_REQUEST, &error))?,
        ("GET", ["desktop", "health"]) => host.state().desktops.health(),
        ("GET", ["desktop", "_ping"]) => ping(host, request)?,
        ("POST", ["desktop", tool]) => {
            if header(request, "authorization").is_some_and(|value| value.starts_with("Bearer ")) {
                caller(host, request)?;
            }
            desktop::call(host, tool, request.body())
                .map_err(|error| Response::error(StatusCode::BAD_GATEWAY, &error.to_string()))?
        }
        ("GET", ["sessions"]) => list_sessions(host, caller(host, request)?),
        ("DELETE", ["sessions", prefix]) if !prefix.is_empty() => {
            revoke(host, prefix, caller(host, request)?)?
        }
        ("PATCH", ["sessions", prefix]) => shorten(host, prefix, caller(host, request)?, request.body())?,
        ("POST", ["clipboard", "inbox"]) => {
            caller(host, request)?;
            reports::post_image(host, request.body())
                .map_err(|error| Response::error(StatusCode::BAD_REQUEST, error))?
        }
        ("POST", ["voice", route @ ("transcribe" | "synthesize")]) => {
            caller(host, request)?.ok_or_else(|| Response::text(StatusCode::UNAUTHORIZED, "no bearer"))?;
            match *route {
                "transcribe" => speech::transcribe(host, request)?,
                _ => return Ok(speech::synthesize(host, request.body())),
            }
        }
        ("DELETE", ["phone", "outbound"]) => json!({"cancelled": 0}),
        ("GET", _) if let Some(report) = reports::report(host, request.uri().path()) => {
            caller(host, request).map(|_| report)?
        }
        (_, ["health" | "sessions"] | ["pairing", "register"] | ["desktop" | "sessions", _]) => {
            return Err(Response::text(StatusCode::METHOD_NOT_ALLOWED, "405: Method Not Allowed"));
        }
        _ => return Err(Response::text(StatusCode::NOT_FOUND, "404: Not Found")),
    };
    Ok(Response::ok(&body))
}

/// The bearer's token. A caller on loopback may send none, but not a bad one.
fn caller<'a>(host: &Host, request: &'a Request) -> Result<Option<&'a str>, Response> {
    let Some(authorization) = header(request, "authorization") else { return Ok(None) };
    match authorization.strip_prefix("Bearer ") {
        Some(token) if host.state().accounts.session(token).is_some() => Ok(Some(token)),
        _ => Err(Response::text(StatusCode::UNAUTHORIZED, "invalid or expired session token")),
    }
}

fn health(host: &Host) -> Value {
    let mut state = host.state();
    let sessions = state.accounts.sessions().len();
    json!({
        "status": "ok",
        "version": SERVER_VERSION,
        "clients": state.clients.len(),
        "sessions": sessions,
        "secure_link": {"enabled": false, "status": "disabled"},
    })
}

fn ping(host: &Host, request: &Request) -> Result<Value, Response> {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or("").as_bytes());
    let [tool, device] = ["tool", "device"]
        .map(|name| { query }.find_map(|(key, value)| (key == name && !value.is_empty()).then_some(value)));
    if host.state().desktops.available(tool.as_deref(), device.as_deref()) {
        Ok(json!({"ok": true}))
    } else {
        Err(Response::error(StatusCode::SERVICE_UNAVAILABLE, "no desktop client offers that"))
    }
}

fn register(host: &Host, body: &[u8]) -> Result<Value, String> {
    let body: Value = serde_json::from_slice(body).map_err(|_| "invalid JSON body")?;
    let code = text(&body["code"]).ok_or("missing 'code' field")?.to_uppercase();
    let terms = Terms::deserialize(&body).map_err(|error| error.to_string())?.check()?;
    if code.len() != 6 || !code.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err("invalid code format (must be 6 chars from A-Z / 0-9)".to_owned());
    }
    host.state().accounts.register_code(code.clone(), terms);
    Ok(json!({"ok": true, "code": code}))
}

fn list_sessions(host: &Host, caller: Option<&str>) -> Value {
    let mut state = host.state();
    let rows = state.accounts.sessions().iter().map(|session| {
        let mut row = json!(session);
        row["is_current"] = json!(caller == Some(&session.token));
        row
    });
    json!({"sessions": rows.collect::<Vec<_>>()})
}

fn shorten(host: &Host, prefix: &str, caller: Option<&str>, body: &[u8]) -> Result<Value, Response> {
    let (forbidden, mut state) = (|why| Response::text(StatusCode::FORBIDDEN, why), host.state());
    let own =
        caller.filter(|token| token.starts_with(prefix)).and_then(|token| state.accounts.session(token));
    let session = own.ok_or_else(|| forbidden("cannot modify another session"))?;
    let ttl = serde_json::from_slice::<Value>(body).ok().and_then(|body| body["ttl_seconds"].as_u64());
    let ttl = ttl.ok_or_else(|| Response::text(StatusCode::BAD_REQUEST, "ttl_seconds must be an integer"))?;
    let until = if ttl == 0 { f64::INFINITY } else { crate::timings::epoch_seconds() + ttl as f64 };
    if until > session.expires_at {
        return Err(forbidden("operator approval required to extend session"));
    }
    session.expires_at = until;
    session.grants.values_mut().for_each(|grant| *grant = grant.min(until));
    Ok(
        json!({"ok": true, "token_prefix": session.token_prefix, "expires_at": until, "grants": session.grants}),
    )
}

fn revoke(host: &Host, prefix: &str, caller: Option<&str>) -> Result<Value, Response> {
    let accounts = &mut host.state().accounts;
    let matches: Vec<_> =
        accounts.sessions().iter().filter(|session| session.token.starts_with(prefix)).collect();
    match matches.as_slice() {
        [] => Err(Response::text(StatusCode::NOT_FOUND, &format!("no session matches prefix '{prefix}'"))),
        [session] => {
            let token = session.token.clone();
            let body =
                json!({"ok": true, "revoked": session.token_prefix, "revoked_self": caller == Some(&token)});
            accounts.revoke(&token);
            Ok(body)
        }
        several => {
            let error = format!("{} sessions match prefix '{prefix}'", several.len());
            Err(Response::error(StatusCode::CONFLICT, &error))
        }
    }
}
