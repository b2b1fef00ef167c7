//! Confining a host to folders, and keeping walks to rules and folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::json;

use crate::harness::{Host, Pc};

/// Under Full Access, with `../project-private/secret` beside the project.
fn serving() -> (Host, Pc) {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    pc.write("../project-private/secret", "needle");
    pc.start_daemon(&host);
    (host, pc)
}

#[test]
fn file_tools_stay_in_the_folders_whatever_the_path_is_called() {
    let (host, pc) = serving();
    symlink("../project-private", pc.project.join("link")).unwrap();
    symlink("../project-private/new", pc.project.join("dangling")).unwrap();
    pc.run(&["hosts", "folders", "add", "."]).success();

    for name in ["../project-private/secret", "link/secret", "link/../project-private/secret", "dangling"] {
        let path = pc.project.join(name);
        for tool in ["desktop_read_file", "desktop_write_file", "desktop_checksum"] {
            let refusal = pc.refusal(&host, tool, json!({"path": path, "content": "x"}));
            assert!(refusal.contains("outside this Hermes host's folders"), "{refusal}");
        }
    }
    fs::hard_link(pc.project.join("link/secret"), pc.project.join("twin")).unwrap();
    pc.result(&host, "desktop_write_file", json!({"path": pc.project.join("twin"), "content": "x"}));

    assert_eq!((pc.read("twin"), pc.read("link/secret")), ("x".into(), "needle".into()));
}

#[test]
fn swapping_a_directory_for_a_link_during_writes_gains_nothing() {
    let (host, pc) = serving();
    pc.run(&["hosts", "folders", "add", "."]).success();
    let [path, real, link] = ["swapped", "real", "link"].map(|name| pc.project.join(name));
    fs::create_dir(&real).unwrap();
    symlink("../project-private", &link).unwrap();
    let (done, device) = (AtomicBool::new(false), pc.device());

    let replies = thread::scope(|scope| {
        let agent = scope.spawn(|| {
            let write = |_| {
                host.call(&device, "desktop_write_file", json!({"path": path.join("secret"), "content": "x"}))
            };
            (0..200).map(write).collect::<Vec<_>>()
        });
        while !done.swap(agent.is_finished(), Ordering::Relaxed) {
            for other in [&real, &link] {
                fs::rename(other, &path).unwrap();
                thread::yield_now();
                fs::rename(&path, other).unwrap();
            }
        }
        agent.join().unwrap()
    });

    assert!(replies.iter().any(|reply| reply["ok"] == false));
    assert_eq!(pc.read("../project-private/secret"), "needle");
}

#[test]
fn walks_leave_out_what_rules_and_folders_withhold() {
    let (host, pc) = serving();
    for name in ["src/open", "src/denied/key", "src/asked/key"] {
        pc.write(name, "needle");
    }
    symlink("../../project-private", pc.project.join("src/link")).unwrap();
    pc.run(&["hosts", "folders", "add", "."]).success();
    pc.run(&["rules", "deny", "read", "src/denied"]).success();
    pc.run(&["rules", "ask", "read", "src/asked"]).success();
    let at = |name| pc.project.join(name);
    let names =
        |name| Vec::from_iter(fs::read_dir(at(name)).unwrap().map(|entry| entry.unwrap().file_name()));

    let found = pc.result(&host, "desktop_search_files", json!({"pattern": "needle", "cwd": at("src")}));
    assert_eq!(found["matches"].as_array().unwrap().len(), 1, "{found}");

    let copy = json!({"source": at("src"), "dest": at("copy"), "dereference": true});
    assert_eq!(pc.result(&host, "desktop_copy_directory", copy)["skipped"].as_array().unwrap().len(), 3);
    assert_eq!(names("copy"), ["open"]);

    fs::remove_file(at("src/link")).unwrap();
    pc.result(&host, "desktop_zip", json!({"source": at("src"), "dest": at("src.zip")}));
    pc.result(&host, "desktop_unzip", json!({"source": at("src.zip"), "dest": at("unpacked")}));
    assert_eq!(names("unpacked/src"), ["open"]);

    for (verdict, dest) in [("deny", "a"), ("ask", "b")] {
        pc.run(&["rules", verdict, "write", &format!("{dest}/src/open")]).success();
        let refusal = pc.refusal(&host, "desktop_unzip", json!({"source": at("src.zip"), "dest": at(dest)}));
        assert!(refusal.contains(&format!("`{verdict} write ")) && !pc.exists(dest), "{refusal}");
    }
}

#[test]
fn a_folder_that_holds_our_state_or_our_binary_is_refused() {
    let (_host, pc) = serving();
    let binary = std::path::Path::new(crate::harness::BINARY).parent().unwrap();

    for folder in ["~", "/", "~/.hermes/relay-client", binary.to_str().unwrap()] {
        pc.run(&["hosts", "folders", "add", folder]).exits(1).says("hermes-relay's own");
    }
    pc.run(&["hosts", "folders", "add", "~"]).says("/.hermes/");
    pc.run(&["hosts", "folders", "add", "missing"]).exits(1).says("not a directory");

    assert_eq!(pc.run(&["hosts", "folders", "--json"]).json()["folders"], json!([]));
}

#[test]
fn removing_the_last_folder_opens_the_machine_and_so_needs_a_yes() {
    let (host, pc) = serving();
    let read = json!({"path": pc.project.join("../project-private/secret")});
    pc.run(&["hosts", "folders", "add", "."]).success();

    pc.run(&["hosts", "folders", "remove", "."]).exits(2).says("--yes");
    pc.refusal(&host, "desktop_read_file", read.clone());

    pc.run(&["hosts", "folders", "remove", ".", "--yes"]).success();
    assert_eq!(pc.result(&host, "desktop_read_file", read), "needle");
}

/// The set-up that `docs/access.md` walks through.
#[test]
#[ignore = "needs Landlock"]
fn an_agent_edits_and_tests_one_project_unasked_and_writes_nothing_outside_it() {
    let host = Host::start();
    let pc = Pc::paired(&host, "ask-every-time");
    let cache = pc.write("../cache/index", "").with_file_name("");
    pc.run(&["hosts", "folders", "add", "."]).success().prints("in a sandbox");
    pc.run(&["hosts", "folders", "add", "--cache", "../cache"]).success();
    pc.run(&["hosts", "capability", "files", "allow", "--yes"]).success();
    pc.run(&["hosts", "capability", "commands", "allow"]).exits(2).says("in a sandbox");
    pc.run(&["hosts", "capability", "commands", "allow", "--yes"]).success();
    pc.start_daemon(&host);
    let run = |line| pc.result(&host, "desktop_terminal", json!({"command": line, "cwd": pc.project}));

    let script = "echo passed > report && echo cached > ../cache/index";
    pc.result(&host, "desktop_write_file", json!({"path": pc.project.join("test.sh"), "content": script}));
    assert_eq!(run("bash test.sh")["exit_code"], 0);
    assert_ne!(run("touch ~/escaped")["exit_code"], 0);
    pc.refusal(&host, "desktop_write_file", json!({"path": cache.join("index"), "content": "x"}));

    assert_eq!((pc.read("report"), pc.read("../cache/index")), ("passed\n".into(), "cached\n".into()));
    assert!(!pc.exists("../home/escaped"));
}
