//! The user's editor.

use std::fs;
use std::path::Path;

use hermes_relay_os::process::Force;
use hermes_relay_tools::{EditError, edit_text};
use serde_json::json;

use super::{allowing, install, noted, with_environment};
use crate::bench::{Bench, assert_fails};

const NOTE_ARGUMENTS: &str = r#"printf '%s|' "$@" "$HERMES_RELAY_TOKEN" > arguments"#;

#[test]
fn each_editor_is_given_the_position_its_own_way() {
    with_environment(&[("HERMES_RELAY_TOKEN", "s3cret")], |programs| {
        let mut bench = Bench::new();
        let path = bench.put("-a $(b).txt", "");
        let args = json!({"path": "-a $(b).txt", "line": 7, "wait": true});
        assert_fails(bench.call("open_in_editor", args.clone()), "editor spawn failed: ENOENT");
        for (editor, expected) in [
            ("nano", "PATH||"),
            ("vim", "+7|PATH||"),
            ("subl", "-w|PATH:7:1||"),
            ("code", "--wait|-g|PATH:7:1||"),
        ] {
            install(programs, editor, NOTE_ARGUMENTS);

            let result = bench.call("open_in_editor", args.clone()).unwrap();

            assert_eq!((&result["launcher"], &result["waited"]), (&json!(editor), &json!(true)));
            assert_eq!(bench.text("arguments"), expected.replace("PATH", path.to_str().unwrap()));
        }
    });
}

#[test]
fn visual_comes_first_and_keeps_its_quoted_words() {
    with_environment(&[("VISUAL", r#" "my editor"  --title "a b" "#), ("EDITOR", "vi")], |programs| {
        install(programs, "my editor", NOTE_ARGUMENTS);
        let mut bench = Bench::new();

        let result = bench.call("open_in_editor", json!({"path": ".", "wait": true})).unwrap();

        assert_eq!(result["launcher"], "generic");
        assert_eq!(bench.text("arguments"), format!("--title|a b|{}||", bench.project.display()));
    });
}

#[test]
fn an_editor_is_left_open_when_its_call_ends() {
    with_environment(&[("EDITOR", "slow")], |programs| {
        install(programs, "slow", "echo $$ > editor; exec sleep 300");
        for wait in [false, true] {
            let mut bench = Bench::new();
            bench.restart(allowing(2));

            let result = bench.call("open_in_editor", json!({"path": ".", "wait": wait})).unwrap();

            let editor = noted(&mut bench, "editor");
            assert_eq!((&result["pid"], &result["waited"]), (&json!(editor.pid), &json!(false)));
            editor.signal(Force::Kill).expect("it was still open");
        }
    });
}

#[test]
fn bad_input_is_named() {
    let mut bench = Bench::new();
    for (args, error) in [
        (json!({"path": "nowhere"}), "path does not exist: /"),
        (json!({"path": "nowhere", "line": 0}), r#""line" must be a positive integer"#),
        (json!({"path": "nowhere", "col": "x"}), r#""col" must be a positive integer"#),
    ] {
        assert_fails(bench.call("open_in_editor", args), error);
    }
}

#[test]
fn edited_text_comes_back_unless_the_editor_fails() {
    with_environment(&[("EDITOR", "edit")], |programs| {
        assert!(matches!(edit_text("", ".diff"), Err(EditError::Start { .. })));
        install(programs, "edit", "exit 1");
        assert!(matches!(edit_text("", ".diff"), Err(EditError::Abandoned(_))));

        install(programs, "edit", r#"printf %s "$1" >> "$1""#);
        let edited = edit_text("in ", ".diff").unwrap();

        let path = Path::new(edited.strip_prefix("in ").unwrap());
        assert_eq!(path.extension().unwrap(), "diff");
        assert!(fs::metadata(path.parent().unwrap()).is_err());
    });
}
