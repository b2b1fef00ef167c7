//! Downloads, from a web server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use hermes_relay_app::{Received, download};

/// Serves what `answer` gives for each path, as a whole response, and returns its URL.
pub(crate) fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            _ = stream.write_all(answer(head[0].split(' ').nth(1).unwrap()).as_bytes());
        }
    });
    url
}

pub(crate) fn found(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn fetch(path: &str, limit: u64) -> Result<(Vec<u8>, Option<Received>), String> {
    let moved = |to: &str| {
        format!("HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: {to}\r\nContent-Length: 0\r\n\r\n")
    };
    let url = serve(move |path| match path {
        "/file" => found("0123456789"),
        "/moved" => moved("/file"),
        "/loop" => moved("/loop"),
        "/cut" => found("0123456789").replace("56789", ""),
        "/unsized" => "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n0123456789".into(),
        _ => found("").replace("200 OK", "404 Not Found"),
    });
    let (mut bytes, mut last) = (Vec::new(), None);
    let result = download(&format!("{url}{path}"), limit, &mut bytes, &mut |received| last = Some(received));
    assert!(bytes.len() as u64 <= limit);
    result.map(|()| (bytes, last)).map_err(|error| error.to_string())
}

#[test]
fn it_follows_a_redirect_and_reports_progress() {
    assert_eq!(
        fetch("/moved", 10),
        Ok((b"0123456789".to_vec(), Some(Received { bytes: 10, total: Some(10) })))
    );
}

#[test]
fn it_fails_on_anything_but_the_whole_file_within_the_limit() {
    for (path, limit, says) in [
        ("/file", 9, "larger"),
        ("/unsized", 9, "larger"),
        ("/missing", 10, "404"),
        ("/loop", 10, "redirect"),
        ("/cut", 10, "/cut"),
    ] {
        assert!(fetch(path, limit).is_err_and(|error| error.contains(says)), "{path}");
    }
}

#[test]
fn plain_http_is_only_for_a_loopback_address() {
    let by_name = serve(|_| found("")).replace("127.0.0.1", "localhost");

    let error = download(&by_name, 10, &mut Vec::new(), &mut |_| {}).unwrap_err();

    assert!(error.to_string().contains("https"), "{error}");
}
