use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use hermes_relay_os::notification;

use crate::second_process::SecondProcess;

#[test]
#[ignore = "needs dbus-daemon, dbus-monitor and gdbus"]
fn the_text_of_a_notification_reaches_the_bus_as_text() {
    if SecondProcess::is_this() {
        let shown = notification::show("--help", r"it's <b>\n</b> & $(id)");
        return SecondProcess::say(if shown.is_ok() { "shown" } else { "no server" });
    }
    let scratch = tempfile::tempdir().unwrap();
    let (config, address) =
        (scratch.path().join("bus.conf"), format!("unix:path={}/bus", scratch.path().display()));
    let policy =
        r#"<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy>"#;
    std::fs::write(&config, format!("<busconfig><listen>{address}</listen>{policy}</busconfig>")).unwrap();
    let start = |command: &mut Command| {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        (child, lines)
    };
    let (bus, mut ready) =
        start(Command::new("dbus-daemon").arg("--print-address").arg("--config-file").arg(config));
    ready.next().unwrap();
    let (monitor, mut seen) = start(Command::new("dbus-monitor").args(["--address", &address]));
    seen.find(|line| line.contains("NameLost")).unwrap();

    let mut second = SecondProcess::start(&[&format!("DBUS_SESSION_BUS_ADDRESS={address}")], Stdio::null());
    let outcome = second.hear();
    let call: Vec<_> = seen.skip_while(|line| !line.ends_with("member=Notify")).skip(4).take(2).collect();
    for mut child in [monitor, bus] {
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    assert_eq!(outcome, "no server");
    assert_eq!(call, [r#"   string "--help""#, r#"   string "it's &lt;b&gt;\n&lt;/b&gt; &amp; $(id)""#]);
}
