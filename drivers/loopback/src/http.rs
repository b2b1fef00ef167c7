//! HTTP/1.1, one request to a connection.

use std::io::{self, BufRead, Read};

use serde_json::{Value, json};
use tungstenite::http::{self, StatusCode};

use crate::python_json::dumps;

const MAX_HEAD: u64 = 64 << 10;
const MAX_BODY: u64 = 2 << 20;

/// A body past the limit reads as empty: the real handlers take both for bad JSON.
pub(crate) type Request = http::Request<Vec<u8>>;

pub(crate) struct Response {
    status: StatusCode,
    content_type: &'static str,
    body: Vec<u8>,
}

pub(crate) fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    // A TLS hello sent to a plain port has no blank line to wait for.
    if !reader.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut head = Vec::new();
    let mut limited = reader.take(MAX_HEAD);
    while !head.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let start = http::Request::builder().method(parsed.method.unwrap_or("")).uri(parsed.path.unwrap_or(""));
    let builder =
        parsed.headers.iter().fold(start, |builder, header| builder.header(header.name, header.value));
    let mut request = builder.body(Vec::new()).map_err(io::Error::other)?;

    let length: u64 = header(&request, "content-length").unwrap_or("0").parse().map_err(io::Error::other)?;
    if length <= MAX_BODY {
        reader.take(length).read_to_end(request.body_mut())?;
    }
    Ok(request)
}

pub(crate) fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

impl Response {
    pub(crate) fn ok(body: &Value) -> Self {
        Self {
            status: StatusCode::OK,
            content_type: "application/json; charset=utf-8",
            body: dumps(body).into(),
        }
    }

    pub(crate) fn error(status: StatusCode, error: &str) -> Self {
        Self { status, ..Self::ok(&json!({"ok": false, "error": error})) }
    }

    pub(crate) fn text(status: StatusCode, body: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: body.into() }
    }

    pub(crate) fn bytes(content_type: &'static str, body: Vec<u8>) -> Self {
        Self { status: StatusCode::OK, content_type, body }
    }

    pub(crate) fn into_bytes(self) -> Vec<u8> {
        let Self { status, content_type, body } = self;
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\n\
             Content-Length: {length}\r\nConnection: close\r\n\r\n"
        );
        [head.into_bytes(), body].concat()
    }
}
