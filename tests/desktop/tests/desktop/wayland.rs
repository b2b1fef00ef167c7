//! Wayland, with stand-ins for the portals and the accessibility bus on a bus of the test's own.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use futures_lite::StreamExt;
use serde_json::json;
use zbus::connection::Builder;
use zbus::wire::{ObjectPath, OwnedObjectPath, OwnedVariant, Variant};
use zbus::{Connection, Message, MessageStream};

use crate::pc::{Pc, Started, announce};
use crate::screen::colour;

const NAMES: [&str; 3] = ["org.freedesktop.portal.Desktop", "org.a11y.Bus", "org.a11y.atspi.Registry"];

#[derive(Default)]
struct Desktop {
    /// The title of the active window, if any says that it is.
    active: Option<&'static str>,
    user_refuses: bool,
    keys: Vec<(i32, u32)>,
    picture: PathBuf,
}

fn start() -> (Pc, Arc<Mutex<Desktop>>, Started) {
    // The session bus's own configuration would start the machine's real portals on demand.
    let config = tempfile::NamedTempFile::new().unwrap();
    let rules = r#"<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>"#;
    std::fs::write(&config, format!("<busconfig><listen>unix:tmpdir=/tmp</listen>{rules}</busconfig>"))
        .unwrap();
    let (bus, address) =
        announce(Command::new("dbus-daemon").arg("--print-address").arg("--config-file").arg(config.path()));
    let pc =
        Pc::serving(vec![("WAYLAND_DISPLAY", "none".into()), ("DBUS_SESSION_BUS_ADDRESS", address.clone())]);
    let desktop =
        Arc::new(Mutex::new(Desktop { picture: pc.home().join("Screenshot 1.png"), ..Desktop::default() }));
    let (shared, (ready, is_ready)) = (Arc::clone(&desktop), mpsc::channel());
    thread::spawn(move || {
        zbus::block_on(async {
            let bus = Builder::address(address.as_str()).build().await.unwrap();
            let mut messages = MessageStream::from(&bus);
            for name in NAMES {
                let daemon = Some("org.freedesktop.DBus");
                bus.call_method(daemon, "/org/freedesktop/DBus", daemon, "RequestName", &(name, 0u32))
                    .await
                    .unwrap();
            }
            ready.send(()).unwrap();
            while let Some(Ok(message)) = messages.next().await {
                _ = answer(&bus, &address, &message, &shared).await;
            }
        });
    });
    is_ready.recv().unwrap();
    pc.grant(json!({ "mode": "control" }));
    (pc, desktop, bus)
}

async fn answer(
    bus: &Connection,
    address: &str,
    message: &Message,
    desktop: &Mutex<Desktop>,
) -> zbus::Result<()> {
    let header = message.header();
    let (member, path) =
        (header.member().map_or("", |it| it.as_str()), header.path().map_or("", |it| it.as_str()));
    let (active, user_refuses, picture) =
        desktop.lock().map(|it| (it.active, it.user_refuses, it.picture.clone())).unwrap();
    let child = |path| vec![(NAMES[2], ObjectPath::try_from(path).unwrap())];
    let results = match (member, path) {
        ("GetAddress", _) => return bus.reply(&header, &address).await,
        ("GetChildren", "/app") => return bus.reply(&header, &child("/frame")).await,
        ("GetChildren", _) => return bus.reply(&header, &child("/app")).await,
        ("GetState", _) => return bus.reply(&header, &vec![u32::from(active.is_some()) << 1, 0]).await,
        ("Get", "/app") => return bus.reply(&header, &Variant::from("editor")).await,
        ("Get", _) => return bus.reply(&header, &Variant::from(active.unwrap_or_default())).await,
        ("NotifyKeyboardKeysym", _) => {
            let (_, _, symbol, state): (OwnedObjectPath, HashMap<String, OwnedVariant>, i32, u32) =
                message.body().deserialize()?;
            desktop.lock().unwrap().keys.push((symbol, state));
            return bus.reply(&header, &()).await;
        }
        ("CreateSession", _) => HashMap::from([("session_handle", Variant::from("/session"))]),
        ("SelectDevices" | "Start", _) => HashMap::new(),
        ("Screenshot", _) => {
            let mut encoder = png::Encoder::new(File::create(&picture).unwrap(), 2, 1);
            encoder.set_color(png::ColorType::Rgb);
            encoder.write_header().unwrap().write_image_data(&[1, 2, 3, 4, 5, 6]).unwrap();
            HashMap::from([(
                "uri",
                Variant::from(format!("file://{}", picture.display()).replace(' ', "%20")),
            )])
        }
        _ => return Ok(()),
    };
    let request = ObjectPath::try_from(format!("/request/{member}"))?;
    bus.reply(&header, &request).await?;
    let code = u32::from(user_refuses && member == "Start");
    bus.emit_signal(
        header.sender().cloned(),
        &request,
        "org.freedesktop.portal.Request",
        "Response",
        &(code, results),
    )
    .await
}

#[test]
#[ignore = "needs dbus-daemon"]
fn keys_go_only_to_an_active_window_that_is_known_and_harmless() {
    let (pc, desktop, _bus) = start();
    let typing = json!({ "action": "type", "text": "é" });

    assert_eq!(pc.call("action", typing.clone())["reason"], "missing_target_identity");
    desktop.lock().unwrap().active = Some("Bitwarden");
    assert_eq!(pc.call("action", typing.clone())["reason"], "sensitive_target");
    desktop.lock().map(|mut it| (it.active, it.user_refuses) = (Some("Notes"), true)).unwrap();
    assert!(pc.call("action", typing.clone())["error"].as_str().unwrap().contains("not allowed"));
    desktop.lock().unwrap().user_refuses = false;
    assert_eq!(
        pc.call("action", json!({ "action": "click", "x": 1, "y": 1 }))["reason"],
        "missing_target_identity"
    );

    assert_eq!(pc.done("action", typing)["target_app"], "editor");
    pc.done("action", json!({ "action": "key", "keys": "ctrl+a" }));
    assert_eq!(
        desktop.lock().unwrap().keys,
        [(0xe9, 1), (0xe9, 0), (0xffe3, 1), (0x61, 1), (0x61, 0), (0xffe3, 0)]
    );
}

#[test]
#[ignore = "needs dbus-daemon"]
fn a_picture_cannot_be_redacted_so_it_says_so_and_a_scope_refuses_it() {
    let (pc, desktop, _bus) = start();

    let shot = pc.done("screenshot", json!({}));
    assert_eq!(colour(&shot, [1, 0]), [4, 5, 6]);
    assert_eq!(shot["redaction"]["applied"], false);
    assert!(!desktop.lock().unwrap().picture.exists());

    pc.grant(json!({ "mode": "observe", "scope": { "app": "editor" } }));
    assert_eq!(pc.refused("screenshot", json!({})), "grant_target_mismatch");
}
