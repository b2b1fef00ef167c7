//! Where the overlay puts a new window, in pixels.

use crate::computer::Rect;

/// The place for a window of this size: the first, from the top right of `area`, that keeps `gap` from its edges and
/// from all that is `taken`. With none free, it is the one that covers least, and never another's very corner.
pub fn free_spot(area: Rect, width: u32, height: u32, taken: &[Rect], gap: u32) -> Rect {
    let (room, gap) = (grown(area, -(gap as i32)), gap as i32);
    let mut lefts: Vec<_> = taken.iter().map(|it| it.x - gap - width as i32).chain([room.right()]).collect();
    let mut tops: Vec<_> = taken.iter().map(|it| it.bottom() + gap).chain([room.y]).collect();
    lefts.sort_unstable_by(|a, b| b.cmp(a));
    tops.sort_unstable();
    let beside = lefts.iter().flat_map(|&x| tops.iter().map(move |&y| (x, y)));
    let cascaded = taken.iter().map(|it| (it.x - 2 * gap, it.y + 2 * gap));
    let spots = beside.chain(cascaded).map(|(x, y)| kept_in(room, Rect { x, y, width, height }));
    let cost = |spot: &Rect| {
        let hides_one = taken.iter().any(|it| (it.x, it.y) == (spot.x, spot.y));
        (hides_one, taken.iter().map(|it| overlap(grown(*it, gap), *spot)).sum::<u64>())
    };
    spots.min_by_key(cost).expect("the top right is always tried")
}

/// The orb's place, at the bottom right.
pub fn corner(area: Rect, width: u32, height: u32, gap: u32) -> Rect {
    kept_in(grown(area, -(gap as i32)), Rect { x: area.right(), y: area.bottom(), width, height })
}

/// `window`, moved no further than brings it into `area`. Of one that is too large, the top left stays in view.
pub fn kept_in(area: Rect, window: Rect) -> Rect {
    let x = window.x.min(area.right() - window.width as i32).max(area.x);
    let y = window.y.min(area.bottom() - window.height as i32).max(area.y);
    Rect { x, y, ..window }
}

fn grown(Rect { x, y, width, height }: Rect, by: i32) -> Rect {
    let (width, height) = (width.saturating_add_signed(2 * by), height.saturating_add_signed(2 * by));
    Rect { x: x - by, y: y - by, width, height }
}

fn overlap(a: Rect, b: Rect) -> u64 {
    let [across, down] = [a.right().min(b.right()) - a.x.max(b.x), a.bottom().min(b.bottom()) - a.y.max(b.y)];
    across.max(0) as u64 * down.max(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    const AREA: Rect = Rect { x: -1920, y: 30, width: 1920, height: 1050 };

    #[test]
    fn panels_fill_columns_from_the_right_clear_of_the_orb_and_then_cover_little() {
        let mut taken = vec![corner(AREA, 150, 48, 16)];
        for _ in 0..12 {
            taken.push(free_spot(AREA, 480, 320, &taken, 16));
        }

        let corners: Vec<_> = taken.iter().map(|spot| (spot.x, spot.y)).collect();
        assert_eq!(corners[..4], [(-166, 1016), (-496, 46), (-496, 382), (-662, 718)]);
        for (index, spot) in taken.iter().enumerate() {
            let covered: u64 = taken[..index].iter().map(|other| overlap(*other, *spot)).sum();
            assert_eq!(AREA.union(*spot), AREA);
            assert!(if index < 10 { covered == 0 } else { covered < 480 * 320 / 2 }, "{index}: {covered}");
        }
    }

    #[test]
    fn on_a_small_screen_no_panel_lies_exactly_on_another() {
        let (area, mut taken) = (Rect { x: 0, y: 0, width: 800, height: 600 }, Vec::new());
        for _ in 0..6 {
            let spot = free_spot(area, 480, 320, &taken, 16);
            assert!(!taken.contains(&spot), "{taken:?}");
            taken.push(spot);
        }
    }

    #[test]
    fn a_closed_panels_spot_is_used_again_and_a_huge_one_keeps_its_heading_in_view() {
        let second = Rect { x: -496, y: 382, width: 480, height: 320 };
        assert_eq!(free_spot(AREA, 480, 320, &[second], 16), Rect { y: 46, ..second });
        assert_eq!(free_spot(AREA, 4000, 4000, &[], 16), Rect { x: -1904, y: 46, width: 4000, height: 4000 });
    }
}
