//! Remote text stays text.

use hermes_relay_core::text;
use proptest::prelude::*;

const HOSTILE: &str =
    "[a é✓\\[\n\t\r\x00\x07\x1b\x7f\u{85}\u{9b}\u{200b}\u{2028}\u{202e}\u{2066}\"\\\\]{0,24}";

fn acts_on_a_terminal(c: char) -> bool {
    "\r\x00\x07\x1b\x7f\u{85}\u{9b}\u{2028}\u{202e}\u{2066}".contains(c)
}

#[test]
fn ordinary_prose_is_untouched_and_an_approval_hides_nothing() {
    let prose = "Café\t👩\u{200d}💻\nمرحبا";

    assert_eq!(text::prose(prose), prose);
    assert_eq!(text::exact("rm\u{200b} \u{202e}x"), "rm\\u{200b} \\u{202e}x");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_filter_lets_through_what_a_terminal_acts_on(remote in HOSTILE) {
        for shown in [text::prose(&remote), text::line(&remote), text::exact(&remote)] {
            prop_assert!(!shown.contains(acts_on_a_terminal), "{shown:?}");
        }
        prop_assert!(!text::line(&remote).contains('\n'));
    }

    #[test]
    fn splitting_text_across_messages_gains_nothing(first in HOSTILE, second in HOSTILE) {
        let whole = format!("{first}{second}");
        prop_assert_eq!(text::prose(&first) + text::prose(&second), text::prose(&whole));
    }

    #[test]
    fn filtered_json_is_one_harmless_line_with_the_same_meaning(remote in HOSTILE) {
        let value = serde_json::json!({ "text": [remote] });
        let line = text::json(&format!("{value:#}")).into_owned();

        prop_assert!(!line.contains(acts_on_a_terminal) && !line.contains('\n'), "{line:?}");
        prop_assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap(), value);
    }

    #[test]
    fn shortening_cuts_only_what_is_too_long_and_marks_the_cut(remote in HOSTILE, limit in 1..30_usize) {
        let short = text::shorten(&remote, limit);

        prop_assert_eq!(short.chars().count(), remote.chars().count().min(limit));
        prop_assert_eq!(short.ends_with('…'), remote.chars().count() > limit);
        prop_assert!(remote.starts_with(short.trim_end_matches('…')));
    }
}
