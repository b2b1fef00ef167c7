use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{PatchError, apply};

fn patched(file: &str, diff: &str) -> String {
    String::from_utf8(apply(diff, Some(file.as_bytes())).unwrap().content).unwrap()
}

fn refusal(file: &str, diff: &str) -> String {
    let error = apply(diff, Some(file.as_bytes())).unwrap_err().to_string();
    error.strip_prefix("patch did not apply cleanly: ").unwrap().into()
}

/// Few distinct lines, so that files share many, and most of them look like a diff's own syntax.
fn file() -> impl Strategy<Value = String> {
    let texts =
        ["", "a", "b", " ", "-- a", "++ b", "@@ -1 +1 @@", "\\ No", "diff --git a b", "\u{feff}a", "\r"];
    let line = (prop::sample::select(texts.to_vec()), prop::sample::select(vec!["\n", "\n", "\r\n", ""]));
    prop::collection::vec(line, 0..24).prop_map(|lines| lines.iter().flat_map(|&(a, b)| [a, b]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn applying_the_diff_of_two_files_gives_the_second(old in file(), new in file(), context in 1..4usize) {
        prop_assume!(old != new);
        let diff = diffy::DiffOptions::new().set_context_len(context).create_patch(&old, &new).to_string();
        prop_assert_eq!(patched(&old, &diff), new, "{:?}", diff);
    }

    #[test]
    fn a_diff_meant_for_another_file_never_panics(old in file(), new in file(), other in file(), cut in 0..400usize) {
        let diff = diffy::create_patch(&old, &new).to_string();
        let result = apply(&diff[..diff.floor_char_boundary(cut)], Some(other.as_bytes()));
        prop_assert_ne!(result, Err(PatchError::NoFile));
    }
}

#[test]
fn a_misplaced_hunk_applies_where_it_alone_matches() {
    assert_eq!(patched("a\nb\nc\n", "@@ -40,2 +40,2 @@\n b\n-c\n+C\n"), "a\nb\nC\n");
    assert_eq!(patched("a\nb\nc\n", "@@ -3 +3 @@\n-c\n+C\n@@ -2 +2 @@\n-a\n+A\n"), "A\nb\nC\n");
}

#[test]
fn a_hunk_that_matches_in_several_places_needs_its_line_right() {
    assert_eq!(patched("a\nb\na\n", "@@ -3 +3 @@\n-a\n+A\n"), "a\nb\nA\n");
    assert_eq!(
        refusal("a\nb\na\n", "@@ -2 +2 @@\n-a\n+A\n"),
        "hunk @@ -2,1 @@ context mismatch at line 2 (it matches in several other places; add context)"
    );
}

#[test]
fn a_hunk_with_no_old_lines_inserts_after_its_line() {
    assert_eq!(patched("a\nb\n", "@@ -1,0 +2 @@\n+x\n"), "a\nx\nb\n");
    assert_eq!(patched("a", "@@ -1,0 +2 @@\n+x\n"), "a\nx\n");
    assert_eq!(apply("@@ -0,0 +1 @@\n+x\n", None).unwrap().content, b"x\n");
    assert_eq!(apply("@@ -1 +1 @@\n-a\n+x\n", None), Err(PatchError::NoFile));
}

#[test]
fn the_file_keeps_its_line_endings_mark_and_other_bytes() {
    let diff = "@@ -1,2 +1,3 @@\n-a\n+x\n+y\n b\n";
    assert_eq!(patched("\u{feff}a\r\nb\r\n", diff), "\u{feff}x\r\ny\r\nb\r\n");
    assert_eq!(patched("a\nb\n", &format!("\u{feff}{}", diff.replace('\n', "\r\n"))), "x\ny\nb\n");
    assert_eq!(apply(diff, Some(b"a\nb\n\xff\xfe\n")).unwrap().content, b"x\ny\nb\n\xff\xfe\n");
    assert_eq!(patched("a\r\nb", "@@ -2 +2,2 @@\n-b\n+x\n+y\n"), "a\r\nx\r\ny\r\n");
}

#[test]
fn only_the_marker_removes_the_last_line_ending() {
    const MARKER: &str = "\\ No newline at end of file\n";
    assert_eq!(patched("a\n", "@@ -1 +1 @@\n-a\n+b"), "b\n");
    assert_eq!(patched("a\n", &format!("@@ -1 +1 @@\n-a\n+b\n{MARKER}")), "b");
    assert_eq!(patched("a\nx\na", &format!("@@ -1 +1 @@\n-a\n{MARKER}+b\n")), "a\nx\nb\n");
}

#[test]
fn an_empty_line_in_a_hunk_is_empty_context() {
    assert_eq!(patched("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n"), "a\n\nc\n");
}

#[test]
fn a_diff_that_does_not_fit_says_why() {
    let one = "--- a\n+++ a\n@@ -1 +1 @@\n-a\n+x\n";
    for (diff, problem) in [
        ("replace a with x", "no hunks found in patch"),
        ("@@ -9 +9 @@\n-z\n+x\n", "hunk @@ -9,1 @@ out of range (file has 2 lines)"),
        ("@@ -9,0 +9 @@\n+x\n", "hunk @@ -9,0 @@ out of range (file has 2 lines)"),
        ("@@ -1,2 +1,2 @@\n a\n-z\n+x\n", "hunk @@ -1,2 @@ context mismatch at line 2"),
        ("@@ -1,2 +1,2 @@\n-a\n+x\n", "hunk @@ -1,2 @@ has fewer lines than its header counts"),
        ("@@ -1 +1 @@\n-a\n+x\n+y\n", "hunk @@ -1,1 @@ has more lines than its header counts"),
        ("@@ -1 +1 @@\n-a\n+x\n b\n+y\n", "hunk @@ -1,1 @@ has more lines than its header counts"),
        ("@@ -1 +1 @@\n-a\n+x\n@@ -1,2 +1 @@\n-a\n b\n", "hunk @@ -1,2 @@ overlaps another hunk"),
        (&one.repeat(2), "the diff covers several files; send one call for each"),
        (
            &format!("diff --git a/p b/q\nrename from p\nrename to q\ndiff --git a/a b/a\n{one}"),
            "the diff covers several files; send one call for each",
        ),
    ] {
        assert_eq!(refusal("a\nb\n", diff), problem, "{diff}");
    }
}

#[test]
fn a_diff_that_applies_is_valid_with_its_last_line_feed_trimmed() {
    let diff = "@@ -1,2 +1,2 @@\r\n-a\r\n+b\r\n\r";

    assert_eq!(super::apply(diff, Some(b"a\r\n\r\n")).unwrap().content, b"b\r\n\r\n");
    assert_eq!(super::validate(diff), Ok(()));
}

#[test]
fn a_utf16_file_is_patched_as_the_text_that_it_reads_as() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(order).collect() };
        let file = encoded("\u{feff}é\r\nb\r\n");
        let patched = |diff| apply(diff, Some(&file)).unwrap().content;

        assert_eq!(patched("@@ -1 +1 @@\n-é\n+😀\n"), encoded("\u{feff}😀\r\nb\r\n"));
        assert_eq!(patched("@@ -0,0 +1 @@\n+a\n"), encoded("\u{feff}a\r\né\r\nb\r\n"));
        let torn = apply("@@ -0,0 +1 @@\n+a\n", Some(&file[..3])).unwrap_err();
        assert!(torn.to_string().ends_with("is not valid UTF-16"), "{torn}");
    }
}

#[test]
fn a_diff_that_creates_its_file_is_not_added_to_one_that_exists() {
    let diff = "--- /dev/null\t1970-01-01\n+++ b/a\n@@ -0,0 +1 @@\n+x\n";
    assert_eq!(patched("", diff), "x\n");
    assert_eq!(refusal("x\n", diff), "the diff creates the file, but it exists and is not empty");
    assert_eq!(patched("a\n", &diff.replace("/dev/null", "a/a")), "x\na\n");
}

#[test]
fn another_library_turns_the_old_text_into_the_new_with_our_diff() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines = ["a\n", "b\n", "c\r\n", "\n", "-- d\n", "e\n", "f\n", "g\rh\n"];
    for _ in 0..2000 {
        let mut new: Vec<_> = (0..random.usize(..40)).map(|_| lines[random.usize(..lines.len())]).collect();
        let mut old = new.concat();
        for _ in 0..random.usize(..4) {
            let start = random.usize(..=new.len());
            let replaced = start..random.usize(start..=new.len().min(start + 3));
            new.splice(replaced, ["x\n", "a\n"].into_iter().take(random.usize(..3)));
        }
        let mut new = new.concat();
        [&mut old, &mut new].into_iter().filter(|_| random.u8(..4) == 0).for_each(|text| text.push('z'));

        let diff = super::hunks(&old, &new);
        let parsed = diffy::Patch::from_str(&diff).unwrap();
        assert_eq!(diffy::apply(&old, &parsed).unwrap(), new, "{diff}");
        for hunk in parsed.hunks() {
            // That library would find a hunk wherever it is, so the numbers are checked here.
            let is_old = |line: &&diffy::Line<'_, str>| !matches!(line, diffy::Line::Insert(_));
            let (diffy::Line::Context(text) | diffy::Line::Delete(text) | diffy::Line::Insert(text)) =
                hunk.lines().iter().find(is_old).unwrap_or(&diffy::Line::Context(""));
            let there = old.split_inclusive('\n').nth(hunk.old_range().start().saturating_sub(1));
            assert_eq!(there.unwrap_or_default(), *text, "{diff}");
        }
    }
}

#[test]
fn our_diff_is_spelled_as_diff_spells_it() {
    assert_eq!(super::hunks("", "a"), "@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n");
    assert_eq!(
        super::hunks("1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\n6\n"),
        "@@ -2,5 +2,4 @@\n 2\n 3\n 4\n-5\n 6\n"
    );
    assert_eq!(super::hunks("a\n", "a\n"), "");
}
