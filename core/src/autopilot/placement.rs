//! Where the overlay puts a new window, in pixels.

use crate::computer::Rect;

/// How many steps a cascade takes before it starts again.
const CASCADE: usize = 8;

/// The place for a window of this size: the first, from the top right of `area`, that keeps `gap` from its edges and
/// from all that is `taken`. With none free, windows cascade from the top left by twice `gap`.
pub fn free_spot(area: Rect, width: u32, height: u32, taken: &[Rect], gap: u32) -> Rect {
    let (room, gap) = (grown(area, -(gap as i32)), gap as i32);
    let at = |x, y| Rect { x, y, width, height };
    let mut rights: Vec<_> = taken.iter().map(|other| other.x - gap).chain([room.right()]).collect();
    let mut tops: Vec<_> = taken.iter().map(|other| other.bottom() + gap).chain([room.y]).collect();
    rights.sort_unstable_by(|a, b| b.cmp(a));
    tops.sort_unstable();
    let mut spots =
        rights.iter().flat_map(|right| tops.iter().map(move |&top| at(right - width as i32, top)));
    let is_free =
        |spot: &Rect| room.union(*spot) == room && !taken.iter().any(|other| meet(grown(*other, gap), *spot));
    spots.find(is_free).unwrap_or_else(|| {
        let step = |count: usize| at(room.x + 2 * gap * count as i32, room.y + 2 * gap * count as i32);
        let is_unused = |spot: &Rect| taken.iter().all(|other| (other.x, other.y) != (spot.x, spot.y));
        let unused = (0..CASCADE).map(|count| kept_in(room, step(count))).find(is_unused);
        unused.unwrap_or_else(|| kept_in(room, step(taken.len() % CASCADE)))
    })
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

fn meet(a: Rect, b: Rect) -> bool {
    a.x < b.right() && b.x < a.right() && a.y < b.bottom() && b.y < a.bottom()
}

#[cfg(test)]
mod tests {
    use super::*;

    const AREA: Rect = Rect { x: -1920, y: 30, width: 1920, height: 1050 };

    #[test]
    fn panels_fill_columns_from_the_right_clear_of_the_orb_and_then_cascade() {
        let mut taken = vec![corner(AREA, 150, 48, 16)];
        for _ in 0..12 {
            taken.push(free_spot(AREA, 480, 320, &taken, 16));
        }

        let corners: Vec<_> = taken.iter().map(|spot| (spot.x, spot.y)).collect();
        assert_eq!(corners[..4], [(-166, 1016), (-496, 46), (-496, 382), (-662, 718)]);
        assert_eq!(corners[10..], [(-1904, 46), (-1872, 78), (-1840, 110)]);
        for (index, spot) in taken[..10].iter().enumerate() {
            assert!(AREA.union(*spot) == AREA && taken[..index].iter().all(|other| !meet(*other, *spot)));
        }
    }

    #[test]
    fn a_closed_panels_spot_is_used_again_and_a_huge_one_keeps_its_heading_in_view() {
        let second = Rect { x: -496, y: 382, width: 480, height: 320 };
        assert_eq!(free_spot(AREA, 480, 320, &[second], 16), Rect { y: 46, ..second });
        assert_eq!(free_spot(AREA, 4000, 4000, &[], 16), Rect { x: -1904, y: 46, width: 4000, height: 4000 });
    }
}
