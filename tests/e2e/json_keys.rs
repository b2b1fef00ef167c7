//! Scripts written for the TypeScript client find every key that it prints.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::thread;

use serde_json::Value;

use crate::harness::{Host, Pc, wait_for};
use crate::paste_loopback::copy_image;

#[track_caller]
fn assert_has_recorded_keys(name: &str, ours: &Value) {
    assert_eq!(missing(&recorded(name), ours), [""; 0], "{name} lacks these");
}

#[test]
#[ignore = "needs HERMES_RELAY_CAPTURES"]
fn reports_have_the_recorded_keys() {
    let host = Host::start();
    let mut pc = Pc::paired(&host, "full-access");
    pc.install("npm", "");
    pc.install("npx", "");
    copy_image(&mut pc);
    pc.start_daemon(&host);
    let mut shell = pc.terminal(&["--new", "--raw"]);
    shell.expect("New session");
    let json = |words: &str| pc.run(&[words.split(' ').collect(), vec!["--json"]].concat()).success().json();

    for command in [
        "audit screenshots",
        "devices",
        "doctor",
        "hosts",
        "hosts test",
        "paste",
        "plugins",
        "relay queue",
        "relay security",
        "sessions list",
        "workspace",
    ] {
        assert_has_recorded_keys(&command.replace(' ', "-"), &json(command));
    }
    // This client has no computer use to report on.
    let mut lacking = missing(&recorded("daemon-status"), &json("daemon status"));
    lacking
        .retain(|key| ![".computer_grant", ".computer_control"].iter().any(|absent| key.starts_with(absent)));
    assert_eq!(lacking, [""; 0]);

    pc.result(&host, "desktop_write_file", serde_json::json!({"path": "a", "content": "a"}));
    let first = |entries: Value| {
        entries.as_array().unwrap().iter().find(|it| it["tool"] == "desktop_write_file").cloned()
    };
    let entry = wait_for("the audit entry", || first(json("audit")));
    assert_eq!(missing(&first(recorded("audit")).unwrap(), &entry), [""; 0]);

    assert_has_recorded_keys("hosts-capability", &json("hosts capability usb ask"));
    assert_has_recorded_keys("hosts-access", &json("hosts access ask-every-time"));
    thread::scope(|scope| {
        scope.spawn(|| pc.call(&host, "desktop_terminal", serde_json::json!({"command": "true"})));
        let pending = wait_for("a request", || Some(json("grants")).filter(|pending| pending[0].is_object()));
        json(&format!("grants reject {}", pending[0]["id"].as_str().unwrap()));
        assert_has_recorded_keys("grants", &pending);
    });

    // Only an invite brings routes.
    let is_always_there = |key: &String| !key.starts_with(".routeCandidates");
    let only = |by_url: Value| by_url.as_object().unwrap().values().next().unwrap().clone();
    assert_eq!(
        missing(&only(recorded("status")), &only(json("status")))
            .into_iter()
            .filter(is_always_there)
            .collect::<Vec<_>>(),
        [""; 0]
    );
    // What is inside these is the relay's own, passed on as it came.
    let top = |report: Value| report.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(top(json("voice")), top(recorded("voice")));
    assert_eq!(json("relay info"), host.http("GET", "/relay/info", "").1);
    assert_eq!(json("relay context"), host.http("GET", "/context/injected", "").1);
    shell.send("\x01k").exits(0);
}

fn recorded(name: &str) -> Value {
    let folder = PathBuf::from(std::env::var_os("HERMES_RELAY_CAPTURES").expect("it names the captures"));
    serde_json::from_slice(&std::fs::read(folder.join(format!("cli-json/{name}.json"))).unwrap()).unwrap()
}

fn missing(recorded: &Value, ours: &Value) -> Vec<String> {
    paths(recorded).difference(&paths(ours)).cloned().collect()
}

/// Every key at every depth, such as `.sessions[].url`.
fn paths(value: &Value) -> BTreeSet<String> {
    let under = |step: String, inner| {
        paths(inner).into_iter().chain([String::new()]).map(move |rest| format!("{step}{rest}"))
    };
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, inner)| under(format!(".{key}"), inner)).collect()
        }
        Value::Array(items) => items.iter().flat_map(paths).map(|rest| format!("[]{rest}")).collect(),
        _ => BTreeSet::new(),
    }
}
