//! What the Windows backend does in its own way. Tests in `real_windows` need what Wine lacks.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use hermes_relay_os::fs::{Dir, Kind, Mode, Replacement, Status, open_real, real_path, write, write_private};
use hermes_relay_os::ipc::{Listener, Stream};
use hermes_relay_os::process::{self, Force, Identity, Transport};
use hermes_relay_os::{clipboard, identity, network, screen, signals};
use tempfile::TempDir;

use crate::second_process::SecondProcess;

const PATIENCE: Duration = Duration::from_secs(60);

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = real_path(folder.path()).unwrap();
    (folder, path)
}

fn cmd(line: &str) -> String {
    let mut shell = Command::new(process::SHELL);
    process::pass_command_line(&mut shell, line).unwrap();
    String::from_utf8_lossy(&shell.output().unwrap().stdout).trim().into()
}

#[test]
fn the_machine_and_user_are_as_the_shell_says() {
    assert_eq!(identity::user_name(), cmd("echo %USERNAME%"));
    assert!(identity::hostname().to_uppercase().starts_with(&cmd("echo %COMPUTERNAME%")));
    assert!(identity::system().starts_with("Windows_NT 10.0."));
}

#[test]
fn a_command_line_reaches_cmd_as_typed_or_not_at_all() {
    assert_eq!(cmd(r#"echo "a  b" c\"d"#), r#""a  b" c\"d"#);
    assert!(process::pass_command_line(&mut Command::new("cmd"), "echo one\r\necho two").is_err());
}

#[test]
fn a_directory_is_worked_in_through_its_handle() {
    let (_folder, root) = scratch();
    let dir = Dir::open(&root).unwrap();
    dir.create_dir("inner".as_ref(), 0o700).unwrap();
    write(&root.join("file"), b"old").unwrap();
    write_private(&root.join("FILE"), b"new").unwrap();

    let mut kinds: Vec<_> = dir.entries().unwrap().into_iter().map(|(_, kind)| kind).collect();
    kinds.sort_by_key(|kind| *kind as u8);
    assert_eq!(kinds, [Kind::File, Kind::Directory]);
    assert_eq!(std::io::read_to_string(open_real(&root.join("file")).unwrap()).unwrap(), "new");
    assert_eq!(dir.status("file".as_ref()).unwrap(), Status::at(&root.join("file")).unwrap());
    assert!(dir.free_space().unwrap() > 0);
    assert_eq!(dir.remove("inner".as_ref()).unwrap_err().kind(), ErrorKind::IsADirectory);

    dir.remove("file".as_ref()).and_then(|()| dir.remove_dir("inner".as_ref())).unwrap();
    assert_eq!(dir.entries().unwrap(), []);
}

#[test]
fn no_entry_is_made_under_a_name_that_means_something_else() {
    let (_folder, root) = scratch();
    let dir = Dir::open(&root).unwrap();
    for name in [".bashrc.", ".git ", "notes:stream", "NUL", r"..\up"] {
        let made = Replacement::begin(&dir, name.as_ref(), Mode::Keep).and_then(Replacement::commit);
        assert_eq!(made.unwrap_err().kind(), ErrorKind::InvalidInput, "{name}");
        assert_eq!(
            dir.create_dir(name.as_ref(), 0o777).unwrap_err().kind(),
            ErrorKind::InvalidInput,
            "{name}"
        );
    }
    assert_eq!(dir.entries().unwrap(), []);
}

#[test]
fn a_pipe_carries_more_than_it_holds_and_what_was_sent_outlives_the_sender() {
    let (_folder, root) = scratch();
    let (address, sent) = (root.join("control.sock"), vec![7; 1 << 20]);
    let listener = Listener::bind(&address).unwrap();
    let mut caller = Stream::connect(&address).unwrap();
    let mut accepted = listener.accept().unwrap().unwrap();
    assert_eq!(
        real_path(&accepted.caller().unwrap().program).unwrap(),
        real_path(&std::env::current_exe().unwrap()).unwrap()
    );

    accepted.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
    assert_eq!(accepted.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
    accepted.set_read_timeout(None).unwrap();
    let mut received = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            caller.write_all(&sent).and_then(|()| caller.shutdown(std::net::Shutdown::Both)).unwrap()
        });
        accepted.read_to_end(&mut received).unwrap();
    });
    assert!(received == sent);

    drop(listener);
    assert_eq!(Stream::connect(&address).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn our_own_process_is_asked_to_stop_before_it_is_killed() {
    if SecondProcess::is_this() {
        signals::on_shutdown(|signal| SecondProcess::say(signal.name())).unwrap();
        SecondProcess::say("listening");
        return drop(std::io::stdin().read_line(&mut String::new()));
    }
    let mut second = SecondProcess::start(&[], Stdio::piped());
    assert_eq!(second.hear(), "listening");
    let it = Identity::of(second.child.id()).unwrap();
    assert!(
        process::list()
            .unwrap()
            .iter()
            .any(|entry| entry.identity == it && entry.parent == std::process::id())
    );
    assert!(Identity { started: it.started + 1, ..it }.signal(Force::Kill).is_err());
    assert!(process::kill(it.pid + 1).is_err());

    process::terminate(it.pid).unwrap();
    assert_eq!(second.hear(), "SIGTERM");
    process::kill(it.pid).unwrap();
    assert!(process::wait_for_exit(it.pid, PATIENCE).unwrap());
    assert_eq!((it.age(), process::describe(it.pid)), (None, None));
}

#[test]
fn the_network_can_be_watched() {
    drop(network::Watch::start(|| ()).unwrap());
}

#[test]
#[ignore = "needs a desktop, and replaces its clipboard"]
fn on_a_desktop_text_goes_through_the_clipboard() {
    clipboard::write("naïve 🙂".into(), PATIENCE).unwrap();
    assert_eq!(clipboard::read(100, PATIENCE).unwrap(), "naïve 🙂");
    assert_eq!(clipboard::read(3, PATIENCE).unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!(clipboard::read_image(100, PATIENCE).unwrap(), None);
}

#[test]
#[ignore = "needs a desktop"]
fn on_a_desktop_a_monitor_is_captured() {
    let [all, primary] = [None, Some(0)].map(|monitor| screen::capture(monitor, PATIENCE).unwrap().image);
    assert!(all.width >= primary.width && primary.width >= 640);
    assert_eq!(primary.pixels.len(), primary.width * primary.height);
    assert!(screen::capture(Some(99), PATIENCE).unwrap_err().to_string().contains("no monitor 99"));
}

mod real_windows {
    use super::*;

    #[test]
    #[ignore = "needs real Windows: Wine makes up short names in its own way"]
    fn a_short_name_is_followed_by_the_policy_and_refused_after_it() {
        let (_folder, root) = scratch();
        fs::create_dir(root.join("long folder name")).unwrap();
        let short = PathBuf::from(cmd(&format!(
            r#"for %i in ("{}\long folder name") do @echo %~si"#,
            root.display()
        )));
        let name = short.file_name().unwrap();
        assert!(name.to_string_lossy().contains('~'), "this volume has no short names: {short:?}");

        assert_eq!(real_path(&short).unwrap(), root.join("long folder name"));
        assert_eq!(Dir::open(&root).unwrap().open_dir(name).unwrap_err().kind(), ErrorKind::PermissionDenied);
    }

    #[test]
    #[ignore = "needs real Windows: Wine finds the socket, and not its process"]
    fn a_port_leads_to_its_process() {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        for (transport, address) in
            [(Transport::Tcp, tcp.local_addr().unwrap()), (Transport::Udp, udp.local_addr().unwrap())]
        {
            let found = process::listeners(transport, address.port()).unwrap();
            assert_eq!(found, [process::Listener { pid: Some(std::process::id()), address }]);
        }
    }

    #[test]
    #[ignore = "needs real Windows: Wine 8 has no junctions"]
    fn a_junction_is_followed_by_the_policy_and_refused_after_it() {
        let (_folder, root) = scratch();
        fs::create_dir(root.join("real")).and_then(|()| fs::write(root.join(r"real\file"), "")).unwrap();
        cmd(&format!(r#"mklink /j "{0}\junction" "{0}\real""#, root.display()));

        assert_eq!(real_path(&root.join(r"junction\file")).unwrap(), root.join(r"real\file"));
        assert_eq!(Status::at(&root.join("junction")).unwrap().kind, Kind::Link);
        let refusal = open_real(&root.join(r"junction\file")).unwrap_err();
        assert_eq!(hermes_relay_os::fs::errno_name(&refusal), Some("ELOOP"));
    }

    #[test]
    #[ignore = "needs real Windows: Wine only imitates access lists"]
    fn a_private_file_is_open_to_its_user_and_the_system_alone() {
        let (_folder, root) = scratch();
        write_private(&root.join("file"), b"").and_then(|()| write(&root.join("file"), b"kept")).unwrap();

        let list = cmd(&format!(r#"icacls "{}\file""#, root.display()));
        assert_eq!(list.matches(":(").count(), 2, "{list}");
        assert!(list.contains(&format!(r"\{}:(F)", identity::user_name())), "{list}");
    }
}
