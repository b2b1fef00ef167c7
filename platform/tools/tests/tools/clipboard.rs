use std::io::Write;
use std::process::{Command, Stdio};

use hermes_relay_core::tools::desktop::CLIPBOARD_BYTES;
use serde_json::json;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::ConnectionExt;

use crate::bench::{Bench, assert_fails};
use crate::desktop::{Desktop, install};

const TEXT: &str = "hunter2 “naïve” 🦀\r\n$(not run)\n";

/// Copies as another program would. It stays to serve the text until the X server ends.
fn xclip_copy(bench: &mut Bench, form: &str, content: &[u8]) {
    let (x, _) = x11rb::connect(None).unwrap();
    let clipboard = x.intern_atom(false, b"CLIPBOARD").unwrap().reply().unwrap().atom;
    let owner = || x.get_selection_owner(clipboard).unwrap().reply().unwrap().owner;
    let before = owner();
    let mut xclip = Command::new("xclip");
    xclip.args(["-selection", "clipboard", "-target", form]).stdout(Stdio::null()).stderr(Stdio::null());
    let mut xclip = xclip.stdin(Stdio::piped()).spawn().unwrap();
    xclip.stdin.take().unwrap().write_all(content).unwrap();
    assert!(xclip.wait().unwrap().success());
    bench.run_until(|_| owner() != before);
}

fn xclip_paste() -> String {
    let output = Command::new("xclip").args(["-selection", "clipboard", "-out"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn read(bench: &mut Bench) -> String {
    bench.call("clipboard_read", json!({})).unwrap()["content"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs Xvfb and xclip"]
fn text_crosses_the_clipboard_both_ways_and_is_never_logged() {
    Desktop::X11.run(|| {
        let mut bench = Bench::new();
        assert_eq!(bench.call("clipboard_read", json!({})), Ok(json!({ "content": "", "format": "text" })));
        assert_eq!(
            bench.call("clipboard_write", json!({ "content": TEXT })),
            Ok(json!({ "wrote": TEXT.len() }))
        );
        assert_eq!([xclip_paste(), read(&mut bench)], [TEXT; 2]);

        xclip_copy(&mut bench, "UTF8_STRING", "hunter3 é".as_bytes());
        assert_eq!(read(&mut bench), "hunter3 é");
        bench.call("clipboard_write", json!({ "text": "" })).unwrap();
        assert_eq!(xclip_paste(), "");

        assert_eq!(bench.audit.len(), 5);
        assert!(!serde_json::to_string(&bench.audit).unwrap().contains("hunter"));
    });
}

#[test]
#[ignore = "needs Xvfb and xclip"]
fn long_text_arrives_whole_and_longer_is_refused() {
    Desktop::X11.run(|| {
        let mut bench = Bench::new();
        let long = "€".repeat(900_000);
        xclip_copy(&mut bench, "UTF8_STRING", long.as_bytes());
        assert!(read(&mut bench) == long);

        let most = "x".repeat(CLIPBOARD_BYTES);
        bench.call("clipboard_write", json!({ "content": most })).unwrap();
        assert!(xclip_paste() == most);

        xclip_copy(&mut bench, "UTF8_STRING", &vec![b'x'; CLIPBOARD_BYTES + 1]);
        assert_fails(bench.call("clipboard_read", json!({})), "clipboard too large (>10485760 bytes)");
    });
}

#[test]
#[ignore = "needs Xvfb and xclip"]
fn latin_1_is_text_and_an_image_is_not() {
    Desktop::X11.run(|| {
        let mut bench = Bench::new();
        xclip_copy(&mut bench, "STRING", b"caf\xe9");
        assert_eq!(read(&mut bench), "café");
        xclip_copy(&mut bench, "image/png", b"\x89PNG");
        assert_eq!(read(&mut bench), "");
    });
}

#[test]
#[ignore = "needs Xvfb"]
fn a_frozen_owner_is_an_error_and_not_an_empty_clipboard() {
    Desktop::X11.run(|| {
        let (x, screen) = x11rb::connect(None).unwrap();
        let clipboard = x.intern_atom(false, b"CLIPBOARD").unwrap().reply().unwrap().atom;
        x.set_selection_owner(x.setup().roots[screen].root, clipboard, 0_u32).unwrap().check().unwrap();
        assert_fails(Bench::new().call("clipboard_read", json!({})), "did not answer in time");
    });
}

#[test]
fn on_wayland_the_helpers_get_the_text_and_no_credential() {
    Desktop::Wayland.run(|| {
        let mut bench = Bench::new();
        assert_fails(bench.call("clipboard_read", json!({})), "wl-paste was not found; install it");
        install("wl-paste", "echo 'Nothing is copied' >&2; exit 1");
        assert_eq!(read(&mut bench), "");
        install("wl-paste", "echo 'Failed to connect' >&2; exit 1");
        assert_fails(bench.call("clipboard_read", json!({})), "Failed to connect");

        let copy = install("wl-copy", r#"{ cat; printf %s "$HERMES_RELAY_TOKEN"; } > "$0.held""#);
        install("wl-paste", &format!("cat '{}.held'", copy.display()));
        bench.call("clipboard_write", json!({ "content": TEXT })).unwrap();
        assert_eq!(read(&mut bench), TEXT);
    });
}

#[test]
fn bad_input_and_a_missing_desktop_are_explained() {
    Desktop::Headless.run(|| {
        let mut bench = Bench::new();
        assert_fails(bench.call("clipboard_write", json!({})), "missing or invalid \"content\"");
        let long = "x".repeat(CLIPBOARD_BYTES + 1);
        let refusal = "content too large (10485761 bytes > 10485760 limit)";
        assert_fails(bench.call("clipboard_write", json!({ "content": long })), refusal);
        assert_fails(bench.call("clipboard_read", json!({})), "neither DISPLAY nor WAYLAND_DISPLAY");
    });
}
