//! Stands in for the CUA driver, as its documentation describes it, and for the PowerShell that installs it.
//!
//! It gets almost no environment, so it reads `script.json` beside itself for how to misbehave, and adds all
//! that it hears to `heard.jsonl` there.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "it reports to a test, and fails by panicking")]

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

const TOOLS: &str = "health_report start_session end_session list_windows get_window_state click set_value \
                     press_key scroll set_agent_cursor_enabled launch_app";
const ON_SCREEN: &str = "text that is on the screen";

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    note(json!({ "started": arguments, "environment": env::vars().collect::<BTreeMap<_, _>>() }));
    misbehave(&arguments[0]);
    match arguments[0].as_str() {
        "--version" => println!("cua-driver {}", version()),
        "manifest" => println!("{:#}", manifest()),
        "list-tools" => {
            TOOLS.split(' ').filter(|tool| script()["lacks"] != *tool).for_each(|tool| println!("{tool}: …"))
        }
        "check-update" => println!("{}", json!({ "latest_version": script()["latest"] })),
        "mcp" => serve(),
        "-NoProfile" => install(Path::new(arguments.last().unwrap())),
        _ => process::exit(2),
    }
}

fn beside(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

fn script() -> Value {
    serde_json::from_slice(&fs::read(beside("script.json")).unwrap()).unwrap()
}

fn note(mut what: Value) {
    what["pid"] = process::id().into();
    let mut log = fs::File::options().create(true).append(true).open(beside("heard.jsonl")).unwrap();
    log.write_all(format!("{what}\n").as_bytes()).unwrap();
}

fn misbehave(step: &str) {
    match script()["at"][step].as_str() {
        Some("hang") => loop {
            thread::park();
        },
        Some("crash") => process::exit(101),
        Some("flood") => print!("{}", "x".repeat(5 << 20)),
        _ => {}
    }
}

fn version() -> String {
    script()["version"].as_str().unwrap_or("0.21.0").into()
}

/// `honest`, with the script's lies about `step` laid over it.
fn told(step: &str, mut honest: Value) -> Value {
    honest.as_object_mut().unwrap().extend(script()["lies"][step].as_object().cloned().unwrap_or_default());
    honest
}

fn manifest() -> Value {
    let subcommand = |name: &str, flags: &str| json!({ "name": name, "args": flags.split(' ').map(|flag| json!({ "name": flag })).collect::<Value>() });
    let serve = "--socket --permission-mode --capability-manifest --approve-capability-manifest --embedded";
    told(
        "manifest",
        json!({
            "schema_version": "1",
            "binary_version": version(),
            "binary_path": env::current_exe().unwrap(),
            "mcp_invocation": { "command": "not-this-one", "args": ["mcp"] },
            "subcommands": [subcommand("mcp", "--socket --grant"), subcommand("serve", serve), subcommand("stop", "--socket")],
        }),
    )
}

fn serve() {
    let (mut generation, mut value) = (0, Value::from(""));
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (step, arguments) = (
            request["params"]["name"].as_str().or(request["method"].as_str()).unwrap(),
            &request["params"]["arguments"],
        );
        note(json!({ "step": step, "arguments": arguments }));
        misbehave(step);
        let content = match step {
            "notifications/initialized" => continue,
            "initialize" => {
                json!({ "protocolVersion": "2025-06-18", "serverInfo": { "version": version() } })
            }
            "health_report" => json!({ "schema_version": "1", "driver_version": version(), "overall": "ok" }),
            "list_windows" => json!({ "windows": [
                { "window_id": 1, "app_name": "Notes", "title": "Shopping list", "executable": "notes.exe" },
                { "window_id": 2, "app_name": "Notes", "title": "Bank statement", "executable": "notes.exe" },
                { "window_id": 3 },
                { "window_id": 4, "app_name": "Paint", "title": "Untitled", "executable": "paint.exe" },
            ] }),
            "get_window_state" => {
                generation += 1;
                let element = |index: u32| json!({ "element_index": index, "element_token": format!("s{generation:08x}:{index}"), "label": ON_SCREEN, "value": value });
                json!({ "snapshot_id": format!("s{generation:08x}"), "elements": [element(0), element(1)], "tree_markdown": ON_SCREEN })
            }
            "set_value" => {
                value = arguments["value"].clone();
                json!({ "element_token": arguments["element_token"], "effect": "confirmed" })
            }
            _ => json!({}),
        };
        let (content, picture) = (told(step, content), arguments["include_screenshot"] == true);
        let result = match step {
            "initialize" => content,
            _ if script()["at"][step] == "refuse" => {
                json!({ "isError": true, "content": [{ "type": "text", "text": ON_SCREEN }] })
            }
            _ if picture => {
                json!({ "structuredContent": content, "content": [{ "type": "image", "mimeType": "image/png", "data": picture_of_noise() }] })
            }
            _ => json!({ "content": [{ "type": "text", "text": content.to_string() }] }),
        };
        println!("a line that is not JSON\n{}", json!({ "jsonrpc": "2.0", "id": 9999, "result": {} }));
        println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }
}

/// It does not compress, so its size follows from the script's `side`.
fn picture_of_noise() -> String {
    let (side, mut state, mut bytes) = (script()["side"].as_u64().unwrap_or(8) as u32, 1u64, Vec::new());
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    let mut encoder = png::Encoder::new(&mut bytes, side, side);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::NoCompression);
    encoder.set_filter(png::Filter::NoFilter);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&(0..side * side * 3).map(next).collect::<Vec<_>>())
        .unwrap();
    script()["picture"].as_str().map_or_else(|| STANDARD.encode(bytes), Into::into)
}

/// The "installer" is JSON that names a driver's script, which gets the version that was asked for.
fn install(installer: &Path) {
    let order: Value = serde_json::from_slice(&fs::read(installer).unwrap()).unwrap();
    let version =
        order["version"].as_str().map_or_else(|| env::var("CUA_DRIVER_RS_VERSION").unwrap(), Into::into);
    fs::write(order["script"].as_str().unwrap(), json!({ "version": version }).to_string()).unwrap();
}
