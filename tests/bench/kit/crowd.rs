//! A home that has been used for a long time.

use std::path::Path;
use std::time::UNIX_EPOCH;

use hermes_relay_core::policy::Rulebook;
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_loopback::Relay;
use serde_json::{Value, json};

use super::{Site, Size, inputs};

/// At ten times these, both files of the audit log and the undo store are within a tenth of their limits.
const AUDIT_BYTES: usize = 90_000;
const UNDO_FILES: usize = 190;
const CHANGES_IN_A_FILE: usize = 12;
/// A red PNG, 8 pixels square.
const IMAGE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEklEQVR4nGP4z8CAFWEXHbQSACj/P8Fu7N9hAAAAAElFTkSuQmCC";

pub(crate) struct Crowd {
    /// Its relay is the selected host, and has Full Access and the rules. Its clipboard holds an image.
    pub(crate) site: Site,
    pub(crate) hosts: usize,
    pub(crate) rules: usize,
    /// Of the audit log.
    pub(crate) entries: usize,
    pub(crate) changes: usize,
    _other_hosts: Vec<Relay>,
}

impl Crowd {
    pub(crate) const ABOUT: &str = "The home has 10 hosts, 100 rules, 1,000 jobs, and a tenth of what the audit log \
        and the undo store can hold; and then ten times all that.";

    pub(super) fn gather(binary: &Path, size: Size) -> Self {
        let (mut site, hosts, rules) =
            (Site::new(binary, Relay::start().unwrap(), "full-access"), size.of(10), size.of(100));
        site.pc.set("WAYLAND_DISPLAY", "none").install("wl-paste", &format!("base64 -d <<< {IMAGE}"));
        let (app, pc) = (site.app(), &site.pc);
        let pair = |_| {
            let relay = Relay::start().unwrap();
            let code = Credential::Code(PairingCode::parse(&relay.new_code()).unwrap());
            app.pair(&relay.url().parse().unwrap(), code).unwrap();
            relay
        };
        let _other_hosts = (1..hosts).map(pair).collect();
        app.select(&site.url()).unwrap();
        site.set_rulebook(Rulebook {
            rules: inputs::rules(rules, &pc.project).collect(),
            ..Rulebook::default()
        });
        inputs::jobs(pc, size.of(1000));
        let log = audit_log(&site, size.of(AUDIT_BYTES));
        for name in ["desktop-audit.jsonl.1", "desktop-audit.jsonl"] {
            pc.write(pc.state(name), &log);
        }
        for file in 0..size.of(UNDO_FILES) {
            pc.write(pc.state(&format!("relay-client/undo/v1/{file:016x}.log")), undo_records(&site, file));
        }
        Self {
            site,
            hosts,
            rules,
            entries: 2 * log.lines().count(),
            changes: size.of(UNDO_FILES) * CHANGES_IN_A_FILE,
            _other_hosts,
        }
    }
}

fn audit_log(site: &Site, bytes: usize) -> String {
    let entry = json!({
        "ts": UNIX_EPOCH.elapsed().unwrap().as_millis() as u64, "kind": "tool.completed",
        "tool": "desktop_terminal", "category": "command", "ok": true, "request_id": "earlier",
        "host_url": site.host.url(), "duration_ms": 12, "args_preview": "cargo test", "exit_code": 0,
        "request_detail": r#"{"command": "cargo test"}"#, "stdout": inputs::prose(200),
    });
    let line = format!("{entry}\n");
    line.repeat(bytes / line.len())
}

/// Writes of 10 kB files, in the format of `docs/files.md`. None is ever undone, so the digests are made up.
fn undo_records(site: &Site, file: usize) -> String {
    let (content, now_us) = ("x".repeat(10_000), UNIX_EPOCH.elapsed().unwrap().as_micros() as u64);
    let state = |digest: u8| -> Value {
        json!({"file": {"len": content.len(), "digest": format!("{digest:032x}"), "permissions": 0o644}})
    };
    let change = |number: usize| {
        let path = site.pc.project.join(format!("src/{number}.rs"));
        let change = json!({"change": {
            "id": format!("{number:010x}"), "at_us": now_us - number as u64 * 1_000_000,
            "tool": "desktop_write_file", "path": path,
        }});
        format!(
            "{change}\n{}\n{content}",
            json!({"step": {"path": path, "before": state(0), "after": state(1)}})
        )
    };
    (file * CHANGES_IN_A_FILE..).take(CHANGES_IN_A_FILE).map(change).collect()
}
