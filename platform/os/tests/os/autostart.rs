use std::path::Path;

use hermes_relay_os::autostart::Autostart;

#[test]
fn an_item_is_off_until_it_is_registered_and_after_it_is_removed() {
    let (home, name) = (tempfile::tempdir().unwrap(), format!("HermesRelayTest{}", std::process::id()));
    let (item, other) = (Autostart::new(home.path(), &name), Autostart::new(home.path(), "HermesRelayOther"));
    assert!(!item.is_registered().unwrap());

    item.register(&home.path().join("a program"), &["daemon", "start"]).unwrap();
    assert!(item.is_registered().unwrap() && !other.is_registered().unwrap());

    item.unregister().unwrap();
    item.unregister().unwrap();
    assert!(!item.is_registered().unwrap());
    assert!(item.register(Path::new("program"), &["two\nlines"]).is_err());
    assert!(!item.is_registered().unwrap());
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs gio"]
fn the_desktop_starts_the_program_with_exactly_its_arguments() {
    use std::{fs, process::Command};

    let home = tempfile::tempdir().unwrap();
    let (entry, out) = (home.path().join(".config/autostart/Test.desktop"), home.path().join("out"));
    let odd = r#"a "b" 'c' \d $HOME `e` 100%f ; 日本"#;
    let arguments = ["-c", r#"printf '%s|' "$@" > "$0""#, out.to_str().unwrap(), odd, ""];
    let item = Autostart::new(home.path(), "Test");
    item.register(Path::new("/bin/sh"), &arguments).unwrap();

    // The program inherits gio's output, so this returns once both have ended.
    let launch = Command::new("gio").arg("launch").arg(&entry).output().unwrap();
    assert!(launch.status.success(), "{launch:?}");
    assert_eq!(fs::read_to_string(out).unwrap(), format!("{odd}||"));

    fs::write(&entry, fs::read_to_string(&entry).unwrap() + "Hidden=true\n").unwrap();
    assert!(!item.is_registered().unwrap());
}
