use std::fs::File;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::audit::{Entry, Outcome};
use hermes_relay_store::{EvidenceUsage, Retention};

use crate::home::Home;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";

/// Logs a screenshot, and returns the file that it was kept in.
fn screenshot(home: &Home, image: &[u8]) -> Option<String> {
    let outcome = Outcome { screenshot: Some(STANDARD.encode(image)), ..Outcome::default() };
    home.append_audit(&mut [Entry { outcome, ..Entry::default() }]).unwrap();
    let id = home.audit(1).unwrap().remove(0).entry.outcome.screenshot_evidence_id?;
    Some(format!("activity-evidence/{id}.png"))
}

#[test]
fn a_screenshot_is_kept_privately_beside_the_log_and_not_in_it() {
    let home = Home::new();
    let kept = screenshot(&home, PNG).unwrap();
    assert_eq!(std::fs::read(home.path(&kept)).unwrap(), PNG);
    #[cfg(unix)]
    assert_eq!(home.mode(&kept), 0o600);
    assert!(!home.text("desktop-audit.jsonl").contains(&STANDARD.encode(PNG)));
    assert_eq!(screenshot(&home, b"not a png"), None);
}

#[test]
fn at_most_twenty_are_kept() {
    let home = Home::new();
    (0..23).for_each(|_| drop(screenshot(&home, PNG)));
    assert_eq!(home.evidence_usage().unwrap(), EvidenceUsage { count: 20, bytes: 20 * PNG.len() as u64 });
}

#[test]
fn none_outlives_the_retention() {
    let home = Home::new();
    let [old, new] = [(); 2].map(|()| home.path(&screenshot(&home, PNG).unwrap()));
    File::open(&old).unwrap().set_modified(SystemTime::now() - Duration::from_hours(36)).unwrap();
    assert_eq!(home.prune_evidence().unwrap().unwrap().as_secs() / 86_400, 5);

    home.update_settings(|settings| settings.retention = Retention::Day).unwrap();
    assert_eq!((old.exists(), new.exists()), (false, true));
}

#[test]
fn turning_it_off_deletes_our_images_and_nothing_else() {
    let home = Home::new();
    screenshot(&home, PNG).unwrap();
    home.write("activity-evidence/holiday.png", "mine");
    home.update_settings(|settings| settings.keep_screenshots = false).unwrap();

    assert_eq!(screenshot(&home, PNG), None);
    assert_eq!(home.path("activity-evidence").read_dir().unwrap().count(), 1);
    assert_eq!(home.audit(50).unwrap().len(), 2);
}
