//! The daemon at login. `systemctl` is a stand-in, since no test may change the real user's services.

use std::fs;

use serde_json::json;

use crate::harness::{BINARY, Host, Pc, Process, wait_until};

const UNIT: &str = ".config/systemd/user/hermes-relay.service";
const ENTRY: &str = ".config/autostart/hermes-relay.desktop";

#[test]
fn install_writes_what_print_shows_and_uninstall_removes_it() {
    let host = Host::start();
    let mut pc = Pc::paired(&host, "standard");
    let policy = pc.home.join("policy.json");
    pc.set("HERMES_RELAY_HOST_ACCESS_POLICY_PATH", &policy);
    pc.install("systemctl", r#"echo "$*" >> ~/systemctl.log"#);
    let shown = pc.run(&["daemon", "install", "--print", "--json", "--no-tools"]).success().json();
    assert!(!pc.exists(pc.home.join(".config")));

    pc.run(&["daemon", "install", "--no-tools"]).success();

    let written =
        [UNIT, ENTRY].map(|name| json!({"path": pc.home.join(name), "content": pc.read(pc.home.join(name))}));
    assert_eq!(shown, json!(written));
    assert!(pc.read(pc.home.join(UNIT)).contains(r#""--at-login" "--no-tools""#));
    assert!(pc.read(pc.home.join(UNIT)).contains(&format!("_POLICY_PATH={}", policy.display())));
    assert!(pc.read(pc.home.join("systemctl.log")).contains("--user enable hermes-relay.service"));
    assert_eq!(pc.run(&["daemon", "uninstall", "--json"]).success().json()["removed"], true);
    assert!(!pc.exists(pc.home.join(UNIT)) && !pc.exists(pc.home.join(ENTRY)));
    assert_eq!(pc.run(&["daemon", "uninstall", "--json"]).success().json()["removed"], false);
}

#[test]
fn nothing_is_written_without_a_pairing_a_user_manager_or_with_a_token() {
    let (host, pc) = (Host::start(), Pc::new());
    pc.install("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");

    pc.run(&["daemon", "install"]).exits(1).says("no relay is paired");
    pc.pair(&host);
    pc.run(&["daemon", "install", "--token", "secret"]).exits(2).says("never written");
    pc.run(&["daemon", "install"]).exits(1).says("Failed to connect to bus").says("daemon start --at-login");

    assert!(!pc.exists(pc.home.join(".config")));
}

#[test]
fn at_login_the_daemon_waits_for_its_relay_and_works_from_home() {
    let host = Host::loopback(hermes_relay_loopback::Relay::start().unwrap());
    let pc = Pc::paired(&host, "full-access");
    host.relay().go_away();

    let daemon = pc.spawn(&["daemon", "--at-login"]);
    daemon.expect("reconnecting");
    host.relay().come_back().unwrap();

    wait_until("the daemon to connect", || daemon.stderr().contains("ready"));
    pc.wait_for_desktop(&host);
    let ran = pc.result(&host, "desktop_terminal", json!({"command": "pwd"}));
    assert_eq!(ran["stdout"], format!("{}\n", pc.home.display()));
}

#[test]
#[ignore = "needs systemd"]
fn systemd_accepts_the_unit_and_reads_awkward_paths_as_they_are() {
    let mut pc = Pc::new();
    let folder = pc.home.join(r#"a "b" 100%h $HOME \n"#);
    let (program, path) = (folder.join("hermes-relay"), format!("{}:/usr/bin:/bin", folder.display()));
    fs::create_dir(&folder).unwrap();
    Process::spawn(pc.program("cp").arg(BINARY).arg(&program)).finish().success();
    let runtime = pc.project.clone();
    pc.set("PATH", &path).set("XDG_RUNTIME_DIR", runtime);
    let print =
        Process::spawn(pc.program(&program).args(["daemon", "install", "--print", "--json"])).finish();
    let unit = pc.write("hermes-relay.service", print.success().json()[0]["content"].as_str().unwrap());

    let verify = |level| {
        let mut command = pc.program("systemd-analyze");
        Process::spawn(command.env("SYSTEMD_LOG_LEVEL", level).args(["--user", "verify"]).arg(&unit))
            .finish()
            .success()
    };

    assert_eq!(verify("info").stderr, "");
    let quoted =
        |word: &str| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$"));
    let words = format!("{} {} daemon", quoted(&format!("PATH={path}")), quoted(program.to_str().unwrap()));
    verify("debug").prints(&words);
}
