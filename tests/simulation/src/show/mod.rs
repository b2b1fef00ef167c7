//! A fourth world for each seed: an agent that draws, overlays that come and go, and a user who changes their mind.

mod world;

use fastrand::Rng;

use crate::Ms;
use crate::coverage::Coverage;

/// What happens on the overlay.
#[derive(Clone, Debug)]
pub(crate) struct Show {
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Call(Want),
    /// The oldest listing of the windows comes back.
    Finish,
    UserSetsMode(bool),
    /// The user closes the panel in this place.
    UserCloses(usize),
    Enable(bool),
    Grant(Grant),
    /// This overlay attaches, or hangs up if it is attached.
    Overlay(u64),
    OverlayFails,
    Wait(Ms),
    Disconnect,
    Restart,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Want {
    Mode(bool),
    /// A document with this number for a title, and this one or none for an id.
    Draw(u8, Option<u8>),
    Notify,
    Close(u8),
    List,
    Context,
    ToolStarted,
    ReplyWithArtifact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Grant {
    Restricted,
    NoScreen,
    Asks,
}

impl Show {
    pub(crate) fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed ^ 0x5_404);
        let mut steps = vec![Step::Enable(rng.u8(..8) > 0)];
        for _ in 0..rng.usize(5..20) {
            let (context, number) = (Step::Call(Want::Context), rng.u8(..4));
            let grant =
                Step::Grant([Grant::Restricted, Grant::NoScreen, Grant::Asks, Grant::Asks][rng.usize(..4)]);
            let change =
                [Step::Call(Want::Mode(false)), Step::UserSetsMode(false), Step::Enable(false), grant];
            steps.extend(match rng.u8(..48) {
                0..4 => vec![Step::Call(Want::Mode(rng.u8(..4) > 0))],
                4..6 => vec![Step::UserSetsMode(rng.u8(..4) > 0)],
                6..14 => vec![Step::Call(Want::Draw(rng.u8(..6), rng.bool().then_some(number)))],
                14 => (0..13).map(|title| Step::Call(Want::Draw(title, None))).collect(),
                15..17 => vec![Step::Call(Want::Notify)],
                17..19 => vec![Step::Call(Want::Close(number))],
                19..22 => vec![Step::Call(Want::List)],
                22..26 => vec![context, Step::Finish],
                26..28 => vec![context, change[rng.usize(..4)], Step::Finish],
                28..30 => vec![Step::Call(Want::ToolStarted)],
                30..32 => vec![Step::Call(Want::ReplyWithArtifact)],
                32..34 => vec![Step::UserCloses(number.into())],
                34..36 => vec![Step::Enable(rng.u8(..4) > 0)],
                36..38 => vec![grant],
                38..42 => vec![Step::Overlay(rng.u64(1..3))],
                42 => vec![Step::OverlayFails],
                43..45 => vec![Step::Wait([1_000, 31_000, 181_000][rng.usize(..3)])],
                45 => vec![Step::Disconnect, Step::Wait(6_000)],
                _ => vec![Step::Restart],
            });
        }
        Self { steps }
    }

    pub(crate) fn play(&self) -> Coverage {
        let mut world = world::World::new();
        self.steps.iter().for_each(|&step| world.take(step));
        world.coverage
    }
}
