//! Programs on a host with folders. Each guard is tried on a file, socket or process that the test made, and
//! is shown to be the cause by the same attempt succeeding on a host with none.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use hermes_relay_core::policy::Rulebook;
use hermes_relay_os::process::{self, Identity};
use serde_json::{Value, json};

use super::{assert_end, final_status, install, noted, with_environment};
use crate::bench::{Bench, assert_fails};

const KEEPER: &str = env!("CARGO_BIN_EXE_hermes-relay-keeper");

fn confine(bench: &mut Bench, caches: &[&Path]) {
    let (folders, caches) = ([bench.project.clone()].into(), caches.iter().map(Into::into).collect());
    bench.adopt(Rulebook { folders, caches, ..Rulebook::default() });
}

fn confined() -> Bench {
    let mut bench = Bench::new();
    confine(&mut bench, &[]);
    bench
}

fn run(bench: &mut Bench, command: &str) -> Value {
    bench.call("terminal", json!({"command": command})).unwrap()
}

#[track_caller]
fn output(bench: &mut Bench, command: &str) -> String {
    let result = run(bench, command);
    assert_eq!(result["exit_code"], 0, "{command}: {result}");
    result["stdout"].as_str().unwrap().trim_end().into()
}

#[track_caller]
fn assert_only_the_sandbox_stops(bench: &mut Bench, commands: &[impl AsRef<str>]) {
    confine(bench, &[]);
    for command in commands.iter().map(AsRef::as_ref) {
        let result = run(bench, command);
        assert!(result["exit_code"] != 0 && result["sandbox"].is_string(), "{command}: {result}");
    }
    bench.adopt(Rulebook::default());
    for command in commands {
        output(bench, command.as_ref());
    }
}

/// A login shell's `PATH` need not be the test's.
fn program(name: &str) -> String {
    which::which(name).unwrap().display().to_string()
}

fn python(script: &str) -> String {
    format!("{} -c \"{script}\"", program("python3"))
}

/// A process outside the sandbox, which ends with the test.
struct Bystander(Child);

impl Bystander {
    fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        // This closes its input, which is all that it waits for.
        _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs Landlock"]
fn nothing_outside_the_folders_is_written_by_any_route() {
    let mut bench = Bench::new();
    for name in ["append", "cut", "remove", "move", "link", "through"] {
        bench.put(bench.home.join(name), "mine");
    }
    fs::create_dir(bench.project.with_file_name("project-two")).unwrap();
    symlink(bench.home.join("through"), bench.path("shortcut")).unwrap();

    assert_only_the_sandbox_stops(
        &mut bench,
        &[
            "echo x > ~/new",
            "echo x >> ~/append",
            "truncate -s 0 ~/cut",
            "rm ~/remove",
            "mv ~/move .",
            "ln ~/link here",
            "mkdir ~/folder",
            "ln -s x ~/symbolic",
            "mkfifo ~/pipe",
            "echo x > shortcut",
            "echo x > ../project-two/new",
            "echo x > /proc/self/root$HOME/roundabout",
        ],
    );
}

#[test]
#[ignore = "needs Landlock and python3"]
fn no_metadata_outside_the_folders_is_changed() {
    let mut bench = Bench::new();
    let file = bench.put(bench.home.join("file"), "mine");
    bench.put(bench.project.with_file_name("project-two").join("file"), "mine");
    symlink(&file, bench.path("shortcut")).unwrap();
    let os = |call: &str| python(&format!("import os; p = '$HOME/file'; f = os.open(p, 0); os.{call}"));

    assert_only_the_sandbox_stops(
        &mut bench,
        &[
            "chmod 600 ~/file".into(),
            "chmod 700 ~".into(),
            "chmod 600 shortcut".into(),
            "chmod 600 ../project-two/file".into(),
            "chmod 600 /dev/fd/3 3< ~/file".into(),
            "chown $(id -u) ~/file".into(),
            "touch -c ~/file".into(),
            os("chmod(p, 0o600)"),
            os("chmod(f, 0o600)"),
            os("chown(f, -1, -1)"),
            os("lchown(p, -1, -1)"),
            os("utime(f, (1, 2))"),
            os("setxattr(p, 'user.a', b'1')"),
            os("removexattr(f, 'user.a')"),
        ],
    );
}

#[test]
#[ignore = "needs Landlock and python3"]
fn metadata_inside_the_folders_is_changed_as_asked() {
    let mut bench = confined();
    bench.put(
        "metadata.py",
        "
import os, tempfile
open('f', 'w'); f = os.open('f', 0); here = os.open('.', 0); os.symlink('/', 'link')
for name in 'f', f, os.path.abspath('f'), f'/proc/self/fd/{f}', f'/proc/self/fd/{here}/f':
    for n in 1, 2:
        os.chmod(name, 0o600 + n); os.utime(name, ns=(n, 10**9 + n)); os.setxattr(name, 'user.a', b'x' * n)
        s = os.stat('f')
        assert (s.st_mode & 0o777, s.st_atime_ns, s.st_mtime_ns) == (0o600 + n, n, 10**9 + n)
        assert os.getxattr('f', 'user.a') == b'x' * n
    os.chown(name, os.getuid(), -1); os.removexattr(name, 'user.a')
    assert 'user.a' not in os.listxattr('f')
os.utime('link', (3, 4), dir_fd=here, follow_symlinks=False); os.lchown('link', -1, -1)
os.chmod(tempfile.mkdtemp(), 0o755); os.chmod(os.memfd_create('m'), 0o600); os.chmod(os.pipe()[0], 0o600)
try: os.chmod('missing', 0)
except FileNotFoundError: print(os.lstat('link').st_mtime)
",
    );
    let script = format!(
        "set -e; {} metadata.py; mkdir a; cp -a f link a; tar cf t a; rm -r a; tar xpf t; touch /dev/null f
        stat -c '%a %Y' a/f; [ f -nt a/f ]",
        program("python3")
    );

    assert_eq!(output(&mut bench, &script), "4.0\n602 1");
}

#[test]
#[ignore = "needs Landlock"]
fn the_folders_the_caches_and_the_usual_devices_can_be_used() {
    let mut bench = Bench::new();
    let cache = bench.put(bench.home.join("cache/old"), "old").with_file_name("");
    bench.put(bench.home.join(".gitconfig"), "settings");
    confine(&mut bench, &[&cache, Path::new("/no/such/folder")]);

    let script = "set -e; mkdir a b; echo 1 > a/f; mv a/f b/; ln b/f a/g; rm -r b; mv ~/cache/old .
        echo new > ~/cache/new; head -c1 /dev/urandom > /dev/null; cat <(cat ~/.gitconfig) > /dev/stdout";

    assert_eq!(output(&mut bench, script), "settings");
    assert_eq!(
        [bench.text("a/g"), bench.text("old"), bench.text(cache.join("new"))],
        ["1\n", "old", "new\n"]
    );
}

#[test]
#[ignore = "needs Landlock"]
fn a_folder_that_has_become_a_link_gives_nothing() {
    let mut bench = Bench::new();
    let (cache, elsewhere) = (bench.path("cache"), bench.home.join("elsewhere"));
    fs::create_dir(&elsewhere).unwrap();
    confine(&mut bench, &[&cache]);
    output(&mut bench, "ln -s ~/elsewhere cache");

    assert_ne!(run(&mut bench, "echo x > cache/new")["exit_code"], 0);
    assert!(!elsewhere.join("new").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn the_temporary_directory_is_private_and_lasts_as_long_as_what_runs_in_it() {
    let mut bench = confined();
    let script = r#"mkfifo go; (read -r _ < go; echo late > "$TMPDIR/f" && cp "$TMPDIR/f" .) &> /dev/null &
        stat -c '%a %n' "$TMPDIR""#;

    let printed = output(&mut bench, script);
    let folder = printed.strip_prefix("700 ").unwrap();
    assert_ne!(run(&mut bench, &format!("touch {folder}/other"))["exit_code"], 0);
    fs::write(bench.path("go"), "\n").unwrap();

    bench.run_until(|_| !Path::new(folder).exists());
    assert_eq!(bench.text("f"), "late\n");
}

#[test]
#[ignore = "needs Landlock"]
fn our_state_and_the_environment_of_other_processes_cannot_be_read() {
    let mut bench = Bench::new();
    for name in ["remote-sessions.json", "remote-sessions.json.bak", "desktop-jobs/a/stdout.log"] {
        bench.put(bench.home.join(".hermes").join(name), "token");
    }
    symlink(bench.home.join(".hermes"), bench.home.join("alias")).unwrap();
    let other = Bystander::start(Command::new("cat").env_clear());

    assert_only_the_sandbox_stops(
        &mut bench,
        &[
            "cat ~/.hermes/remote-sessions.json",
            "cat ~/.hermes/remote-sessions.json.bak",
            "cat ~/.hermes/desktop-jobs/a/stdout.log",
            "cat ~/alias/remote-sessions.json",
            "cat /proc/$PPID/environ > /dev/null",
            "readlink -v /proc/$PPID/fd/0",
            &format!("cat /proc/{}/environ", other.0.id()),
            ": < /dev/ptmx",
        ],
    );
}

#[test]
#[ignore = "needs Landlock"]
fn a_folder_that_holds_our_state_runs_nothing() {
    let mut bench = Bench::new();
    let home = bench.home.clone();
    confine(&mut bench, &[&home]);

    assert_fails(bench.call("terminal", json!({"command": "touch ran"})), "holds hermes-relay's own files");
    assert!(!bench.path("ran").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn a_program_does_not_run_if_its_sandbox_cannot_be_made() {
    let mut bench = Bench::new();
    bench.keeper.insert(1, "TMPDIR=/no/such/folder".into());
    confine(&mut bench, &[]);

    assert_fails(bench.call("terminal", json!({"command": ": > ran"})), "run only in a sandbox");
    assert!(!bench.path("ran").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn only_its_own_processes_can_be_signalled() {
    let mut bench = confined();
    let other = Bystander::start(&mut Command::new("cat"));
    output(&mut bench, "sleep 300 & kill $!");

    let pids = ["$PPID".into(), std::process::id().to_string(), other.0.id().to_string()];
    assert_only_the_sandbox_stops(&mut bench, &pids.map(|pid| format!("kill -CONT {pid}")));
}

#[test]
#[ignore = "needs Landlock"]
fn kill_process_spares_the_client_and_what_it_runs_under() {
    let mut bench = confined();
    output(&mut bench, "echo $PPID > keeper; sleep 300 & echo $! > server");
    let (keeper, server) = (noted(&mut bench, "keeper"), noted(&mut bench, "server"));
    let terminal = Bystander::start(Command::new("bash").args(["-c", r#""$0"; :"#, KEEPER]));
    let is_client = |entry: &process::Entry| entry.parent == terminal.0.id() && entry.command == KEEPER;
    bench.run_until(|_| process::list().unwrap().iter().any(is_client));

    for pid in [keeper.pid, terminal.0.id()] {
        let result = bench.call("kill_process", json!({"pid": pid, "force": true})).unwrap();
        assert!(result["failed"][0]["error"].as_str().unwrap().starts_with("EPERM"), "{result}");
        assert!(Identity::of(pid).is_some());
    }
    assert_eq!(
        bench.call("kill_process", json!({"pid": server.pid})).unwrap()["killed"],
        json!([server.pid])
    );
    assert_end(&[server, keeper]);
}

#[test]
#[ignore = "needs Landlock and python3"]
fn no_local_socket_outside_can_be_reached_even_in_a_folder() {
    let mut bench = Bench::new();
    let name = format!("hermes-relay-test-{:x}", fastrand::u64(..));
    let _streams = [
        UnixListener::bind(bench.home.join("bus")).unwrap(),
        UnixListener::bind(bench.path("inside")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    ];
    let _datagrams = UnixDatagram::bind(bench.home.join("log")).unwrap();
    let connect = |to: &str| python(&format!("import socket as s; s.socket(s.AF_UNIX).connect('{to}')"));

    assert_only_the_sandbox_stops(
        &mut bench,
        &[
            connect("$HOME/bus"),
            connect("inside"),
            connect(&format!(r"\0{name}")),
            python("import socket as s; s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b'x', '$HOME/log')"),
        ],
    );
}

#[test]
#[ignore = "needs Landlock and python3"]
fn calls_that_go_round_the_rules_are_refused() {
    let mut bench = Bench::new();
    let other = Bystander::start(&mut Command::new("cat"));
    // Each has arguments that make it fail harmlessly, so it is the kind of error that tells.
    let refused = |call: &str| {
        let check = "c.get_errno() == 1 and sys.exit('EPERM')";
        python(&format!(
            "import ctypes as c, sys, termios; l = c.CDLL(None, use_errno=True); l.{call}; {check}"
        ))
    };

    assert_only_the_sandbox_stops(
        &mut bench,
        &[
            refused("syscall(426, -1, 0, 0, 0, 0, 0)"), // io_uring_enter
            refused("ioctl(0, termios.TIOCSTI, b'x')"),
            refused("ioctl(0, c.c_ulong(termios.TIOCSTI | 1 << 32), b'x')"),
            refused("shmat(-1, 0, 0)"),
            refused("socket(1000, 1, 0)"),
            python(&format!("import resource as r; r.prlimit({}, r.RLIMIT_CORE, (0, 0))", other.0.id())),
        ],
    );
}

#[test]
#[ignore = "needs Landlock"]
fn a_program_gains_no_privilege_and_keeps_only_those_over_files() {
    let status = output(&mut confined(), "cat /proc/self/status");
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();

    assert_eq!(field("NoNewPrivs:"), "1");
    assert_eq!(u64::from_str_radix(field("CapPrm:"), 16).unwrap() & !0x40b, 0);
}

#[test]
#[ignore = "needs Landlock"]
fn every_tool_that_starts_a_program_is_confined() {
    with_environment(&[], |programs| {
        let attempt = r#"[ "$1" = version ] && exit; echo > "$ESCAPE" || echo stopped > "$NOTE""#;
        let mut bench = Bench::new();
        let (escape, note) = (bench.home.join("escape"), bench.path("note"));
        let script = format!("ESCAPE={}; NOTE={}; {attempt}", escape.display(), note.display());
        for name in ["pwsh", "vim", "lsusb", "adb"] {
            install(programs, name, &script);
        }
        confine(&mut bench, &[]);

        for (tool, args) in [
            ("terminal", json!({"command": script})),
            ("job_start", json!({"command": script})),
            ("spawn_detached", json!({"command": script})),
            ("powershell", json!({"script": "1"})),
            ("open_in_editor", json!({"path": "."})),
            ("usb_devices", json!({})),
            ("usb_run", json!({"executable": "lsusb"})),
            ("adb_devices", json!({})),
        ] {
            bench.call(tool, args).unwrap();
            bench.run_until(|_| note.exists() || escape.exists());
            assert!(!escape.exists(), "{tool}");
            fs::remove_file(&note).unwrap();
        }
    });
}

#[test]
#[ignore = "needs Landlock"]
fn a_failure_names_the_sandbox_only_when_it_looks_like_its_work() {
    let mut bench = confined();
    let job = bench.call("job_start", json!({"command": "echo said > /dev/stdout; mkdir ~/.cache"})).unwrap();
    final_status(&mut bench, &job["job_id"]);
    let logs = bench.call("job_logs", json!({"job_id": job["job_id"]})).unwrap();

    assert_eq!(logs["stdout"]["content"], "said\n");
    for result in [logs, run(&mut bench, "mkdir ~/.cache")] {
        assert!(result["sandbox"].as_str().unwrap().contains("hosts folders add --cache DIR"));
    }
    for command in ["cat missing", "mkdir ~/.cache; true"] {
        assert_eq!(run(&mut bench, command).get("sandbox"), None);
    }
    assert_eq!(run(&mut Bench::new(), "echo Permission denied; false").get("sandbox"), None);
}

/// Runs `script` to its end, however long that takes, with the test's `PATH` and toolchain.
#[track_caller]
fn work(bench: &mut Bench, script: &str) -> String {
    let rustup =
        std::env::var("RUSTUP_HOME").unwrap_or(format!("{}/.rustup", std::env::var("HOME").unwrap()));
    let env = json!({"OUTER_PATH": std::env::var("PATH").unwrap(), "RUSTUP_HOME": rustup});
    let command = format!("set -e; PATH=$OUTER_PATH; unset ${{!CARGO@}}; exec 2>&1; {script}");
    let job = bench.call("job_start", json!({"command": command, "env": env})).unwrap();
    let status = final_status(bench, &job["job_id"]);
    let logs = bench.call("job_logs", json!({"job_id": job["job_id"]})).unwrap();
    assert_eq!(status["exit_code"], 0, "{logs}");
    logs["stdout"]["content"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs Landlock and git"]
fn git_works_inside() {
    let mut bench = Bench::new();
    bench.put(bench.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
    confine(&mut bench, &[]);

    let script = "git init -q a; cd a; echo 1 > f; git add f; git commit -qm first; git gc -q
        git clone -q . ../b; git -C ../b log --format=%s";
    assert_eq!(work(&mut bench, script), "first\n");
}

#[test]
#[ignore = "needs Landlock and cargo"]
fn cargo_works_inside() {
    let script = "cargo init -q --lib --vcs none --name inside; cargo test --offline";
    assert!(work(&mut confined(), script).contains("1 passed"));
}

#[test]
#[ignore = "needs Landlock and npm"]
fn npm_works_inside_once_it_has_its_cache() {
    let mut bench = confined();
    bench.put("part/package.json", r#"{"name": "part", "version": "1.0.0"}"#);
    bench.put("part/index.js", "module.exports = 'from the part'");
    bench.put("package.json", r#"{"scripts": {"test": "node -p \"require('part')\""}}"#);
    bench.put(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    let script = "npm pack ./part && npm install ./part-1.0.0.tgz && npm test";
    assert!(work(&mut bench, &format!("! ({script})")).contains("EACCES"));

    let cache = bench.home.join(".npm");
    fs::create_dir(&cache).unwrap();
    confine(&mut bench, &[&cache]);

    assert!(work(&mut bench, script).contains("from the part"));
}

#[test]
#[ignore = "needs Landlock and pytest"]
fn pytest_works_inside() {
    let mut bench = confined();
    let tests = "
import asyncio, socket, subprocess
def test_files(tmp_path): (tmp_path / 'f').write_text('x')
def test_children(): assert subprocess.check_output(['echo', 'x']) == b'x\\n'
def test_event_loop(): asyncio.run(asyncio.sleep(0))
def test_loopback():
    with socket.create_server(('127.0.0.1', 0)) as server: socket.create_connection(server.getsockname()).close()
";
    bench.put("test_inside.py", tests);

    assert!(work(&mut bench, "pytest -q").contains("4 passed"));
}

#[test]
#[ignore = "needs Landlock and pwsh"]
fn powershell_works_inside() {
    let mut bench = confined();

    let result = bench
        .call("powershell", json!({"script": "'hi' > inside; Set-Content ~/outside hi -ErrorAction Stop"}))
        .unwrap();

    assert!(bench.path("inside").exists() && !bench.home.join("outside").exists(), "{result}");
    assert!(result["sandbox"].is_string(), "{result}");
}
