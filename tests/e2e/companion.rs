//! Installing the Hermes plugin. `companion/test_plugin.py` runs what is installed.

use std::fs;

use serde_json::{Value, json};

use crate::harness::Pc;

const CONFIG: &str = "# Mine.\nmodel: m # the best\nplugins:\n  enabled:\n    - hermes-relay\n";
const PLUGIN: &str = "plugins/hermes-relay-companion";

fn hermes_host(config: &str) -> Pc {
    let mut pc = Pc::new();
    pc.write("config.yaml", config);
    let home = pc.project.clone();
    pc.set("HERMES_HOME", home);
    pc
}

fn status(pc: &Pc) -> [Value; 3] {
    let report = pc.run(&["companion", "--json"]).success().json();
    ["installed", "current", "enabled"].map(|name| report[name].clone())
}

#[test]
fn install_adds_one_line_to_the_config_and_uninstall_leaves_it_as_it_was() {
    let pc = hermes_host(CONFIG);
    assert_eq!(status(&pc), [false, false, false]);

    pc.run(&["companion", "install"]).success().prints("Restart Hermes");
    pc.write(format!("{PLUGIN}/tools.json"), "[]");
    assert_eq!(status(&pc), [true, false, true]);
    pc.run(&["companion", "install"]).success();

    assert_eq!(status(&pc), [true, true, true]);
    assert_eq!(pc.read("config.yaml"), CONFIG.replace("    - ", "    - hermes-relay-companion\n    - "));
    assert_eq!(pc.read_json(format!("{PLUGIN}/tools.json"))[0]["name"], json!("desktop_autopilot"));

    pc.write(format!("{PLUGIN}/__pycache__/__init__.pyc"), "");
    pc.run(&["companion", "uninstall"]).success();
    pc.run(&["companion", "uninstall"]).success();
    assert_eq!((pc.read("config.yaml").as_str(), pc.exists(PLUGIN)), (CONFIG, false));
}

#[test]
fn a_config_that_cannot_be_edited_safely_is_kept_and_the_user_is_told_what_to_add() {
    for (config, cause) in
        [("plugins: [\n", "is not valid YAML"), ("plugins: all\n", "safely"), (CONFIG, "read-only")]
    {
        let pc = hermes_host(config);
        let path = pc.project.join("config.yaml");
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(config == CONFIG);
        fs::set_permissions(path, permissions).unwrap();

        pc.run(&["companion", "install"]).exits(1).says(cause).says("Add hermes-relay-companion to the list");

        assert_eq!(pc.read("config.yaml"), config);
        assert_eq!(status(&pc)[1], true);
    }
}

#[test]
fn a_plugin_that_the_user_has_disabled_stays_so() {
    let pc = hermes_host("plugins:\n  disabled: [hermes-relay-companion]\n");

    pc.run(&["companion", "install"]).success().prints("hermes plugins enable hermes-relay-companion");

    assert_eq!(status(&pc), [true, true, false]);
}

#[test]
fn a_computer_with_no_hermes_gets_nothing_written() {
    let pc = hermes_host(CONFIG);

    pc.run(&["companion", "install", "--hermes-home", "elsewhere"])
        .exits(1)
        .says("Run this on the Hermes host");

    assert!(!pc.exists("elsewhere") && !pc.exists(PLUGIN));
}

#[cfg(unix)]
#[test]
fn a_linked_config_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let pc = Pc::new();
    let kept = pc.write("dotfiles/hermes.yaml", CONFIG);
    fs::set_permissions(&kept, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir_all(pc.home.join(".hermes")).unwrap();
    symlink(&kept, pc.state("config.yaml")).unwrap();

    pc.run(&["companion", "install"]).success();

    assert!(pc.state("config.yaml").is_symlink() && pc.read(&kept).contains("companion"));
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
