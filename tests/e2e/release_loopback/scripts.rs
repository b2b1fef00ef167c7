use std::fs;
use std::os::unix::fs::symlink;

use super::server::VERSION;
use super::{Customer, Flaw, NEWER};
use crate::harness::{Host, Process, is_running};

/// Each shell's extension, and its names for the program and the alias.
const SHELLS: [(&str, &str, &str); 2] =
    [("sh", "hermes-relay", "hermes"), ("ps1", "hermes-relay.exe", "hermes.cmd")];

#[test]
#[ignore = "needs minisign and curl"]
fn the_installed_program_is_static_and_passes_the_demo_with_only_the_system_on_its_path() {
    let mut customer = Customer::with_release_installed();
    customer.pc.set("PATH", "/usr/bin:/bin");

    customer.run(&["demo", "--yes"]).success();
    Process::spawn(customer.pc.program("ldd").arg(customer.bin("hermes-relay")))
        .finish()
        .prints("statically linked");
}

#[test]
#[ignore = "needs minisign, curl and pwsh"]
fn the_scripts_install_the_highest_version_or_the_one_named() {
    for (shell, program, _) in SHELLS {
        let mut customer = Customer::new();
        let versions = ["9.0.0-beta.9", NEWER, "9.0.0-beta", "9.0.0-alpha.11", "8.20.0"];
        versions.into_iter().for_each(|version| customer.publish(version));
        let install = |customer: &Customer| {
            customer.script(&format!("install.{shell}"), &[]).success().prints("The signature is good");
            assert_eq!(customer.installed_files(), [program]);
            customer.pc.read(customer.bin(program))
        };
        assert!(install(&customer).contains(NEWER), "{shell}");

        customer.publish("9.0.0");
        assert!(install(&customer).ends_with(" 9.0.0\n"), "{shell}");
        customer.pc.set("HERMES_RELAY_VERSION", "desktop-v8.20.0");
        assert!(install(&customer).contains("8.20.0"), "{shell}");
    }
}

#[test]
#[ignore = "needs minisign, curl and pwsh"]
fn the_scripts_install_no_flawed_release() {
    let both = [Flaw::Checksum, Flaw::ChangedSums, Flaw::Stranger, Flaw::Replayed, Flaw::Unsigned];
    let cases = both.into_iter().flat_map(|flaw| SHELLS.map(|shell| (flaw, shell)));
    for (flaw, (shell, program, _)) in cases.chain([(Flaw::Cut, SHELLS[0]), (Flaw::DoesNotRun, SHELLS[0])]) {
        let customer = Customer::new();
        customer.pc.write(customer.bin(program), "the old version");
        customer.publish_flawed(flaw);

        customer.script(&format!("install.{shell}"), &[]).exits(1).says("Nothing");
        assert_eq!(customer.pc.read(customer.bin(program)), "the old version", "{shell} {flaw:?}");
        assert_eq!(customer.installed_files(), [program], "{shell} {flaw:?}");
    }
}

#[test]
#[ignore = "needs minisign, curl and pwsh"]
fn the_alias_is_opt_in_and_never_touches_another_hermes() {
    for (shell, program, alias) in SHELLS {
        let mut customer = Customer::new();
        let [install, change, uninstall] =
            ["install", "hermes-alias", "uninstall"].map(|name| format!("{name}.{shell}"));
        customer.publish(NEWER);
        customer.script(&install, &[]).success();
        customer.script(&change, &[]).success().prints("alias is disabled");
        customer.script(&change, &["enable"]).success();
        customer.script(&install, &[]).success();
        assert!(customer.bin(alias).exists(), "an update leaves the alias alone");
        customer.pc.set("HERMES_RELAY_HERMES_ALIAS", "disable");
        customer.script(&install, &[]).success();
        assert_eq!(customer.installed_files(), [program]);

        let other = customer.pc.write("real-hermes", "another program");
        symlink(&other, customer.bin(alias)).unwrap();
        customer.script(&change, &["enable"]).exits(1).says("another");
        customer.script(&change, &["disable"]).success().prints("left alone");
        customer.script(&uninstall, &[]).success();
        assert_eq!(customer.installed_files(), [alias]);
        assert_eq!(customer.pc.read(other), "another program");
    }
}

#[test]
#[ignore = "needs minisign and curl"]
fn uninstalling_ends_the_daemon_and_keeps_the_pairings() {
    let (mut customer, host) = (Customer::new(), Host::start());
    customer.pc.set("HERMES_RELAY_HERMES_ALIAS", "enable").install("systemctl", "");
    customer.script("install.sh", &[]).success().prints(VERSION).prints("not on your PATH");
    customer.pc.pair(&host);
    customer.run(&["daemon", "install"]).success();
    let daemon = customer.run(&["daemon", "start", "--json"]).success().json()["pid"].as_u64().unwrap();

    customer.script("uninstall.sh", &["--service"]).success().prints("made by hand");

    assert!(!is_running(daemon.try_into().unwrap()) && !customer.bin("").exists());
    assert!(!customer.pc.exists(customer.pc.home.join(".config/systemd/user/hermes-relay.service")));
    customer.pc.run(&["SAY 1", "--no-tools"]).success();
}

#[test]
#[ignore = "needs minisign, curl and pwsh"]
fn purging_leaves_no_credential() {
    for (shell, ..) in SHELLS {
        let (customer, host) = (Customer::new(), Host::start());
        let pc = &customer.pc;
        pc.pair(&host);
        // As in a folder of dotfiles.
        fs::rename(pc.state("remote-sessions.json"), pc.home.join("sessions")).unwrap();
        symlink(pc.home.join("sessions"), pc.state("remote-sessions.json")).unwrap();
        let refresh =
            pc.read_json(pc.state("relay-client/refresh-tokens.json"))["hosts"][host.url()]["token"].take();
        let secrets = [pc.token(&host), refresh.as_str().unwrap().into()];
        // As a process leaves them that is killed while it writes.
        pc.write(pc.state("remote-sessions.json.0123456789ab.tmp"), secrets[0].as_str());
        pc.write(pc.state("remote-sessions.json.tmp-41-1700000000000"), secrets[0].as_str());
        pc.write(pc.state("relay-client/refresh-tokens.json.0123456789ab.tmp"), secrets[1].as_str());
        let is_stored = |secret: &String| pc.bash(&format!("grep -rqF -e '{secret}' ~")).status.success();
        assert!(secrets.iter().all(is_stored));

        customer.script(&format!("uninstall.{shell}"), &["--purge"]).success().prints("signs out");

        assert!(!secrets.iter().any(is_stored), "{shell}");
    }
}

#[test]
#[ignore = "needs minisign and curl"]
fn the_other_client_is_never_sent_the_uninstallers_words() {
    let customer = Customer::new();
    let other = customer.pc.install("other", r#"[[ $1 == help ]] || touch "$HOME/prompted""#);
    fs::create_dir_all(customer.bin("")).unwrap();
    fs::rename(other, customer.bin("hermes-relay")).unwrap();

    customer.script("uninstall.sh", &[]).success();

    assert!(!customer.pc.exists(customer.pc.home.join("prompted")) && !customer.bin("").exists());
}
