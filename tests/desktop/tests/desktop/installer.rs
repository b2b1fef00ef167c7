//! Installing the driver, from a release on loopback and with a stand-in for PowerShell.

use hermes_relay_app::{App, DriverSource};
use hermes_relay_core::computer::driver::Version;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::download::{found, serve};
use crate::stand_in::StandIn;

/// Installs `version` over an old driver. Gives the outcome, and how often an installer was run.
fn install(
    version: &str,
    leaves: Option<&str>,
    tamper: impl FnOnce(&mut Value),
) -> (Result<String, String>, usize) {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let driver = StandIn::install(home.path(), json!({ "version": "0.19.0" }));
    let powershell = StandIn::at(&home.path().join("system"), json!({}));
    let installer = json!({ "script": driver.script(), "version": leaves }).to_string();
    let digest: String = Sha256::digest(&installer).iter().map(|byte| format!("{byte:02X}")).collect();
    let tag = format!("cua-driver-rs-v{version}");
    let mut manifest = json!({
        "schemaVersion": 1, "repository": "trycua/cua", "product": "cua-driver-rs", "version": version, "tag": tag,
        "assets": [{ "name": "install.ps1", "sha256": digest }],
    });
    tamper(&mut manifest);
    let releases = serve(move |path| match path.strip_prefix(&format!("/{tag}/")).unwrap() {
        "release-manifest.json" => found(&manifest.to_string()),
        _ => found(&installer),
    });
    let source = DriverSource { releases, powershell: powershell.program.clone() };

    let installed =
        App::at(home.path().into()).install_driver(&source, Version::find(version).unwrap(), &mut |_| {});

    (
        installed.map(|state| state.version().unwrap().to_string()).map_err(|error| error.to_string()),
        powershell.heard().len(),
    )
}

#[test]
fn a_verified_installer_is_run_and_what_it_leaves_is_checked() {
    assert_eq!(install("0.22.1", None, |_| {}), (Ok("0.22.1".into()), 1));
    assert_eq!(
        install("0.22.1", Some("0.21.0"), |_| {}).0,
        Err("the installer left CUA driver 0.21.0, not 0.22.1".into())
    );
    assert!(install("0.22.1", Some("0.19.0"), |_| {}).0.is_err());
}

#[test]
fn nothing_is_run_from_a_release_that_does_not_check_out() {
    let faults = [
        ("schemaVersion", json!("1")),
        ("repository", json!("someone/cua")),
        ("product", json!("other")),
        ("version", json!("0.21.0")),
        ("tag", json!("latest")),
        ("assets", json!([])),
        ("assets", json!([{ "name": "install.ps1", "sha256": "0".repeat(64) }])),
    ];

    for (field, value) in faults {
        let (outcome, runs) = install("0.22.1", None, |manifest| manifest[field] = value);
        assert!(outcome.is_err_and(|error| error.ends_with("nothing was installed")) && runs == 0, "{field}");
    }
    assert!(matches!(install("0.19.3", None, |_| {}), (Err(_), 0)));
}
