//! Each tool, called through the relay. The tools' own crate tests their details.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::TcpListener;
use std::{env, thread};

use serde_json::{Value, json};

use crate::harness::{Host, Pc, Process, Signal, is_running, wait_for, wait_until};

/// It is slow to give its version, so its tools are advertised after the others.
const ADB: &str = r#"
    case "$1 $3" in
        "version ") sleep 0.5;;
        "devices ") printf 'List of devices attached\nphone\tdevice model:Fake\n';;
        "-s pull") echo pulled > "$5";;
        *) echo "$@";;
    esac"#;
/// The tools that the ignored test calls.
const WITH_A_DESKTOP: [&str; 4] = ["clipboard_read", "clipboard_write", "powershell", "screenshot"];

struct Agent {
    pc: Pc,
    host: Host,
    called: BTreeSet<String>,
}

impl Agent {
    fn start(mut pc: Pc) -> Self {
        pc.install("adb", ADB);
        pc.install("lsusb", "echo 'Bus 001 Device 002: ID 1234:5678 Fake'");
        let editor = pc.install("editor", r#"echo "$@" > opened"#);
        let host = Host::start();
        pc.set("VISUAL", editor).pair(&host);
        pc.run(&["hosts", "access", "full-access", "--yes"]).success();
        pc.start_daemon(&host);
        wait_until("adb's tools", || pc.wait_for_desktop(&host).contains(&"desktop_adb_shell".into()));
        Self { pc, host, called: BTreeSet::new() }
    }

    #[track_caller]
    fn call(&mut self, tool: &str, args: Value) -> Value {
        self.called.insert(tool.into());
        self.pc.result(&self.host, &format!("desktop_{tool}"), args)
    }

    /// The advertised tools that have not been called. Computer use has tests of its own.
    fn uncalled(&self) -> BTreeSet<String> {
        let advertised = self.pc.wait_for_desktop(&self.host);
        let names = advertised.iter().map(|name| name.trim_start_matches("desktop_").to_owned());
        names.filter(|name| !self.called.contains(name) && !name.starts_with("computer_")).collect()
    }

    fn use_files(&mut self) {
        self.call("write_file", json!({"path": "d/a.txt", "content": "one\n", "create_dirs": true}));
        self.call("patch", json!({"path": "d/a.txt", "patch": "@@ -1 +1 @@\n-one\n+two\n"}));
        assert_eq!(self.call("search_files", json!({"pattern": "tw."}))["matches"][0]["text"], "two");
        self.call("copy_directory", json!({"source": "d", "dest": "copy"}));
        self.call("zip", json!({"source": "copy", "dest": "copy.zip"}));
        self.call("unzip", json!({"source": "copy.zip", "dest": "out"}));
        assert_eq!(self.call("read_file", json!({"path": "out/copy/a.txt"})), "two\n");
        let hash = self.call("checksum", json!({"path": "d/a.txt"}))["hash"].clone();
        let printed = self.call("terminal", json!({"command": "sha256sum < d/a.txt"}))["stdout"].clone();
        assert_eq!(hash, printed.as_str().unwrap()[..64]);
        self.call("open_in_editor", json!({"path": "d/a.txt", "wait": true}));
        assert!(self.pc.wait_for_line("d/opened").ends_with("d/a.txt"));
    }

    fn use_processes(&mut self) {
        let job = json!({"job_id": "build"});
        self.call("job_start", json!({"job_id": "build", "command": "cat; exec sleep 300", "stdin": "fed"}));
        wait_until("the job's output", || self.call("job_logs", job.clone())["stdout"]["content"] == "fed");
        assert_eq!(self.call("job_list", json!({"state": "running"}))["jobs"][0]["job_id"], "build");
        self.call("job_cancel", job.clone());
        wait_until("the job's end", || self.call("job_status", job.clone())["state"] == "killed");

        let name = self.pc.project.join("sleeper");
        let command = format!("echo $$ > pid; exec -a {} sleep 300", name.display());
        self.call("spawn_detached", json!({ "command": command }));
        let pid: u32 = self.pc.wait_for_line("pid").parse().unwrap();
        let listed = self.call("list_processes", json!({ "filter": name }));
        assert!(listed["processes"].as_array().unwrap().iter().any(|row| row["pid"] == pid), "{listed}");
        self.call("kill_process", json!({ "pid": pid }));
        wait_until("the process's end", || !is_running(pid));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let found = self.call("find_pid_by_port", json!({"port": listener.local_addr().unwrap().port()}));
        let listeners = found["listeners"].as_array().unwrap();
        assert!(listeners.iter().any(|listener| listener["pid"] == std::process::id()), "{found}");
    }

    fn use_devices(&mut self) {
        assert!(self.call("usb_devices", json!({}))["devices"].to_string().contains("1234:5678"));
        assert_eq!(
            self.call("usb_run", json!({"executable": "echo", "arguments": ["$HOME"]}))["stdout"],
            "$HOME\n"
        );
        assert_eq!(self.call("adb_devices", json!({}))["devices"][0]["serial"], "phone");
        self.call("adb_pull", json!({"serial": "phone", "source": "/sdcard/a", "destination": "a.apk"}));
        assert_eq!(self.pc.read("a.apk"), "pulled\n");
        let calls = [
            ("shell", json!({"serial": "phone", "command": "id"})),
            ("push", json!({"serial": "phone", "source": "a.apk", "destination": "/sdcard/b"})),
            ("install", json!({"serial": "phone", "apk": "a.apk"})),
            ("logcat", json!({"serial": "phone"})),
        ];
        for (verb, args) in calls {
            let result = self.call(&format!("adb_{verb}"), args);
            assert!(result["stdout"].as_str().unwrap().starts_with(&format!("-s phone {verb} ")), "{result}");
        }
    }

    fn use_all_but_the_desktop(&mut self) {
        self.use_files();
        self.use_processes();
        self.use_devices();
    }
}

/// Asked to stop, so that it removes its socket and lock.
struct Xvfb(Process);

impl Drop for Xvfb {
    fn drop(&mut self) {
        self.0.signal(Signal::TERM);
        wait_until("Xvfb's end", || !is_running(self.0.pid()));
    }
}

#[test]
fn every_tool_that_needs_only_a_shell_works() {
    let mut agent = Agent::start(Pc::new());
    agent.use_all_but_the_desktop();
    assert!(agent.uncalled().iter().all(|tool| WITH_A_DESKTOP.contains(&&**tool)), "{:?}", agent.uncalled());
}

#[test]
#[ignore = "needs Xvfb and pwsh"]
fn all_31_tools_work() {
    let (mut pc, screen) = (Pc::new(), Pc::new());
    let on_path = env::split_paths(&env::var_os("PATH").unwrap())
        .map(|folder| folder.join("pwsh"))
        .find(|it| it.exists());
    pc.install("pwsh", &format!(r#"exec '{}' "$@""#, on_path.expect("pwsh is on the PATH").display()));
    let flags = ["-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"];
    let xvfb = Xvfb(Process::spawn(screen.program("Xvfb").args(flags)));
    pc.set("DISPLAY", wait_for("a display", || Some(format!(":{}", xvfb.0.stdout().strip_suffix('\n')?))));
    let mut agent = Agent::start(pc);

    agent.use_all_but_the_desktop();
    assert_eq!(agent.call("powershell", json!({"script": "6 * 7"}))["stdout"], "42\n");
    agent.call("clipboard_write", json!({"content": "naïve"}));
    assert_eq!(agent.call("clipboard_read", json!({}))["content"], "naïve");
    assert_eq!(agent.call("screenshot", json!({}))["width"], 640);
    assert_eq!((agent.called.len(), agent.uncalled()), (31, BTreeSet::new()));

    let kept = |rest: &[&str]| {
        agent.pc.run(&[&["audit", "screenshots", "--json"], rest].concat()).json()["count"].clone()
    };
    wait_until("the screenshot to be kept", || kept(&[]) == 1);
    assert_eq!(kept(&["off", "--yes"]), 0);
    agent.pc.run(&["audit"]).prints("desktop_screenshot");
}

#[test]
fn a_flood_of_output_and_a_huge_file_cost_little_memory_and_never_the_connection() {
    let mut agent = Agent::start(Pc::new());
    File::create(agent.pc.project.join("huge")).unwrap().set_len(8 << 30).unwrap();

    let flood = agent.call("terminal", json!({"command": "head -c 500000000 /dev/zero"}));
    let read = agent.call("read_file", json!({"path": "huge", "max_bytes": 8_u64 << 30}));

    assert_eq!(flood["output"]["stdout"]["truncated"], true);
    assert!(read.as_str().unwrap().contains("[... truncated at"));
    for process in agent.pc.processes() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid)).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        assert!(peak < Some(200_000_u32), "{status}");
    }
    assert!(!agent.pc.log("daemon.log").iter().any(|line| line["event"] == "reconnecting"));
}

#[test]
fn twenty_parallel_patches_to_one_file_all_land() {
    let Agent { pc, host, .. } = &Agent::start(Pc::new());
    let lines = |word: &str| (1..=20).map(|number| format!("{word} {number}\n")).collect::<String>();
    pc.write("a.txt", lines("old"));

    thread::scope(|scope| {
        for number in 1..=20 {
            let patch = format!("@@ -{number} +{number} @@\n-old {number}\n+new {number}\n");
            scope.spawn(move || pc.result(host, "desktop_patch", json!({"path": "a.txt", "patch": patch})));
        }
    });

    assert_eq!(pc.read("a.txt"), lines("new"));
}
