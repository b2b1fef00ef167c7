//! Commands of a host that has folders. `platform/tools` tests each guard; this is the path from the setting.

use serde_json::json;

use crate::harness::{Host, Pc};

#[test]
#[ignore = "needs Landlock"]
fn a_folder_confines_commands_at_once_and_the_advice_for_a_cache_works() {
    let host = Host::start();
    let pc = Pc::paired(&host, "full-access");
    let daemon = pc.start_daemon(&host);
    let cache = pc.write(pc.home.join(".cache/old"), "").with_file_name("");
    let run =
        |command: &str| pc.result(&host, "desktop_terminal", json!({"command": command, "cwd": pc.project}));
    let succeeds = |command: &str| run(command)["exit_code"] == 0;
    let signal = format!("kill -CONT {daemon}");
    let guarded = ["echo x >> ~/.cache/new", "wc ~/.hermes/remote-sessions.json", &signal];
    assert!(guarded.into_iter().all(succeeds));

    pc.run(&["hosts", "folders", "add", "."]).success();

    assert!(succeeds("touch inside") && !guarded.into_iter().any(succeeds));
    let killed = pc.result(&host, "desktop_kill_process", json!({"pid": daemon}));
    assert_eq!(killed["killed"], json!([]));
    assert!(
        run(guarded[0])["sandbox"].as_str().unwrap().ends_with("hermes-relay hosts folders add --cache DIR")
    );

    pc.run(&["hosts", "folders", "add", "--cache", cache.to_str().unwrap()]).success();
    assert!(succeeds(guarded[0]));
}
