use super::Markdown;

/// Each style as `<code>`, and its end as `</>`.
fn legible(painted: &str) -> String {
    let mut pieces = painted.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| all + "<" + &piece.replacen('m', ">", 1)).replace("<0>", "</>")
}

fn render(text: &str) -> String {
    let mut markdown = Markdown::default();
    legible(&(markdown.push(text) + &markdown.finish()))
}

#[test]
fn blocks_and_spans_lose_their_marks_and_gain_a_style() {
    assert_eq!(render("## Plan"), "<1><4>Plan</>\n");
    assert_eq!(
        render("  - **Run** `cargo test`, *now*"),
        "  <2>• </><1>Run</> <36>cargo test</>, <3>now</>\n"
    );
    assert_eq!(
        render("> see [the docs](https://x.example)"),
        "<2>▎ </>see <4>the docs</><2> (https://x.example)</>\n"
    );
}

#[test]
fn what_only_looks_like_markup_is_left_alone() {
    for line in [
        "2 * 3 * 4 and a*b",
        "snake_case_name in ~/src",
        "#hashtag -5 [x] a[0]",
        "an `unclosed tick",
        "| alone",
    ] {
        assert_eq!(render(line), format!("{line}\n"));
    }
}

#[test]
fn code_is_verbatim_and_diffs_are_coloured() {
    assert_eq!(render("```sh\n# **no**\n```\nok"), "<2>```sh</>\n<36># **no**</>\n<2>```</>\nok\n");
    assert_eq!(render("```diff\n-a\n+b\n c\n```"), "<2>```diff</>\n<31>-a</>\n<32>+b</>\n c\n<2>```</>\n");
    assert_eq!(
        render("@@ -1 +1 @@\n-a\n+b\nSo:\n- c"),
        "<36>@@ -1 +1 @@</>\n<31>-a</>\n<32>+b</>\nSo:\n<2>• </>c\n"
    );
}

#[test]
fn a_table_is_aligned_by_what_is_seen() {
    assert_eq!(
        render("| name | n |\n|---|--:|\n| `日本語` | 10 |\nend"),
        "<1>name</>     <1>n</>\n<2>──────  ──</>\n<36>日本語</>  10\nend\n"
    );
}

#[test]
fn plain_words_and_closed_spans_are_shown_before_their_line_ends() {
    let mut markdown = Markdown::default();
    assert_eq!(markdown.push("Hello, wor"), "Hello, wor");
    assert_eq!(markdown.push("ld **very "), "ld ");
    assert_eq!(legible(&markdown.push("much** so")), "<1>very much</> so");
}

#[test]
fn an_entity_cannot_become_an_escape_sequence() {
    assert!(!Markdown::default().push("*&#27;]0;x&#7;* [a](&#27;]0;x) \n").contains("\x1b]"));
}

#[test]
fn no_letter_is_lost_however_the_marks_fall() {
    let marks =
        ["*", "**", "_", "`", "```", "~", "#", "-", "|", ">", "[", "]", "\\", "@@ -", " ", "\n", "é", "é"];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let pieces: Vec<_> = (0..random.usize(..20)).map(|_| marks[random.usize(..marks.len())]).collect();
        let mut markdown = Markdown::default();
        let shown = pieces.iter().map(|piece| markdown.push(piece)).collect::<String>() + &markdown.finish();
        assert_eq!(shown.matches('é').count(), pieces.concat().matches('é').count(), "{pieces:?}");
    }
}

#[test]
fn a_long_run_of_marks_or_blanks_reads_like_a_short_one() {
    let [blanks, dashes] = [" ", "-"].map(|mark| mark.repeat(200_000));
    assert_eq!(render(&dashes), render("---"));
    assert_eq!(render(&format!("{blanks}- *a*")), blanks.clone() + &render("- *a*"));
    assert_eq!(render(&format!("|a{blanks}|\n|{dashes}|\n|b|")), render("|a|\n|-|\n|b|"));
    assert_eq!(render(&format!("```\n{blanks}a\n```")), format!("<2>```</>\n<36>{blanks}a</>\n<2>```</>\n"));
}

#[test]
fn one_huge_cell_does_not_widen_every_row() {
    let table = format!("|a|b|\n|-|-|\n|{}|c|\n{}", "x".repeat(10_000), "|d|e|\n".repeat(100));
    let shown = render(&table);
    assert!(shown.len() < 40_000 && shown.contains(&format!("{}  c\n", "x".repeat(10_000))));
}
