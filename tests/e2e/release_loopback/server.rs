//! A release server in GitHub's shape, with releases that `packaging/release` made.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use serde_json::{Value, json};

pub(super) const REPOSITORY: &str = "owner/client";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(super) const CLI: &str = "hermes-relay-linux-x64";
pub(super) const TRAY: &str = "hermes-relay-tray-linux-x64";
pub(super) const SUMS: &str = "SHA256SUMS.txt";
pub(super) const SIGNATURE: &str = "SHA256SUMS.txt.minisig";

pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// This version's release. Its key stays in `target`, so that a second run builds nothing.
pub(super) static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
    let dist = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
    _ = fs::remove_dir_all(&dist);
    let public = fs::read_to_string(key("publisher").with_extension("pub")).unwrap();
    let mut release = Command::new(repository_file("packaging/release"));
    release.args(["linux-x64", "sign"]).env("HERMES_RELAY_PROFILE", "dev").env("HERMES_RELAY_DIST", &dist);
    release
        .env("HERMES_RELAY_RELEASE_REPO", REPOSITORY)
        .env("HERMES_RELAY_RELEASE_KEY", public.lines().last().unwrap());
    succeed(release.env("HERMES_RELAY_SIGNING_KEY", key("publisher")));
    dist
});

#[derive(Default)]
struct Site {
    listed: Vec<Value>,
    files: Files,
    cut: Option<String>,
}

pub(super) struct Server {
    pub(super) url: String,
    site: Arc<Mutex<Site>>,
}

impl Server {
    /// It holds this version, after more than a page of another product's releases.
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), site: Arc::default() };
        let site = server.site.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(stream, &site)));
        (0..120).for_each(|number| server.publish(&format!("server-v99.{number}.0"), Files::new()));
        server.publish(&format!("desktop-v{VERSION}"), read_folder(&DIST));
        server
    }

    pub(super) fn publish(&self, tag: &str, files: Files) {
        let mut site = self.site.lock().unwrap();
        let assets: Vec<_> =
            files.iter().map(|(name, bytes)| json!({ "name": name, "size": bytes.len() })).collect();
        let notes = r#"Notes may say "tag_name": "desktop-v999.0.0"."#;
        site.listed.push(json!({ "id": 1, "tag_name": tag, "body": notes, "assets": assets }));
        let path = |name| format!("/{REPOSITORY}/releases/download/{tag}/{name}");
        site.files.extend(files.into_iter().map(|(name, bytes)| (path(name), bytes)));
    }

    pub(super) fn withdraw(&self, tag: &str) {
        self.site.lock().unwrap().listed.retain(|release| release["tag_name"] != tag);
    }

    /// Hangs up half way through every file of this name.
    pub(super) fn cut(&self, name: &str) {
        self.site.lock().unwrap().cut = Some(name.into());
    }
}

/// Scripts that stand in for the programs of `version`.
pub(super) fn programs(version: &str) -> Files {
    let script = |name: &str| format!("#!/bin/sh\necho {name} {version}\n").into_bytes();
    let files =
        [(CLI, "hermes-relay"), ("hermes-relay-win-x64.exe", "hermes-relay"), (TRAY, "hermes-relay-tray")];
    files.map(|(file, name)| (file.into(), script(name))).into()
}

/// Adds checksums, and `signer`'s signature of them for `version`.
pub(super) fn signed(files: Files, version: &str, signer: &str) -> Files {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let script =
        r#"sha256sum -b * >../$$ && mv ../$$ SHA256SUMS.txt && minisign -Sm SHA256SUMS.txt -s "$0" -t "$1""#;
    let comment = format!("hermes-relay desktop-v{version}");
    succeed(Command::new("sh").args(["-c", script]).arg(key(signer)).arg(comment).current_dir(&folder));
    read_folder(folder.path())
}

pub(super) fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn key(name: &str) -> PathBuf {
    static MAKING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = MAKING.lock().unwrap();
    let secret = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).with_extension("key");
    if !secret.exists() {
        succeed(
            Command::new("minisign")
                .args(["-GW", "-s"])
                .arg(&secret)
                .arg("-p")
                .arg(secret.with_extension("pub")),
        );
    }
    secret
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn read_folder(folder: &Path) -> Files {
    let read =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
    fs::read_dir(folder).unwrap().flatten().map(read).collect()
}

fn answer(mut stream: TcpStream, site: &Mutex<Site>) {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let site = site.lock().unwrap();
    let page = path.strip_prefix(&format!("/api/v3/repos/{REPOSITORY}/releases?per_page=100&page="));
    let body = match page {
        Some(page) => {
            let listed = site.listed.chunks(100).nth(page.parse::<usize>().unwrap() - 1).unwrap_or_default();
            Some(serde_json::to_vec(listed).unwrap())
        }
        None => site.files.get(path).cloned(),
    };
    let (status, body) = body.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    let sent =
        if site.cut.as_ref().is_some_and(|name| path.ends_with(name)) { body.len() / 2 } else { body.len() };
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    _ = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(&body[..sent]));
}
