//! A third world for each seed: agents that want the screen, and a user who grants it and takes it back.
//!
//! Executors keep their permits for as long as they like. After every step, [`model`] is shown what each could
//! do with its permit to each window.

mod model;
mod world;

use fastrand::Rng;
use hermes_relay_core::access::Level;

use crate::Ms;
use crate::coverage::Coverage;

const SESSIONS: usize = 3;

/// What happens at the screen.
#[derive(Clone, Debug)]
pub(crate) struct Sitting {
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// The agent of this session calls. Session 0 has no binding.
    Call(usize, Want),
    /// The same, and its survey is slow.
    SlowCall(usize, Want),
    Answer(bool),
    /// An executor finishes.
    Finish(usize),
    Wait(Ms),
    /// Only the wall clock moves, and no timer fires.
    Sleep(Ms),
    CancelLocally,
    Enable(bool),
    SetLevel(Level),
    EndSession(usize),
    Disconnect,
    EmergencyStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    Grant(Terms),
    Cancel,
    Type,
    Capture,
    Snapshot(u64),
    /// In this window, with the token that is this many from the newest.
    Element(u64, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    input: bool,
    only_notes: bool,
    seconds: u64,
}

impl Sitting {
    pub(crate) fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed ^ 0x5c_2ee4);
        let (mut steps, favourite) = (Vec::new(), rng.usize(..SESSIONS));
        for _ in 0..rng.usize(5..30) {
            let session = if rng.u8(..4) == 0 { rng.usize(..SESSIONS) } else { favourite };
            let terms =
                Terms { input: rng.u8(..4) > 0, only_notes: rng.bool(), seconds: [5, 100][rng.usize(..2)] };
            let span = [1_000, 6_000, 33_000, 61_000][rng.usize(..4)];
            let (ask, yes) = (Step::Call(session, Want::Grant(terms)), Step::Answer(true));
            let element =
                Step::Call(session, Want::Element(if rng.u8(..4) == 0 { 2 } else { 1 }, rng.usize(..3)));
            steps.extend(match rng.u8(..28) {
                0..4 => vec![ask, yes],
                4 => vec![ask],
                5 => vec![Step::Answer(rng.bool())],
                6 => vec![
                    ask,
                    Step::Wait(33_000),
                    yes,
                    [Step::CancelLocally, Step::Wait(1)][rng.usize(..2)],
                    ask,
                ],
                7..10 => vec![Step::Call(session, Want::Type)],
                10 => vec![Step::SlowCall(session, [Want::Type, Want::Grant(terms)][rng.usize(..2)])],
                11 => vec![Step::Call(session, Want::Capture)],
                12 => vec![Step::Call(session, Want::Snapshot(1)), Step::Finish(0)],
                13..15 => {
                    let pause = Step::Wait(if rng.bool() { span } else { 1 });
                    vec![
                        ask,
                        yes,
                        Step::Call(session, Want::Snapshot(1)),
                        Step::Finish(0),
                        pause,
                        element,
                        element,
                    ]
                }
                15..18 => vec![element],
                18 => vec![Step::Finish(rng.usize(..3))],
                19..21 => vec![Step::Wait(span)],
                21 => vec![Step::Sleep(span)],
                22 => vec![[Step::CancelLocally, Step::Call(session, Want::Cancel)][rng.usize(..2)]],
                23 => vec![Step::Enable(false), Step::Call(session, Want::Type), Step::Enable(true)],
                24 => vec![Step::SetLevel(
                    [Level::Ask, Level::Ask, Level::Allow, Level::Disabled][rng.usize(..4)],
                )],
                25 => vec![Step::EndSession(session.max(1))],
                26 => vec![Step::Disconnect, Step::Wait(6_000)],
                _ => rng.bool().then_some(Step::EmergencyStop).into_iter().collect(),
            });
        }
        Self { steps }
    }

    pub(crate) fn play(&self) -> Coverage {
        let mut world = world::World::new();
        self.steps.iter().for_each(|&step| world.take(step));
        world.model.coverage
    }
}
