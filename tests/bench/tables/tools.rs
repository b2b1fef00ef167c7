//! Each tool that needs no screen, from the relay to a daemon and back.

use std::fs;
use std::net::TcpListener;

use hermes_relay_core::policy::Rulebook;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{is_running, wait_until};
use crate::kit::{Agent, Bench, PerSize, Sample, Site, Size, Table, inputs};

const ADB: &str = r#"
    case "$1 $3" in
        "devices ") printf 'List of devices attached\nphone\tdevice model:Fake\n';;
        "-s pull") echo pulled > "$5";;
        *) echo "$@";;
    esac"#;

type Sites<'a> = &'a PerSize<'a, Site>;

pub(super) fn run(bench: &Bench) {
    let about = "A daemon with Full Access, beside one that also has 100 rules and a folder, and so a sandbox. Both \
        homes hold 1,000 jobs. The rules and the jobs grow with the input. Editor, PowerShell, adb and lsusb are \
        one-line scripts. Memory and CPU time are the daemon's, without the programs that it starts.";
    let [open, guarded] =
        [false, true].map(|is_guarded| PerSize::new(move |size| site(bench, size, is_guarded)));
    let mut table = bench.table("Tools", about, [("no rules", &open), ("rules", &guarded)]);
    read(&mut table);
    write(&mut table);
    run_commands(&mut table);
    keep_jobs(&mut table);
    find_processes(&mut table);
    use_devices(&mut table);
}

/// Gives the site's host 100 rules, at the usual size, and its project for a folder.
pub(super) fn guard(site: &Site, size: Size) {
    let rules = inputs::rules(size.of(100), &site.pc.project).collect();
    site.set_rulebook(Rulebook { rules, folders: [site.pc.project.clone()].into(), ..Rulebook::default() });
}

/// A round that makes one call, whose result must hold `expected` at the JSON `pointer`.
pub(super) fn answers<'a>(
    agent: &'a impl Agent,
    tool: &'a str,
    args: Value,
    (pointer, expected): (&'a str, Value),
) -> impl FnMut(usize) -> Sample + 'a {
    move |_| {
        let (result, sample) = agent.call(tool, args.clone());
        assert!(result.pointer(pointer) == Some(&expected), "{tool} gave {:.1000}", result.to_string());
        sample
    }
}

/// The tools that undo records.
pub(super) fn write<'a, A: Agent>(table: &mut Table<'_, &'a PerSize<'a, A>>) {
    table.row("`write_file`, 10 kB", |agents, size| {
        let (agent, text) = (agents.get(size), inputs::code(size.of(10_000)));
        move |round| {
            let content = format!("{round}{text}");
            let (_, sample) = agent.call("write_file", json!({"path": "written.rs", "content": content}));
            assert!(agent.pc().read("written.rs") == content);
            sample
        }
    });
    table.row("`patch`, 10 hunks in 1,000 lines", |agents, size| {
        let (agent, lines) = (agents.get(size), size.of(1000));
        let line = |number: usize, round: usize| match number % 100 {
            1 => format!("let edition_{number} = {round};\n"),
            _ => format!("let constant_{number} = true;\n"),
        };
        let text = move |round| (1..=lines).map(|number| line(number, round)).collect::<String>();
        agent.pc().write("patched.rs", text(0));
        move |round| {
            let hunk = |at| format!("@@ -{at} +{at} @@\n-{}+{}", line(at, round), line(at, round + 1));
            let patch: String = (1..=lines).step_by(100).map(hunk).collect();
            let (_, sample) = agent.call("patch", json!({"path": "patched.rs", "patch": patch}));
            assert!(agent.pc().read("patched.rs") == text(round + 1));
            sample
        }
    });
    table.row("`copy_directory`, 100 files", |agents, size| {
        let (agent, files) = (agents.get(size), size.of(100));
        let source = inputs::tree(agent.pc(), files);
        move |_| {
            let (_, sample) = agent.call("copy_directory", json!({"source": source, "dest": "copy"}));
            take_copy(agent, &source, files, "copy");
            sample
        }
    });
    for (name, times_packing) in [("`zip`, 100 files", true), ("`unzip`, 100 files", false)] {
        table.row(name, |agents, size| {
            let (agent, files) = (agents.get(size), size.of(100));
            let source = inputs::tree(agent.pc(), files);
            let mut first = Value::Null;
            move |round| {
                let (packed, packing) = agent.call("zip", json!({"source": source, "dest": "tree.zip"}));
                if times_packing && round > 0 {
                    assert_eq!(packed["sha256"], first);
                    return packing;
                }
                first = packed["sha256"].clone();
                let (_, unpacking) = agent.call("unzip", json!({"source": "tree.zip", "dest": "out"}));
                take_copy(agent, &source, files, &format!("out/{source}"));
                if times_packing { packing } else { unpacking }
            }
        });
    }
}

fn site(bench: &Bench, size: Size, is_guarded: bool) -> Site {
    let mut site = bench.site("full-access");
    site.pc.install("adb", ADB);
    site.pc.install("lsusb", "echo 'Bus 001 Device 002: ID 1234:5678 Fake'");
    site.pc.install("pwsh", r#"tail -c +4 "${4%/*}/script.ps1""#);
    let editor = site.pc.install("editor", "");
    site.pc.set("VISUAL", editor);
    inputs::jobs(&site.pc, size.of(1000));
    if is_guarded {
        guard(&site, size);
    }
    let site = site.serving();
    wait_until("adb's tools", || site.pc.wait_for_desktop(&site.host).contains(&"desktop_adb_shell".into()));
    site
}

fn read(table: &mut Table<'_, Sites<'_>>) {
    table.row("`read_file`, 100 kB", |sites, size| {
        let (site, text) = (sites.get(size), inputs::code(size.of(99_000)));
        site.pc.write("read.rs", &text);
        answers(site, "read_file", json!({"path": "read.rs"}), ("", text.into()))
    });
    table.row("`checksum`, 1 MB", |sites, size| {
        let (site, text) = (sites.get(size), inputs::code(100_000).repeat(size.of(10)));
        site.pc.write("summed.rs", &text);
        let hash: String = Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")).collect();
        answers(site, "checksum", json!({"path": "summed.rs"}), ("/hash", hash.into()))
    });
    for (name, pattern, content) in [("text", inputs::NEEDLE, true), ("a name", "*0.rs", false)] {
        table.row(&format!("`search_files` for {name}, 1,000 files"), |sites, size| {
            let (site, files) = (sites.get(size), size.of(1000));
            let cwd = inputs::tree(&site.pc, files);
            move |_| {
                let args = json!({"pattern": pattern, "content": content, "cwd": cwd, "max_results": files});
                let (found, sample) = site.call("search_files", args);
                assert_eq!(found["matches"].as_array().unwrap().len(), files / 10);
                sample
            }
        });
    }
}

fn run_commands(table: &mut Table<'_, Sites<'_>>) {
    table.row("`terminal`, `echo`", |sites, size| {
        answers(sites.get(size), "terminal", json!({"command": "echo hi"}), ("/stdout", "hi\n".into()))
    });
    table.row("`terminal`, 10 commands", |sites, size| {
        let (command, printed) = (vec!["echo hi"; size.of(10)].join(" && "), "hi\n".repeat(size.of(10)));
        answers(sites.get(size), "terminal", json!({ "command": command }), ("/stdout", printed.into()))
    });
    table.row("`terminal`, 100 kB of output", |sites, size| {
        let (site, text) = (sites.get(size), inputs::prose(size.of(100_000)));
        site.pc.write("printed.txt", &text);
        answers(site, "terminal", json!({"command": "cat printed.txt"}), ("/stdout", text.into()))
    });
    table.row("`powershell`", |sites, size| {
        answers(sites.get(size), "powershell", json!({"script": "Get-Date"}), ("/stdout", "Get-Date".into()))
    });
    table.row("`open_in_editor`", |sites, size| {
        let site = sites.get(size);
        site.pc.write("opened.rs", "");
        answers(site, "open_in_editor", json!({"path": "opened.rs", "wait": true}), ("/waited", true.into()))
    });
}

fn keep_jobs(table: &mut Table<'_, Sites<'_>>) {
    table.row("`job_list`", |sites, size| {
        answers(sites.get(size), "job_list", json!({"limit": 50}), ("/count", 50.into()))
    });
    table.row("`job_list`, those running", |sites, size| {
        answers(sites.get(size), "job_list", json!({"state": "running"}), ("/count", 0.into()))
    });
    table.row("`job_status`", |sites, size| {
        answers(sites.get(size), "job_status", json!({"job_id": "old-0"}), ("/state", "exited".into()))
    });
    table.row("`job_logs`, 100 kB", |sites, size| {
        let (site, text) = (sites.get(size), inputs::prose(size.of(100_000)));
        site.pc.write(site.pc.state("desktop-jobs/old-0/stdout.log"), &text);
        let args = json!({"job_id": "old-0", "stream": "stdout", "offset": 0, "limit": text.len()});
        answers(site, "job_logs", args, ("/stdout/content", text.into()))
    });
    // Each round starts a program and ends it, and one of the two calls is timed.
    for timed in ["job_start", "spawn_detached", "job_cancel", "kill_process"] {
        table.row(&format!("`{timed}`"), |sites, size| {
            let site = sites.get(size);
            move |_| {
                let starter = if timed == "spawn_detached" { timed } else { "job_start" };
                let (job, starting) = site.call(starter, json!({"command": "sleep 300"}));
                let pid = job["pid"].as_u64().unwrap() as u32;
                assert!(is_running(pid));
                let (_, ending) = match timed {
                    "kill_process" => site.call(timed, json!({ "pid": pid })),
                    _ => site.call("job_cancel", json!({"job_id": job["job_id"]})),
                };
                wait_until("the job's end", || !is_running(pid));
                if timed == starter { starting } else { ending }
            }
        });
    }
}

fn find_processes(table: &mut Table<'_, Sites<'_>>) {
    table.row("`list_processes`", |sites, size| {
        let site = sites.get(size);
        let args = json!({"filter": format!("daemon --remote {}", site.host.url())});
        answers(site, "list_processes", args, ("/processes/0/pid", site.daemon().0.into()))
    });
    table.row("`find_pid_by_port`", |sites, size| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        move |round| {
            let args = json!({"port": listener.local_addr().unwrap().port()});
            answers(
                sites.get(size),
                "find_pid_by_port",
                args,
                ("/listeners/0/pid", std::process::id().into()),
            )(round)
        }
    });
}

fn use_devices(table: &mut Table<'_, Sites<'_>>) {
    let calls = [
        ("usb_devices", json!({}), "1234:5678"),
        ("usb_run", json!({"executable": "echo", "arguments": ["hi"]}), "hi"),
        ("adb_devices", json!({}), "phone"),
        ("adb_shell", json!({"serial": "phone", "command": "id"}), "shell id"),
        (
            "adb_push",
            json!({"serial": "phone", "source": "app.apk", "destination": "/sdcard/a"}),
            "/sdcard/a",
        ),
        ("adb_install", json!({"serial": "phone", "apk": "app.apk"}), "app.apk"),
        ("adb_logcat", json!({"serial": "phone"}), "logcat"),
    ];
    for (tool, args, printed) in &calls {
        table.row(&format!("`{tool}`"), |sites, size| {
            let site = sites.get(size);
            site.pc.write("app.apk", "");
            move |_| {
                let (result, sample) = site.call(tool, args.clone());
                assert!(result["stdout"].as_str().unwrap().contains(printed), "{result}");
                sample
            }
        });
    }
    table.row("`adb_pull`", |sites, size| {
        let site = sites.get(size);
        move |_| {
            let path = site.pc.write("pulled.txt", "earlier");
            let (_, sample) =
                site.call("adb_pull", json!({"serial": "phone", "source": "/a", "destination": path}));
            assert_eq!(site.pc.read(path), "pulled\n");
            sample
        }
    });
}

/// Checks a copy of a [tree](inputs::tree), and removes it.
fn take_copy(agent: &impl Agent, source: &str, files: usize, copy: &str) {
    let pc = agent.pc();
    for file in (0..files).map(|number| format!("{}/{number}.rs", number / 20)) {
        assert!(pc.read(format!("{copy}/{file}")) == pc.read(format!("{source}/{file}")), "{file} differs");
    }
    fs::remove_dir_all(pc.project.join(copy)).unwrap();
}
