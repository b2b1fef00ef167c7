//! The overlay, drawing what an agent sends through a real daemon.

use std::cell::RefCell;
use std::io::{Cursor, ErrorKind};
use std::net::TcpListener;
use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use egui::{Color32, Key, OutputCommand, Ui, Vec2, ViewportId};
use hermes_relay_core::access::Preset;
use hermes_relay_core::autopilot::{Language, Order};
use hermes_relay_core::grants::Answer;
use hermes_relay_tray::{Cue, Overlay, Piece};
use serde_json::{Value, json};

use crate::pc::{Pc, wait_until};
use crate::screen::{Program, Screen};

impl Program for Overlay {
    type Window = Piece;

    fn update(&mut self) -> Vec<Cue> {
        self.update();
        Vec::new()
    }

    fn draw(&mut self, piece: Piece, ui: &mut Ui) {
        self.draw(piece, ui);
    }

    fn fitted(&self, piece: Piece, _: Vec2) -> Vec2 {
        self.size(piece)
    }
}

/// A machine that has opted in, with its overlay.
struct Stage {
    overlay: Rc<RefCell<Overlay>>,
    pc: Pc,
    /// With this held, no overlay with real windows starts.
    _instance: hermes_relay_store::TrayInstance,
}

impl Stage {
    fn new() -> Self {
        let pc = Pc::paired(Preset::AskEveryTime);
        let _instance = pc.app.store().try_become_overlay().unwrap().unwrap();
        pc.app.enable_autopilot(true).unwrap();
        pc.app.choose_autopilot_language(Some(Language::English)).unwrap();
        pc.app.launch_daemon(&pc.url).unwrap();
        pc.wait_for_desktop();
        let overlay = Rc::new(Overlay::start(pc.app.clone(), || {}).unwrap().into());
        let stage = Self { overlay, pc, _instance };
        stage.until("the overlay to attach", Overlay::is_needed);
        stage
    }

    #[track_caller]
    fn until(&self, what: &str, condition: impl Fn(&Overlay) -> bool) {
        wait_until(what, || {
            self.overlay.borrow_mut().update();
            condition(&self.overlay.borrow())
        });
    }

    #[track_caller]
    fn call(&self, tool: &'static str, args: Value) -> Value {
        let mut reply = self.pc.call(tool, args).join().unwrap();
        assert_eq!(reply["result"]["ok"], true, "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    fn render(&self, surface: &str, data: Value) -> Screen<Overlay> {
        let before = self.overlay.borrow().pieces();
        self.call("desktop_render_surface", json!({ "surface": surface, "data": data }));
        self.piece(|_, piece| !before.contains(&piece))
    }

    #[track_caller]
    fn named(&self, name: &str) -> Screen<Overlay> {
        self.piece(|overlay, piece| overlay.name(piece) == name)
    }

    #[track_caller]
    fn piece(&self, is_it: impl Fn(&Overlay, Piece) -> bool) -> Screen<Overlay> {
        let find = |overlay: &Overlay| overlay.pieces().into_iter().find(|&piece| is_it(overlay, piece));
        self.until("the piece", |overlay| find(overlay).is_some());
        let piece = find(&self.overlay.borrow()).unwrap();
        let size = self.overlay.borrow().size(piece);
        Screen::sized(Rc::clone(&self.overlay), piece, size)
    }

    fn listed(&self) -> Vec<String> {
        let surfaces = self.call("desktop_list_surfaces", json!({}))["surfaces"].take();
        surfaces.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect()
    }
}

impl Screen<Overlay> {
    fn opened(&self) -> Vec<String> {
        let url =
            |command: &_| if let OutputCommand::OpenUrl(it) = command { Some(it.url.clone()) } else { None };
        self.commands.borrow().iter().filter_map(url).collect()
    }

    /// Whether it comes to ask for no further frame.
    fn comes_to_rest(&mut self) -> bool {
        (0..30).any(|_| {
            self.step();
            self.harness.output().viewport_output[&ViewportId::ROOT].repaint_delay.as_secs() > 3600
        })
    }

    fn shows(&self, colour: Color32) -> bool {
        self.pixels(1.0).pixels().contains(&colour)
    }
}

fn png(width: u32, height: u32, pixel: impl Fn(u32, u32) -> [u8; 3]) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let image = image::RgbImage::from_fn(width, height, |x, y| pixel(x, y).into());
    image.write_to(&mut file, image::ImageFormat::Png).unwrap();
    file.into_inner()
}

fn data_url(png: &[u8]) -> String {
    format!("data:image/png;base64,{}", STANDARD.encode(png))
}

fn svg(content: &str) -> Value {
    json!({ "kind": "svg", "content": format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 100">{content}</svg>"#) })
}

#[test]
fn every_kind_is_drawn_marked_as_the_agents_and_then_still() {
    let stage = Stage::new();
    let mut samples: Vec<Value> = serde_json::from_str(include_str!("surfaces.json")).unwrap();
    let dusk = |x: u32, y: u32| match x.abs_diff(290).pow(2) + y.abs_diff(120).pow(2) {
        _ if y > 140 + x.abs_diff(130) / 5 => [38, 34, 74],
        ..900 => [255, 226, 160],
        _ => [90 + (y * 3 / 4) as u8, 80 + (y / 3) as u8, 170 - (y / 3) as u8],
    };
    let photo = json!({ "title": "Dusk", "src": data_url(&png(448, 220, dusk)), "alt": "The sun sets behind a hill" });
    samples.push(
        json!({ "name": "image", "surface": "image", "data": photo, "says": ["448 × 220", "The sun sets"] }),
    );

    for sample in samples {
        let mut panel = stage.render(sample["surface"].as_str().unwrap(), sample["data"].clone());
        panel.see("From the agent on Home server");
        sample["says"].as_array().unwrap().iter().for_each(|words| _ = panel.see(words.as_str().unwrap()));
        panel.picture(&format!("overlay-{}", sample["name"].as_str().unwrap()));
        assert!(panel.comes_to_rest(), "{}", sample["name"]);
        assert_eq!(panel.opened(), [""; 0]);
    }
}

#[test]
fn a_panel_changes_in_place_outlives_the_daemon_and_reports_its_closing() {
    let stage = Stage::new();
    let draw = |id: &str, words: &str| {
        let data = json!({ "body_markdown": words });
        stage.call("desktop_render_surface", json!({ "surface": "document", "id": id, "data": data }));
    };
    draw("plan", "first");
    let mut plan = stage.named("document");
    plan.see("first");
    draw("plan", "second");
    plan.see("second").lose("first");
    let mut other = stage.render("cards", json!({ "items": [{ "title": "Other" }] }));

    other.press("Close");
    wait_until("the agent to know", || stage.listed() == ["plan"]);

    stage.pc.app.stop_daemon().unwrap();
    plan.see("second").key(Key::Escape);
    wait_until("the stored scene to know", || stage.pc.app.stored_scenes().unwrap()[0].1.is_blank());
    stage.until("the overlay to be done", |overlay| !overlay.is_needed());
}

#[test]
fn it_gives_way_for_as_long_as_a_request_waits() {
    let stage = Stage::new();
    stage.render("document", json!({ "title": "Approval needed", "body_markdown": "Approve once" }));
    assert!(!stage.overlay.borrow().must_give_way());

    let file = stage.pc.home.join("site/new");
    let reply = stage.pc.call("desktop_write_file", json!({ "path": file, "content": "x" }));
    stage.until("it to give way", Overlay::must_give_way);
    stage.pc.app.answer(&stage.pc.app.pending().unwrap()[0], Answer::Reject(None)).unwrap();

    stage.until("it to come back", |overlay| !overlay.must_give_way() && overlay.pieces().len() == 1);
    assert_eq!(reply.join().unwrap()["ok"], false);
}

#[test]
fn links_open_on_a_click_mail_unfolds_and_a_long_table_reaches_its_end() {
    let stage = Stage::new();
    let markdown = "Read [the bank's page](https://other.test/a), not [this](file:///etc/passwd).";
    let mut mail =
        stage.render("email_list", json!({ "items": [{ "from": "Billing", "body_markdown": markdown }] }));
    assert!(!mail.see("1. Billing").words().contains("Read"));
    mail.press("1. Billing").see("(other.test), not this.").press("the bank's page (other.test)");
    assert_eq!(mail.opened(), ["https://other.test/a"]);
    assert!(mail.control("this").is_none());

    let mut web = stage.render("web", json!({ "url": "https://bücher.test/x" }));
    assert_eq!(
        web.see("xn--bcher-kva.test").press("Open in browser").opened(),
        ["https://xn--bcher-kva.test/x"]
    );

    let rows: Vec<_> = (1..=1000).map(|row| json!([format!("row {row}"), row])).collect();
    let mut table = stage.render("table", json!({ "columns": ["Name", "Size"], "rows": rows }));
    assert!(!table.see("row 1, 1").words().contains("row 100,"));
    table.key(Key::End).see("row 1000, 1000").see("Name, Size");
    let wide = format!("{}\n{}", "|a".repeat(20_000), "|-".repeat(20_000));
    stage.render("document", json!({ "body_markdown": wide })).see("a | a | a");
}

#[test]
fn a_remote_image_is_fetched_only_on_a_click() {
    let (stage, server) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    server.set_nonblocking(true).unwrap();
    let mut panel =
        stage.render("image", json!({ "url": format!("https://{}/a.png", server.local_addr().unwrap()) }));
    assert!(panel.see("Load image").comes_to_rest());
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    panel.press("Load image");

    wait_until("the request", || server.accept().is_ok());
    panel.see("This cannot be shown");
}

#[test]
fn a_drawing_follows_no_outside_reference_and_a_bad_picture_harms_nothing() {
    let (stage, red) = (Stage::new(), png(4, 4, |_, _| [255, 0, 0]));
    let file = stage.pc.home.join("private.png");
    std::fs::write(&file, &red).unwrap();
    let picture = |href: &str| svg(&format!(r#"<image href="{href}" width="100" height="100"/>"#));

    assert!(stage.render("artifact", picture(&data_url(&red))).see("240 × 120").shows(Color32::RED));
    assert!(!stage.render("artifact", picture(&file.to_string_lossy())).see("240 × 120").shows(Color32::RED));

    let mut huge = Vec::new();
    png::Encoder::new(&mut huge, 60_000, 60_000)
        .write_header()
        .unwrap()
        .write_chunk(png::chunk::IDAT, &[0; 8])
        .unwrap();
    let nested = "<g>".repeat(30_000) + &"</g>".repeat(30_000);
    for (surface, data) in [
        ("image", json!({ "src": data_url(&huge) })),
        ("image", json!({ "src": data_url(&red[..40]) })),
        ("artifact", svg("<unclosed>")),
        ("artifact", svg(&nested)),
    ] {
        stage.render(surface, data).see("damaged, too large, or too slow");
    }
}

#[test]
fn a_notification_goes_by_itself_and_restyles_the_panels() {
    let stage = Stage::new();
    let mut panel = stage.render("document", json!({ "title": "Notes" }));
    let data = json!({ "title": "Backup finished", "text": "1,204 files were copied to the NAS in 3 minutes.", "level": "success" });
    let mut notice = stage.render("notification", data);
    notice.see("From the agent on Home server").see("1,204 files").picture("overlay-notification");
    assert_eq!(stage.overlay.borrow().opacity(panel.pane), 100);

    notice.until("it to go", |it| it.tray.borrow().pieces().len() == 1);
    assert!((4.0..4.5).contains(&notice.harness.ctx.input(|input| input.time)));

    for theme in ["light", "dark"] {
        stage.render("notification", json!({ "text": theme, "theme": theme, "opacity": 20 }));
        panel.until(theme, |it| (it.harness.ctx.theme() == egui::Theme::Dark) == (theme == "dark"));
    }
    assert_eq!(stage.overlay.borrow().opacity(panel.pane), 60);
}

#[test]
fn the_mode_brings_the_guide_the_checklist_and_an_orb_that_moves_only_when_busy() {
    let stage = Stage::new();
    stage.pc.app.order_autopilot(&stage.pc.url, &Order::Mode(true)).unwrap();
    stage.named("guide").see("Autopilot · Home server").see("Open the calculator").picture("overlay-guide");
    let mut setup = stage.named("setup");
    setup.see("hermes-relay companion install").picture("overlay-setup");
    let copy = setup.words().lines().find(|line| line.starts_with("Copy ")).unwrap().to_owned();
    setup.press(&copy).see("Copied");
    assert!(
        matches!(&setup.commands.borrow()[..], [OutputCommand::CopyText(it)] if it.starts_with("hermes-relay "))
    );

    let mut orb = stage.named("orb");
    assert!(orb.see("Ready").picture("overlay-orb-idle").comes_to_rest());
    let listening = stage.pc.app.show_listening(&stage.pc.app.pairing(&stage.pc.url, None).unwrap());
    orb.see("Listening").picture("overlay-orb-listening");
    drop(listening);
    orb.see("Ready");
    for (event, word) in [("turn_started", "Thinking"), ("tool_started", "Acting")] {
        stage.call("desktop_autopilot_activity", json!({ "event": event, "session": "s", "call": "c" }));
        assert!(!orb.see(word).picture(&format!("overlay-orb-{word}")).comes_to_rest());
    }
    // The plugin has now been heard from.
    setup.key(Key::Home).press("Check again").lose("companion install");

    stage.pc.app.choose_autopilot_language(Some(Language::Spanish)).unwrap();
    orb.see("Actuando").picture("overlay-orb-spanish").press("Desactivar Autopilot");
    stage.until("all to close", |overlay| overlay.pieces().is_empty());
}

#[test]
#[ignore = "needs Chromium, Node.js, and npm ci in tests/browser"]
#[cfg(target_os = "linux")]
fn in_chromium_a_page_runs_its_script_and_reaches_nothing_it_was_not_allowed() {
    let (stage, outside) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}", outside.local_addr().unwrap());
    let (asked, requests) = std::sync::mpsc::channel();
    // A browser may open a connection ahead of need, and say nothing on it.
    std::thread::spawn(move || {
        for mut stream in outside.incoming().flatten() {
            _ = std::io::Read::read_exact(&mut stream, &mut [0]).map(|()| asked.send(()));
        }
    });
    let content = include_str!("artifact.html").replace("OUTSIDE", &address);
    let mut panel =
        stage.render("artifact", json!({ "title": "<b>\"Demo\"</b>", "kind": "html", "content": content }));

    for (button, library) in [("Open in browser", "absent"), ("Open with those scripts", "loaded")] {
        let url = panel.press(button).opened().pop().unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/browser/artifact.ts");
        let ran = std::process::Command::new("node").args([script, &url, library]).output().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    }
    assert_eq!(requests.try_iter().count(), 0);
}
