//! Autopilot, from the relay to an overlay on the control socket. The test plays the overlay.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use hermes_relay_core::autopilot::{Orb, Order, Scene, Update};
use hermes_relay_core::service::control::{Notice, Request, VERSION};
use hermes_relay_os::ipc::Stream;
use hermes_relay_store::Store;
use serde_json::{Value, json};

use crate::chat_loopback::{scripted, with_agent};
use crate::harness::{Host, PATIENCE, Pc, call_prompt, wait_for, wait_until};

const RENDER: &str = "desktop_render_surface";

struct Overlay {
    socket: BufReader<Stream>,
    scene: Scene,
}

impl Overlay {
    fn attach(pc: &Pc) -> Self {
        Self::in_home(&pc.home)
    }

    fn in_home(home: &Path) -> Self {
        let holder = Store::at(home.join(".hermes")).seat_holders().unwrap().remove(0);
        let socket = Stream::connect(&holder.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut overlay = Self { socket: BufReader::new(socket), scene: Scene::default() };
        let secret = holder.secret.expose().into();
        overlay.send(&Request::Hello { version: VERSION, secret, reviewer: false, loan: None });
        overlay.send(&Request::Autopilot(Order::Attach));
        assert!(matches!(overlay.next(), Update::Whole(_)));
        overlay
    }

    fn send(&self, request: &Request) {
        writeln!(self.socket.get_ref(), "{}", json!(request)).unwrap();
    }

    fn next(&mut self) -> Update {
        loop {
            let mut line = String::new();
            self.socket.read_line(&mut line).unwrap();
            if let Notice::Scene(update) = serde_json::from_str(&line).unwrap() {
                self.scene.apply(&update);
                return update;
            }
        }
    }

    fn until(&mut self, condition: impl Fn(&Scene) -> bool) {
        while !condition(&self.scene) {
            self.next();
        }
    }
}

/// Opts in, with a tray that does nothing but note its arguments and then run `script`.
fn opt_in((host, mut pc): (Host, Pc), script: &str) -> (Host, Pc) {
    let tray = pc.install("tray", &format!("echo \"$@\" >> ~/starts; {script}"));
    pc.set("HERMES_RELAY_UI_PATH", tray);
    pc.run(&["autopilot", "enable", "--yes"]).success();
    (host, pc)
}

fn table() -> Value {
    json!({ "surface": "table", "data": { "title": "Sizes", "columns": ["Name"], "rows": [["secret cell"]] } })
}

fn status(pc: &Pc) -> Value {
    pc.run(&["autopilot", "status", "--json"]).success().json()
}

fn offers_drawing(pc: &Pc, host: &Host) -> bool {
    pc.wait_for_desktop(host).iter().any(|tool| tool == RENDER)
}

#[test]
fn the_tools_are_offered_only_between_enable_and_disable_and_never_when_restricted() {
    let (host, pc) = scripted("ask-every-time");
    pc.start_daemon(&host);
    pc.run(&["autopilot", "enable"])
        .exits(2)
        .says("titles of up to 15 of your windows")
        .says("You are not asked, even")
        .says("turn the mode on by itself")
        .says("--yes");
    pc.run(&["autopilot", "on"]).exits(1).says("hermes-relay autopilot enable");
    assert!(!offers_drawing(&pc, &host));

    let (host, pc) = opt_in((host, pc), "");
    wait_until("the offer", || offers_drawing(&pc, &host));
    pc.run(&["hosts", "access", "restricted"]).success();
    wait_until("no offer", || !offers_drawing(&pc, &host));
    assert!(pc.refusal(&host, RENDER, table()).contains("unknown tool"));

    pc.run(&["hosts", "access", "ask-every-time", "--yes"]).success();
    wait_until("the offer", || offers_drawing(&pc, &host));
    pc.run(&["autopilot", "disable"]).success();
    wait_until("no offer", || !offers_drawing(&pc, &host));
}

#[test]
fn a_call_reaches_the_overlay_unasked_and_a_manual_close_reaches_the_agent() {
    let (host, pc) = opt_in(scripted("ask-every-time"), "");
    pc.start_daemon(&host);
    let mut overlay = Overlay::attach(&pc);

    let result = pc.result(&host, RENDER, table());

    assert_eq!((&result["id"], &result["delivered"]), (&"table-1".into(), &1.into()));
    assert!(matches!(overlay.next(), Update::Draw(it) if it.content.data() == table()["data"]));
    overlay.send(&Request::Autopilot(Order::Close("table-1".into())));
    overlay.until(Scene::is_blank);
    pc.result(&host, "desktop_autopilot_activity", json!({ "event": "tool_started" }));
    assert_eq!(pc.result(&host, "desktop_list_surfaces", json!({}))["surfaces"], json!([]));

    pc.run(&["daemon", "stop"]).success();
    let calls = pc.log("desktop-audit.jsonl").into_iter().filter(|entry| entry["kind"] == "tool.completed");
    assert_eq!(
        calls.map(|entry| entry["tool"].clone()).collect::<Vec<_>>(),
        [RENDER, "desktop_list_surfaces"]
    );
    assert!(!pc.read(pc.state("desktop-audit.jsonl")).contains("secret cell"));
    assert!(!pc.exists(pc.home.join("starts")));
}

#[test]
fn a_one_shot_starts_the_overlay_and_its_panel_outlives_it_until_the_user_opts_out() {
    let (host, pc) = opt_in(scripted("standard"), "");

    pc.run(&[&call_prompt(RENDER, table())]).success().prints("table-1");

    assert_eq!(pc.wait_for_line(pc.home.join("starts")), "--overlay");
    assert_eq!(status(&pc)["surfaces"], json!(["table-1"]));
    pc.start_daemon(&host);
    assert_eq!(Overlay::attach(&pc).scene.surfaces[0].content.title(), Some("Sizes"));
    pc.run(&["daemon", "stop"]).success();

    pc.run(&["autopilot", "disable"]).success();
    let (host, pc) = opt_in((host, pc), "");
    assert_eq!(status(&pc)["surfaces"], json!([]));
    pc.start_daemon(&host);
    assert_eq!(pc.result(&host, RENDER, table())["id"], "table-2");
}

#[test]
fn the_mode_is_set_with_or_without_a_service() {
    let (host, pc) = opt_in(scripted("standard"), "");

    pc.run(&["autopilot", "on"]).success().prints("Autopilot is on.");

    pc.start_daemon(&host);
    let mut overlay = Overlay::attach(&pc);
    assert!(overlay.scene.look.on && overlay.scene.surface("autopilot:guide").is_some());
    pc.run(&["autopilot", "off"]).success();
    overlay.until(Scene::is_blank);
    pc.run(&["autopilot", "tour"]).success();
    pc.run(&["autopilot", "setup"]).success();
    pc.run(&["autopilot", "lang", "es"]).success().prints("español");
    overlay.until(|scene| {
        scene.surfaces.len() == 2 && scene.surfaces[1].content.title() == Some("Configuración de Autopilot")
    });
}

#[test]
fn our_own_chat_drives_the_orb_and_the_artifacts_and_leaves_the_reply_alone() {
    let reply = format!("Here.\n```html\n<html><title>Report</title>{}</html>\n```", "word ".repeat(40));
    let said = reply.clone();
    let agent = with_agent("standard", move |turn| {
        turn.call("desktop_list_surfaces", json!({}));
        turn.say(&said);
    });
    let (host, pc) = opt_in(agent, "");
    pc.start_daemon(&host);
    let mut overlay = Overlay::attach(&pc);
    (0..2).for_each(|_| _ = pc.run(&["autopilot", "on"]).success());

    assert_eq!(pc.run(&["make a report"]).success().stdout.trim_end(), reply);

    for orb in [Orb::Thinking, Orb::Acting, Orb::Thinking, Orb::Idle] {
        overlay.until(|scene| scene.look.orb == orb);
    }
    overlay.until(|scene| scene.agents().any(|it| it.content.title() == Some("Report")));
}

#[test]
fn an_overlay_that_fails_is_reported_by_code_and_started_again_on_request() {
    let (host, pc) = opt_in(scripted("standard"), "echo private words; exit 3");
    pc.start_daemon(&host);

    pc.result(&host, RENDER, table());

    wait_until("the failure", || status(&pc)["overlay"] == "launch_exited");
    let note = pc.result(&host, "desktop_close_surface", json!({ "id": "other" }))["note"].to_string();
    assert!(note.contains("launch_exited") && !note.contains("private"));
    pc.run(&["autopilot", "check"]).exits(1).prints("hermes-relay autopilot retry");
    pc.run(&["autopilot", "retry"]).exits(1).says("launch_exited");
    assert_eq!(pc.read(pc.home.join("starts")), "--overlay\n--overlay\n");
    assert_eq!(status(&pc)["surfaces"], json!(["table-1"]));
}

#[test]
fn a_variable_keeps_the_overlay_from_being_started() {
    let (_host, mut pc) = opt_in(scripted("standard"), "");
    pc.set("HERMES_RELAY_OVERLAY_AUTOSTART", "0");

    pc.run(&["autopilot", "on"]).success().says("not started automatically");

    assert!(!pc.exists(pc.home.join("starts")));
}

#[test]
fn the_check_names_each_gap_in_the_systems_language_and_changes_nothing() {
    let (host, mut pc) = opt_in(scripted("standard"), "");
    pc.set("LANG", "es_AR.UTF-8");

    pc.run(&["autopilot", "check"])
        .exits(1)
        .prints("En el servidor de Hermes, ejecuta: hermes-relay companion install");

    assert!(!pc.exists(pc.state("relay-client/scenes")) && !pc.exists(pc.home.join("starts")));
    pc.start_daemon(&host);
    pc.result(&host, "desktop_autopilot_context", json!({}));
    pc.run(&["autopilot", "lang", "en"]).success();
    pc.run(&["autopilot", "check"]).success().prints("Nothing is missing.");
    assert_eq!(pc.run(&["autopilot", "lang", "reset", "--json"]).success().json()["language"], "es");
}

#[test]
fn each_command_that_the_check_suggests_exists() {
    let (_host, pc) = scripted("restricted");
    let mut fixes = Vec::new();
    for change in [["hosts", "capability", "files", "ask"], ["autopilot", "enable", "--yes", "--quiet"]] {
        let items = pc.run(&["autopilot", "check", "--json"]).exits(1).json()["items"].take();
        fixes.extend(
            items.as_array().unwrap().iter().filter_map(|item| item["fix"].as_str().map(String::from)),
        );
        pc.run(&change).success();
    }

    assert!(
        fixes.iter().any(|fix| fix.contains("hosts access"))
            && fixes.iter().any(|fix| fix.contains("screen-input"))
    );
    for fix in fixes {
        let words: Vec<_> = fix.split(' ').skip(1).collect();
        pc.run(&[&words[..], &["--help"]].concat())
            .success()
            .prints(&format!("hermes-relay {}", words[..2].join(" ")));
    }
}

#[test]
fn a_damaged_scene_is_reported_and_kept_while_drawing_goes_on() {
    let (host, pc) = opt_in(scripted("standard"), "");
    pc.run(&["autopilot", "on"]).success();
    let scene =
        wait_for("the scene", || pc.state("relay-client/scenes").read_dir().ok()?.next()?.ok()).path();
    pc.write(&scene, "{ not json");

    pc.run(&["autopilot", "status"]).exits(1).says("is damaged");
    pc.start_daemon(&host);
    assert_eq!(pc.result(&host, RENDER, table())["ok"], true);
    pc.run(&["daemon", "stop"]).success();

    assert_eq!(pc.read(&scene), "{ not json");
    assert!(pc.read(pc.state("daemon.log")).contains("is damaged"));
}

#[test]
fn forgetting_a_host_removes_what_its_panels_held() {
    let (host, pc) = opt_in(scripted("standard"), "");
    pc.run(&[&call_prompt(RENDER, table())]).success().prints("table-1");

    pc.run(&["hosts", "forget", host.url(), "--yes"]).success();

    assert_eq!(pc.state("relay-client/scenes").read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_draws_every_kind_in_a_scratch_home_and_fails_with_no_desktop() {
    let mut pc = Pc::new();
    let note = pc.project.join("scratch");
    let tray = pc.install("tray", &format!("echo ~ > {}", note.display()));
    pc.set("HERMES_RELAY_UI_PATH", tray);
    let demo = pc.spawn(&["autopilot", "demo", "--yes"]);
    let scratch = pc.wait_for_line(&note);
    let mut overlay = Overlay::in_home(scratch.as_ref());

    while !matches!(overlay.next(), Update::Notify(_)) {}

    let kinds: Vec<_> = overlay.scene.agents().map(|surface| surface.content.kind()).collect();
    assert_eq!(kinds, ["table", "email_list", "cards", "document", "web", "image", "artifact"]);
    demo.finish().success();
    assert!(!pc.exists(scratch) && !pc.exists(pc.state("")));

    pc.install("tray", "exit 1");
    pc.run(&["autopilot", "demo", "--yes"]).exits(1).says("needs a desktop");
}
