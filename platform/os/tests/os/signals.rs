use std::process::{Command, Stdio};

use hermes_relay_os::signals::on_shutdown;
use rustix::process::{Pid, Signal, kill_process};

use crate::second_process::SecondProcess;

fn report_signals() {
    on_shutdown(|signal| SecondProcess::say(signal.name())).unwrap();
    let status = Command::new("cat").arg("/proc/self/status").output().unwrap().stdout;
    SecondProcess::say(
        str::from_utf8(&status).unwrap().lines().find(|line| line.starts_with("SigBlk")).unwrap(),
    );
    _ = std::io::stdin().read_line(&mut String::new());
}

#[test]
fn every_request_is_heard_and_children_start_with_none_blocked() {
    if SecondProcess::is_this() {
        return report_signals();
    }
    let mut second = SecondProcess::start(&["--default-signal", "--block-signal=TERM"], Stdio::piped());
    assert_eq!(second.hear(), "SigBlk:\t0000000000000000");
    for (signal, name) in [(Signal::HUP, "SIGHUP"), (Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
        kill_process(Pid::from_child(&second.child), signal).unwrap();
        assert_eq!(second.hear(), name);
    }
}

#[test]
fn under_nohup_a_hang_up_stays_ignored() {
    if SecondProcess::is_this() {
        return report_signals();
    }
    let mut second = SecondProcess::start(&["--ignore-signal=HUP"], Stdio::piped());
    second.hear();
    kill_process(Pid::from_child(&second.child), Signal::HUP).unwrap();
    kill_process(Pid::from_child(&second.child), Signal::TERM).unwrap();
    assert_eq!(second.hear(), "SIGTERM");
}
