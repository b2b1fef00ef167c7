//! PowerShell scripts.

use std::path::Path;

use serde_json::{Value, json};

use super::with_environment;
use crate::bench::{Bench, assert_fails};

fn run(bench: &mut Bench, script: &str) -> Value {
    bench.call("powershell", json!({"script": script})).unwrap()
}

#[test]
fn a_missing_powershell_is_named() {
    with_environment(&[], |_| {
        let mut bench = Bench::new();
        for (prefer, error) in [
            ("auto", "no PowerShell on PATH (tried pwsh)"),
            ("pwsh", "pwsh requested but not on PATH"),
            ("powershell", "only available on Windows"),
            ("cmd", r#""prefer" must be"#),
        ] {
            assert_fails(bench.call("powershell", json!({"script": "1", "prefer": prefer})), error);
        }
    });
}

#[test]
#[ignore = "needs pwsh"]
fn a_script_keeps_its_header_and_its_characters_and_leaves_no_file() {
    let script = "using namespace System.IO\r\nparam($Name = 'wörld €')\r\n\
        \"$Name\"; $PSCommandPath; stat -c %a $PSCommandPath; [pscustomobject]@{Column = 'cell'}";

    let result = run(&mut Bench::new(), &format!("\u{feff}{script}"));

    let lines: Vec<_> = result["stdout"].as_str().unwrap().lines().filter(|line| !line.is_empty()).collect();
    assert_eq!([lines[0], lines[2], lines[3], lines[5]], ["wörld €", "600", "Column", "cell"], "{result}");
    assert!(!Path::new(lines[1]).parent().unwrap().exists());
    assert_eq!((&result["shell"], &result["exit_code"]), (&json!("pwsh"), &json!(0)));
}

#[test]
#[ignore = "needs pwsh"]
fn the_exit_code_is_the_scripts_own_or_else_the_last_programs() {
    let mut bench = Bench::new();
    for (script, code, stdout) in [
        ("bash -c 'exit 3'; 'on'", 3, "on\n"),
        ("bash -c 'exit 3'; exit 0", 0, ""),
        ("'before'; exit 5", 5, "before\n"),
        ("Get-Item nowhere; No-Such-Command; 1/0; 'on'", 0, "on\n"),
        ("throw 'no'; 'on'", 1, ""),
        ("if (", 1, ""),
        ("param([Parameter(Mandatory)] $Name) 'on'", 1, ""),
    ] {
        let result = run(&mut bench, script);
        assert_eq!(
            (&result["exit_code"], &result["stdout"]),
            (&json!(code), &json!(stdout)),
            "{script}: {result}"
        );
        assert!(!result["stderr"].as_str().unwrap().contains('\x1b'), "{result}");
    }
}
