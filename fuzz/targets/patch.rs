//! Two texts with a line of `====` between them: a file and a diff, and also a file before and after.
#![no_main]

use hermes_relay_core::patch::{self, PatchError};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((file, second)) = input.split_once("====\n") else { return };
    any_diff_invents_nothing(file, second);
    a_true_diff_gives_the_new_file(file, second);
});

fn any_diff_invents_nothing(file: &str, diff: &str) {
    match (patch::apply(diff, None), patch::apply(diff, Some(b""))) {
        (Err(PatchError::NoFile), _) => {}
        (missing, empty) => assert_eq!(missing, empty),
    }
    let Ok(patched) = patch::apply(diff, Some(file.as_bytes())) else { return };
    assert_eq!(patch::validate(diff), Ok(()));
    assert!(patched.hunks > 0);
    let patched = String::from_utf8(patched.content).expect("a patch split a character");

    let marked = |sign| diff.lines().filter_map(move |line| line.strip_prefix(sign));
    let count = |lines: &mut dyn Iterator<Item = &str>, wanted| lines.filter(|l| bare(l) == wanted).count();
    for line in patched.lines().chain(file.lines()).map(bare).filter(|line| !line.is_empty()) {
        let (before, after) = (count(&mut file.lines(), line), count(&mut patched.lines(), line));
        assert!(after <= before + count(&mut marked('+'), line), "{line:?} came from nowhere");
        assert!(before <= after + count(&mut marked('-'), line), "{line:?} was lost");
    }
}

fn a_true_diff_gives_the_new_file(old: &str, new: &str) {
    // A file keeps its byte-order mark unless the diff shows it, and an empty diff is an error.
    if old == new || old.contains('\u{feff}') {
        return;
    }
    let diff = diffy::create_patch(old, new).to_string();
    let patched =
        patch::apply(&diff, Some(old.as_bytes())).unwrap_or_else(|error| panic!("{error}: {diff:?}"));
    assert_eq!(String::from_utf8_lossy(&patched.content), new, "{diff:?}");
}

/// A line without what follows the file's own conventions.
fn bare(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end_matches('\r')
}
