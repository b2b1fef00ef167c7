//! A further world: the messenger bridge, between the loopback messenger and a model agent, killed at any point.
//!
//! The checks judge what the messenger and the agent see.

mod agent;
mod checks;
mod world;

use fastrand::Rng;

use crate::Ms;
use crate::coverage::Coverage;

/// The last is a group.
const PLACES: [&str; 6] = ["cnv_0", "cnv_1", "cnv_2", "cnv_3", "cnv_4", GROUP];
const GROUP: &str = "cnv_group";
/// A story costs more than the other worlds', so only one seed in this many has one.
const SPACING: u64 = 6;
/// One seed in this many is replayed with a kill before each action in turn.
const THOROUGH: u64 = 100 * SPACING;

/// What happens around one bridge.
#[derive(Clone, Debug)]
pub(crate) struct Correspondence {
    pub(crate) steps: Vec<Step>,
    seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// The owner writes in this place, and the agent will do that.
    Write(usize, Script),
    /// Someone else writes there: a message, and a yes to the latest question.
    Intrude(usize),
    Stop(usize),
    /// The owner answers the latest question that the messenger shows, there or somewhere else.
    Answer {
        allows: bool,
        elsewhere: bool,
    },
    Keyboard(bool),
    Wait(Ms),
    /// Only the wall clock moves.
    Sleep(Ms),
    /// `kill -9` after this many more actions. If the next is a save, it does not reach the disk.
    Kill(u32),
    ShutDown,
    Weather(Weather),
    CrashAgent,
    AgentForgets,
    RepeatEvent,
    ExpireEvents,
    RollBack(u64),
}

/// What the agent does with a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Script {
    Answer,
    Slow,
    Long,
    Silent,
    Fail,
    Ask,
    Edit,
    /// It runs until it is cancelled, or for a minute.
    Hang,
    /// The same, and it ignores a cancel.
    Stuck,
}

/// What happens to each request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weather {
    Fair,
    Laggy,
    Down,
    /// The server acts, and its answer is lost.
    Deaf,
    Failing,
    Throttling,
    /// Any of those.
    Changeable,
}

impl Correspondence {
    pub(crate) fn generate(seed: u64) -> Self {
        use {Script::*, Weather::*};
        let mut rng = Rng::with_seed(seed ^ 0xb41d_6e00);
        // A calm one is held to more: no limit is hit, and typing ends.
        let (mut steps, favourite, is_calm) = (Vec::new(), [0, 0, 5][rng.usize(..3)], rng.u8(..5) == 0);
        for _ in 0..if seed.is_multiple_of(SPACING) { rng.usize(3..14) } else { 0 } {
            let place = if rng.u8(..4) == 0 { rng.usize(..PLACES.len()) } else { favourite };
            let script = [Answer, Answer, Slow, Long, Silent, Fail, Ask, Edit, Hang, Stuck][rng.usize(..10)];
            let pause = Step::Wait([5, 300, 900, 3_000, 12_000, 58_000][rng.usize(..6)]);
            let answer = Step::Answer { allows: rng.u8(..3) > 0, elsewhere: rng.u8(..5) == 0 };
            steps.extend(match rng.u8(..if is_calm { 14 } else { 28 }) {
                0..5 => vec![Step::Write(place, script), pause],
                5 => vec![Step::Write(place, script), Step::Write(place, Answer)],
                6..9 => vec![Step::Write(place, Ask), Step::Wait(1_500), pause, answer],
                9 => vec![Step::Write(place, Ask), Step::Wait(1_500), Step::Keyboard(rng.bool()), answer],
                10 => vec![Step::Write(place, script), pause, Step::Stop(place)],
                11 => vec![Step::Intrude(place), Step::RepeatEvent],
                12 => (0..PLACES.len()).map(|place| Step::Write(place, Slow)).collect(),
                13 => vec![Step::Write(place, Ask), Step::Wait(1_500), Step::Intrude(place), pause],
                14..19 => vec![Step::Kill(rng.u32(..16)), Step::Write(place, script), pause],
                19..22 => vec![Step::Weather(
                    [Fair, Laggy, Down, Deaf, Failing, Throttling, Changeable][rng.usize(..7)],
                )],
                22 => vec![
                    Step::Write(place, script),
                    Step::Wait(900),
                    Step::Weather([Down, Deaf, Failing][rng.usize(..3)]),
                    pause,
                ],
                23 => vec![
                    Step::Write(place, script),
                    pause,
                    [Step::CrashAgent, Step::ShutDown][rng.usize(..2)],
                ],
                24 => vec![Step::AgentForgets, Step::CrashAgent],
                25 => {
                    vec![Step::Write(place, script), Step::RepeatEvent, pause, Step::RollBack(rng.u64(1..4))]
                }
                26 => vec![Step::Write(place, Ask), Step::Wait(1_500), Step::Sleep(60_000), answer],
                _ => vec![Step::Write(place, script), Step::ExpireEvents],
            });
        }
        Self { steps, seed }
    }

    pub(crate) fn play(&self) -> Coverage {
        if self.steps.is_empty() {
            return Coverage::default();
        }
        let (mut coverage, actions) = self.play_killed_at(None);
        if self.seed.is_multiple_of(THOROUGH) {
            (0..actions).for_each(|action| coverage.add(&self.play_killed_at(Some(action)).0));
        }
        coverage
    }

    /// Also counts the bridge's actions.
    fn play_killed_at(&self, action: Option<u64>) -> (Coverage, u64) {
        let mut world = world::World::new(self.seed, action);
        self.steps.iter().for_each(|&step| world.take(step));
        world.settle()
    }
}
