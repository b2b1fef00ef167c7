use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use hermes_relay_os::ipc::{Listener, Stream};

#[test]
#[cfg(unix)] // It needs POSIX modes.
fn a_private_socket_works_at_any_depth() {
    let scratch = tempfile::tempdir().unwrap();
    for directory in ["near".into(), "deep".repeat(60)] {
        let address = scratch.path().join(directory).join("control.sock");
        fs::create_dir(address.parent().unwrap()).unwrap();
        let listener = Listener::bind(&address).unwrap();
        assert_eq!(address.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        Stream::connect(&address).unwrap().write_all(b"hello").unwrap();
        assert_eq!(std::io::read_to_string(listener.accept().unwrap().unwrap()).unwrap(), "hello");
        drop(listener);
        assert_eq!(Stream::connect(&address).unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn another_thread_can_end_an_accept_or_a_read() {
    let scratch = tempfile::tempdir().unwrap();
    let address = scratch.path().join("control.sock");
    let listener = Listener::bind(&address).unwrap();
    let stream = Stream::connect(&address).unwrap();
    let _silent_peer = listener.accept().unwrap();
    thread::scope(|scope| {
        let accepting = scope.spawn(|| listener.accept().unwrap().is_none());
        let reading = scope.spawn(|| (&stream).read(&mut [0]).unwrap());
        listener.close();
        stream.try_clone().unwrap().shutdown(Shutdown::Both).unwrap();
        assert_eq!((accepting.join().unwrap(), reading.join().unwrap()), (true, 0));
    });
}

#[test]
#[ignore = "needs root"]
#[cfg(unix)] // It needs POSIX modes.
fn both_ends_refuse_another_user_even_if_the_file_lets_them_in() {
    if let Some(address) = env::var_os("IPC_TEST_ADDRESS") {
        let error = Stream::connect(Path::new(&address)).unwrap_err();
        return assert_eq!(error.to_string(), "the socket belongs to another user");
    }
    let scratch = tempfile::tempdir().unwrap();
    let (address, program) = (scratch.path().join("control.sock"), scratch.path().join("test"));
    let listener = Listener::bind(&address).unwrap();
    // A copy that this process wrote could still be open for writing in another test's child.
    assert!(Command::new("cp").arg(env::current_exe().unwrap()).arg(&program).status().unwrap().success());
    for path in [scratch.path(), &address, &program] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    let mut nobody = Command::new(program);
    nobody
        .args([thread::current().name().unwrap(), "--exact", "--ignored"])
        .env("IPC_TEST_ADDRESS", &address);
    assert!(nobody.uid(65534).output().unwrap().status.success());

    Stream::connect(&address).unwrap().write_all(b"ours").unwrap();
    assert_eq!(std::io::read_to_string(listener.accept().unwrap().unwrap()).unwrap(), "ours");
}
