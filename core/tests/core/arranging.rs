//! Which windows a layout means, and where it puts them.

use hermes_relay_core::autopilot::layout::{Layout, LayoutWindows, Managed, candidates};
use hermes_relay_core::computer::{Point, Rect, Window};
use hermes_relay_core::tools::Tool;
use proptest::prelude::*;
use serde_json::{Value, json};

fn window(title: &str, executable: &str) -> Managed {
    let window = Window { title: title.into(), executable: executable.into(), ..Window::default() };
    Managed { window, bounds: Rect { x: 0, y: 0, width: 400, height: 300 }, ..Managed::default() }
}

fn pick<const N: usize>(queries: [&str; N], open: &[Managed]) -> Vec<Option<usize>> {
    LayoutWindows { layout: Layout::Split, windows: queries.map(Into::into).into() }.pick(open)
}

#[test]
fn a_query_takes_the_first_unused_window_whose_title_holds_it() {
    let open =
        [window("Report - Writer", ""), window("ÁRBOL report", ""), window("Microsoft\u{200b} Edge", "")];

    assert_eq!(pick(["REPORT", "report", "report"], &open), [Some(0), Some(1), None]);
    assert_eq!(pick(["microsoft edge", "nothing", "árbol"], &open), [Some(2), None, Some(1)]);
}

#[test]
fn an_app_is_found_by_its_name_in_either_language() {
    let open = [
        window("Calc notes, a swordfish", "viewer"),
        window("Calculadora", "ApplicationFrameHost.exe"),
        window("todo.txt", "gedit"),
        window("Daft Punk", "Spotify.exe"),
        window("Inbox", "thunderbird"),
    ];

    assert_eq!(pick(["calculator", "bloc de notas"], &open), [Some(1), Some(2)]);
    assert_eq!(pick(["spotify", "Thunderbird", "winword"], &open), [Some(3), Some(4), None]);
    assert_eq!(pick(["notepad", "todo"], &open), [None, Some(2)]);
}

#[test]
fn a_long_title_is_matched_as_it_was_told() {
    let open = [window(&"long\n".repeat(100), "")];

    assert_eq!(pick([&open[0].title()], &open), [Some(0)]);
}

#[test]
fn specks_sensitive_windows_and_approvals_are_no_candidates() {
    let speck = Managed { bounds: Rect { x: 0, y: 0, width: 400, height: 10 }, ..window("Helper", "") };
    let open = [
        speck,
        window(" ", "untitled"),
        window("Vault", "keepassxc"),
        window("Hermes-Relay: approval", ""),
        window("Q3 payroll", ""),
        window("Notes", ""),
    ];

    assert_eq!(candidates(open.into(), &["Payroll".into()]), [window("Notes", "")]);
}

#[test]
fn bad_arguments_are_refused_with_their_codes() {
    let code = |args: Value| {
        let error = LayoutWindows::parse(&args.as_object().unwrap().clone().into()).unwrap_err();
        error.0.split(':').next().unwrap().to_owned()
    };

    assert_eq!(code(json!({ "layout": "cascade", "windows": ["a"] })), "invalid_layout");
    for windows in [json!(null), json!([]), json!("a"), json!(["a", " "]), json!([1]), json!(vec!["a"; 17])] {
        assert_eq!(code(json!({ "layout": "grid", "windows": windows })), "invalid_windows");
    }
}

#[test]
fn the_last_column_and_row_take_the_remainder() {
    let area = Rect { x: -100, y: 30, width: 1001, height: 701 };
    let tiles = |layout: Layout| {
        Vec::from_iter(layout.tiles(3, area).unwrap().iter().map(|it| (it.x, it.y, it.width, it.height)))
    };

    assert_eq!(tiles(Layout::Split), [(-100, 30, 333, 701), (233, 30, 333, 701), (566, 30, 335, 701)]);
    assert_eq!(tiles(Layout::Grid), [(-100, 30, 500, 350), (400, 30, 501, 350), (-100, 380, 500, 351)]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn tiles_stay_inside_and_apart_and_a_full_layout_leaves_no_gap(
        (x, y, width, height) in (-9000..9000, -9000..9000, 16u32..9000, 16u32..9000),
        count in 1usize..=16,
        layout in prop::sample::select(&[Layout::Split, Layout::Grid]),
    ) {
        let area = Rect { x, y, width, height };
        let tiles = layout.tiles(count, area).unwrap();

        prop_assert_eq!(tiles.len(), count);
        for tile in &tiles {
            prop_assert_eq!(area.union(*tile), area);
            for corner in [Point { x: tile.x, y: tile.y }, Point { x: tile.right() - 1, y: tile.bottom() - 1 }] {
                prop_assert_eq!(tiles.iter().filter(|other| other.contains(corner)).count(), 1);
            }
        }
        let is_full = layout == Layout::Split || [1, 2, 4, 6, 9, 12, 16].contains(&count);
        prop_assert_eq!(tiles.iter().map(|it| it.width * it.height).sum::<u32>() == width * height, is_full);
    }

    #[test]
    fn no_window_is_picked_twice_and_none_that_fits_is_passed_over(
        titles in prop::collection::vec("[ab]{1,3}", 0..6),
        queries in prop::collection::vec("[ab]{1,2}", 1..6),
    ) {
        let open = Vec::from_iter(titles.iter().map(|title| window(title, "")));
        let picked = LayoutWindows { layout: Layout::Grid, windows: queries.clone() }.pick(&open);

        for (at, (query, index)) in queries.iter().zip(&picked).enumerate() {
            match index {
                Some(index) => prop_assert!(titles[*index].contains(query) && !picked[..at].contains(&Some(*index))),
                None => prop_assert!((0..open.len()).all(|it| picked.contains(&Some(it)) || !titles[it].contains(query))),
            }
        }
    }
}
