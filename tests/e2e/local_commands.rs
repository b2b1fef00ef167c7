//! The commands that need no relay.

use serde_json::json;

use crate::harness::Pc;

#[test]
#[ignore = "needs git"]
fn the_workspace_is_described_and_no_program_of_the_repository_runs() {
    let pc = Pc::new();
    pc.bash(
        r#"set -e; git init -q -b main .; git config user.name sam; git config user.email sam@localhost
        echo one > kept; echo one > changed; git add .; git commit -qm first
        echo '* filter=mine' > .git/info/attributes; echo two > changed; touch -d 2001-01-01 kept; touch new
        git config filter.mine.clean 'touch "$HOME/ran"; cat'; git config filter.mine.required true
        git config core.fsmonitor 'touch "$HOME/ran"; false'"#,
    )
    .success();

    let workspace = &pc.run(&["workspace", "--json"]).success().json()["workspace"];
    assert_eq!([&workspace["repo_name"], &workspace["git_branch"]], ["project", "main"]);
    assert_eq!(workspace["git_status_summary"], json!({"staged": 0, "modified": 1, "untracked": 1}));
    assert!(!pc.home.join("ran").exists());

    pc.bash("git status").success();
    assert!(pc.home.join("ran").exists(), "plain git runs them");
}

#[test]
fn a_git_that_hangs_is_left_out() {
    let pc = Pc::new();
    pc.install("git", "exec sleep 600");

    assert_eq!(pc.run(&["workspace", "--json"]).success().json()["workspace"].get("git_root"), None);
}

#[test]
fn a_plugin_is_installed_and_launched_with_what_is_on_the_path() {
    let mut pc = Pc::new();
    let bin = pc.install("npm", r#"echo "npm $*"; exit 3"#).with_file_name("");
    pc.install("npx", r#"echo "npx $*""#);
    pc.set("PATH", &bin);

    pc.run(&["plugins", "resume"]).success().prints("npx --yes herm-tui -c");
    let report =
        pc.run(&["plugins", "install", "herm", "--json"]).exits(3).says("npm install -g herm-tui").json();
    assert_eq!((&report["ok"], &report["code"]), (&json!(false), &json!(3)));
    pc.run(&["plugins", "launch", "other"]).exits(2);

    pc.set("PATH", "/nowhere").run(&["plugins", "launch"]).exits(1).says("Bun or npm");
}

#[test]
fn bash_completes_commands() {
    let script = r#"source <("$HERMES" completions bash); COMP_WORDS=(hermes-relay sess); COMP_CWORD=1
        $(complete -p hermes-relay | sed 's/.*-F \([^ ]*\).*/\1/') hermes-relay sess hermes-relay; echo "${COMPREPLY[@]}""#;

    assert_eq!(Pc::new().bash(script).success().stdout, "sessions\n");
}

#[test]
fn each_command_gets_a_man_page() {
    let pc = Pc::new();
    pc.run(&["man"]).success().prints(".TH hermes-relay 1");
    pc.run(&["man", "pages"]).success();

    assert!(pc.read("pages/hermes-relay-sessions-kill.1").contains("Its whole name"));
}

#[test]
fn flags_for_every_command_are_taken_anywhere() {
    let pc = Pc::new();
    let flags = ["--remote", "ws://127.0.0.1:1", "-q", "--non-interactive", "--no-color", "--json"];

    for words in [[&flags[..], &["plugins", "list"]].concat(), [&["plugins"], &flags[..], &["list"]].concat()]
    {
        assert_eq!(pc.run(&words).success().json()[0]["command"], "herm");
    }
}

#[test]
fn a_subcommands_flags_may_come_before_it() {
    let pc = Pc::new();

    for line in ["--ttl 7d devices extend 79d2", "devices --ttl 7d extend 79d2", "relay --cancel info queue"]
    {
        pc.run(&line.split(' ').collect::<Vec<_>>()).exits(1).says("no relay is paired");
    }
}

#[test]
fn hermes_debug_shows_an_errors_structure() {
    let mut pc = Pc::new();
    assert!(!pc.run(&["devices"]).exits(1).stderr.contains("NoHost"));

    pc.set("HERMES_DEBUG", "1").run(&["devices"]).exits(1).says("NoHost");
}

#[test]
fn the_logo_has_a_json_form() {
    let pc = Pc::new();
    let json = pc.run(&["logo", "--json"]).success().json();

    pc.run(&["banner"]).success().prints(json["wordmark"].as_str().unwrap());
}
