//! The help, and the command reference that is made from it.

use std::fs;
use std::path::Path;

use crate::harness::Pc;

#[test]
fn the_command_reference_is_up_to_date() {
    let kept = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/commands.md")).unwrap();
    let fresh = Pc::new().run(&["man", "--markdown"]).success().stdout;

    assert!(kept == fresh, "docs/commands.md is stale. Run: cargo run -- man --markdown > docs/commands.md");
}

#[test]
fn every_help_has_an_example() {
    let pc = Pc::new();
    let reference = pc.run(&["man", "--markdown"]).success().stdout;
    let commands: Vec<_> = reference
        .lines()
        .filter_map(|line| line.split_once("# `hermes-relay")?.1.strip_suffix('`'))
        .collect();
    assert!(commands.contains(&" sessions kill"));

    let has_none = |command: &&&str| {
        let words: Vec<_> = command.split_whitespace().chain(["--help"]).collect();
        !pc.run(&words).success().stdout.contains("\nExample")
    };
    assert_eq!(commands.iter().filter(has_none).collect::<Vec<_>>(), [&""; 0]);
}
