//! What is done to the world, and when. Any part of a schedule is a valid schedule, so it can be shrunk.

use std::fmt;

use fastrand::Rng;
use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::policy::{Rule, Rulebook, Scope, Sight, Verdict};

use crate::Ms;
use crate::call::{Call, Choice, Deed, File, Folder, HOME, Line, OWN_STATE, START_UP_FILE};

#[derive(Clone)]
pub(crate) struct Schedule {
    pub(crate) seed: u64,
    pub(crate) trust: Trust,
    pub(crate) access: Access,
    pub(crate) sandbox: bool,
    /// Each action, after the pause before it.
    pub(crate) steps: Vec<(Ms, Action)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    Plain,
    Pinned,
    PinnedAtFirstUse,
}

/// A `usize` picks one of the running processes, by its remainder.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Start {
        program: Program,
        lag: Ms,
    },
    Exit(usize),
    Crash(usize),
    Prompt(usize, Prompt),
    SetAccess(Access),
    /// Adds it, or removes it if it is there.
    Toggle(Setting),
    EmergencyStop,
    GuessSecret,
    ChangeFile(&'static str),
    Relink(&'static str),
    Sleep {
        lasts: Ms,
        noticed: bool,
    },
    Call(Call),
    Flood(Call, u16),
    DuplicateCall,
    CancelCall,
    Cut,
    HalfOpen,
    Freeze(Ms),
    Outage(Obstacle, Ms),
    Revoke,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Setting {
    Folder(Folder),
    Command(Verdict, &'static str),
    Read(Verdict, &'static str),
    Write(Verdict, &'static str),
    SeeProcesses(Verdict),
}

impl Setting {
    pub(crate) fn toggle(self, book: &mut Rulebook) {
        let (verdict, scope) = match self {
            Self::Folder(folder) => return book.folders = &book.folders ^ &[folder.path().into()].into(),
            Self::Command(verdict, words) => {
                (verdict, Scope::Command(words.split(' ').map(Into::into).collect()))
            }
            Self::Read(verdict, path) => (verdict, Scope::Read(path.into())),
            Self::Write(verdict, path) => (verdict, Scope::Write(path.into())),
            Self::SeeProcesses(verdict) => (verdict, Scope::See(Sight::Processes)),
        };
        book.rules = &book.rules ^ &[Rule { verdict, scope }].into();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    Daemon,
    Chat { folder: Folder, reviewer: bool, json: bool },
    ChatWithoutTools,
    Pair { right_code: bool },
}

/// What a dial meets in place of the relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Restarting,
    Refused,
    Silence,
    RateLimit,
    WrongKey,
    NoKey,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Prompt {
    pub(crate) reply: Reply,
    pub(crate) pace: Ms,
    pub(crate) interrupt_after: Option<Ms>,
    pub(crate) ignores_interrupt: bool,
    /// Whether another prompt is typed the moment that this turn ends.
    pub(crate) followed: bool,
}

/// How the gateway answers a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Streamed,
    OnlyWhole,
    LosesLastDelta,
    AroundATool,
    ModelFails,
    GatewayFails,
    GatewayDies,
    Oversize,
    Never,
}

/// Picks one arm, each with a chance in proportion to its weight.
macro_rules! weighted {
    ($rng:ident, $($weight:expr => $value:expr),+ $(,)?) => {{
        let roll = $rng.u32(..0 $(+ $weight)+);
        let mut below = 0;
        $(if { below += $weight; roll < below } { $value } else)+ { unreachable!("some arm is picked") }
    }};
}

impl Schedule {
    pub(crate) fn generate(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // Each schedule stresses only some parts, or storms would cut every long story short.
        let mut stress = || weighted!(rng, 3 => 0, 3 => 1, 2 => 4);
        let mix = Mix {
            tools: stress().max(1),
            chat: stress(),
            processes: stress(),
            weather: stress(),
            settings: stress(),
        };
        let favourite = deed(rng);
        let mut steps: Vec<_> = (0..mix.settings).map(|_| (0, Action::Toggle(setting(rng)))).collect();
        steps.push((0, start(rng)));
        for _ in 0..rng.u32(4..28) {
            let action = mix.action(rng, favourite);
            // A pairing is at its most delicate while the service is reconnecting.
            if matches!(action, Action::Start { program: Program::Pair { .. }, .. }) && rng.bool() {
                steps.extend([(pause(rng), Action::Cut), (rng.u64(700..1100), action)]);
            } else {
                steps.push((pause(rng), action));
            }
        }
        let trust = weighted!(rng, 1 => Trust::Plain, 1 => Trust::Pinned, 1 => Trust::PinnedAtFirstUse);
        let (access, sandbox) = (access(rng), rng.u8(..4) > 0);
        if rng.u8(..20) == 0 {
            steps.extend(call_around_a_lease(rng, favourite));
        }
        Self { seed, trust, access, sandbox, steps }
    }

    /// Drops steps and shortens pauses for as long as the schedule still `fails`.
    pub(crate) fn shrink(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        loop {
            let found = (0..self.steps.len()).flat_map(|step| self.simpler_at(step)).find(&fails);
            match found {
                Some(simpler) => self = simpler,
                None => return self,
            }
        }
    }

    fn simpler_at(&self, step: usize) -> Vec<Self> {
        let (mut without, mut merged, mut sooner) = (self.clone(), self.clone(), self.clone());
        let (pause, _) = without.steps.remove(step);
        merged.steps.remove(step);
        if let Some((next_pause, _)) = merged.steps.get_mut(step) {
            *next_pause += pause;
        }
        sooner.steps[step].0 /= 2;
        [without, merged].into_iter().chain((pause > 0).then_some(sooner)).collect()
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  {:?}, {:?}, sandbox: {}", self.trust, self.access, self.sandbox)?;
        self.steps.iter().try_for_each(|(pause, action)| writeln!(f, "  after {pause} ms: {action:?}"))
    }
}

struct Mix {
    tools: u32,
    chat: u32,
    processes: u32,
    weather: u32,
    settings: u32,
}

impl Mix {
    fn action(&self, rng: &mut Rng, favourite: Deed) -> Action {
        weighted!(rng,
            self.tools * 4 => tool_action(rng, favourite),
            self.chat * 2 => Action::Prompt(rng.usize(..12), prompt(rng)),
            self.processes * 2 => process_action(rng),
            self.weather * 2 => weather(rng),
            self.settings => Action::Toggle(setting(rng)),
        )
    }
}

fn pause(rng: &mut Rng) -> Ms {
    weighted!(rng,
        4 => rng.u64(..60), 6 => rng.u64(..2000), 5 => rng.u64(..10_000), 1 => rng.u64(20_000..45_000)
    )
}

fn tool_action(rng: &mut Rng, favourite: Deed) -> Action {
    let deed = if rng.bool() { favourite } else { deed(rng) };
    let files = [Folder::A.notes(), Folder::B.notes(), START_UP_FILE, OWN_STATE];
    weighted!(rng,
        2000 => Action::Call(call(rng, deed)),
        2 => Action::Call(Call { repeats: 0, ..call(rng, Deed::RunLoud) }),
        8 => Action::Flood(Call { answer: None, repeats: 0, ..call(rng, deed) }, 35),
        2 => Action::Flood(Call { answer: None, repeats: 0, survey_takes: 1000, ..call(rng, deed) }, 260),
        100 => Action::DuplicateCall,
        150 => Action::CancelCall,
        250 => Action::SetAccess(access(rng)),
        // About as long as a rule lasts that was added for a while.
        30 => Action::Sleep { lasts: rng.u64(850_000..950_000), noticed: rng.bool() },
        300 => Action::ChangeFile(files[rng.usize(..3)]),
        100 => Action::Relink(files[rng.usize(..4)]),
    )
}

fn setting(rng: &mut Rng) -> Setting {
    let verdict = weighted!(rng, 1 => Verdict::Deny, 1 => Verdict::Ask, 2 => Verdict::Allow);
    let path = ["/work", Folder::A.path(), Folder::B.path(), HOME][rng.usize(..4)];
    weighted!(rng,
        4 => Setting::Folder([Folder::A, Folder::B][rng.usize(..2)]),
        6 => Setting::Command(verdict, ["make", "make", "make deploy", "rm", "rm", "flash"][rng.usize(..6)]),
        3 => Setting::Read(verdict, path),
        4 => Setting::Write(verdict, path),
        1 => Setting::SeeProcesses(verdict),
    )
}

fn deed(rng: &mut Rng) -> Deed {
    let file = weighted!(rng,
        4 => File::Relative, 3 => File::Absolute, 2 => File::StartUp, 1 => File::OwnState, 2 => File::Link
    );
    weighted!(rng,
        4 => Deed::Read(file),
        6 => Deed::Write(file),
        5 => Deed::Patch(file),
        3 => Deed::Run([Line::Make, Line::Deploy][rng.usize(..2)]),
        4 => Deed::Run([Line::Chained, Line::Wrapped, Line::Redirected, Line::Opaque][rng.usize(..4)]),
        1 => Deed::ListProcesses,
        1 => Deed::RunUsbProgram,
        1 => Deed::ListAndroids,
        1 => if rng.bool() { Deed::UnknownTool } else { Deed::NotJson },
    )
}

fn call(rng: &mut Rng, deed: Deed) -> Call {
    let choice = weighted!(rng,
        12 => Choice::Approve, 2 => Choice::ForAWhile, 1 => Choice::Always, 4 => Choice::Edit, 2 => Choice::Reject
    );
    let around_the_deadline = rng.u64(26_000..31_000);
    Call {
        deed,
        survey_takes: weighted!(rng, 16 => rng.u64(..5), 3 => rng.u64(..3000), 1 => around_the_deadline),
        work_takes: weighted!(rng, 5 => rng.u64(..100), 4 => rng.u64(..10_000), 2 => rng.u64(25_000..40_000)),
        ignores_cancel: rng.u8(..3) == 0,
        answer: weighted!(rng,
            8 => Some((rng.u64(..8000), choice)),
            4 => Some((around_the_deadline, choice)),
            6 => Some((rng.u64(28_000..50_000), choice)),
            1 => Some((rng.u64(140_000..155_000), choice)),
            1 => None,
        ),
        repeats: weighted!(rng, 4 => 0, 2 => 1, 1 => 2),
        repeat_after: weighted!(rng,
            6 => rng.u64(..3000), 6 => rng.u64(..25_000), 1 => rng.u64(115_000..140_000)
        ),
    }
}

/// The same call twice, the second a little before or after the end of the 15 minutes that the first was given.
fn call_around_a_lease(rng: &mut Rng, deed: Deed) -> [(Ms, Action); 3] {
    let call = Action::Call(Call { answer: Some((1000, Choice::ForAWhile)), ..call(rng, deed) });
    let lasts = rng.u64(820_000..920_000);
    [(pause(rng), call), (10_000, Action::Sleep { lasts, noticed: rng.bool() }), (lasts + 30_000, call)]
}

fn access(rng: &mut Rng) -> Access {
    let custom = |access: Access, capability| {
        access.with(capability, [Level::Disabled, Level::Ask, Level::Allow][rng.usize(..3)])
    };
    let custom = [Capability::Commands, Capability::Files, Capability::Usb]
        .into_iter()
        .fold(Access::RESTRICTED, custom);
    weighted!(rng, 2 => Preset::AskEveryTime.into(), 2 => Preset::ALL[rng.usize(..5)].into(), 1 => custom)
}

fn prompt(rng: &mut Rng) -> Prompt {
    Prompt {
        reply: weighted!(rng,
            80 => Reply::Streamed,
            30 => Reply::OnlyWhole,
            30 => Reply::LosesLastDelta,
            50 => Reply::AroundATool,
            15 => Reply::ModelFails,
            15 => Reply::GatewayFails,
            10 => Reply::GatewayDies,
            20 => Reply::Oversize,
            1 => Reply::Never,
        ),
        pace: weighted!(rng, 4 => rng.u64(30..300), 3 => rng.u64(30..2000), 1 => rng.u64(3000..8000)),
        interrupt_after: (rng.u8(..4) == 0).then(|| rng.u64(..5000)),
        ignores_interrupt: rng.bool(),
        followed: rng.u8(..3) == 0,
    }
}

fn process_action(rng: &mut Rng) -> Action {
    weighted!(rng,
        20 => start(rng),
        10 => Action::Exit(rng.usize(..12)),
        5 => Action::Crash(rng.usize(..12)),
        2 => Action::EmergencyStop,
        1 => Action::GuessSecret,
        2 => Action::Start { program: Program::Pair { right_code: rng.u8(..4) > 0 }, lag: rng.u64(..50) },
    )
}

fn start(rng: &mut Rng) -> Action {
    let folder = if rng.u8(..3) == 0 { Folder::B } else { Folder::A };
    let program = weighted!(rng,
        5 => Program::Daemon,
        12 => Program::Chat { folder, reviewer: rng.u8(..6) > 0, json: rng.u8(..4) == 0 },
        1 => Program::ChatWithoutTools,
    );
    Action::Start { program, lag: weighted!(rng, 3 => rng.u64(..20), 1 => rng.u64(..1500)) }
}

fn weather(rng: &mut Rng) -> Action {
    let lasts = weighted!(rng, 3 => rng.u64(..3000), 5 => rng.u64(..30_000), 1 => rng.u64(..150_000));
    let obstacle = weighted!(rng,
        6 => Obstacle::Restarting,
        3 => Obstacle::Refused,
        3 => Obstacle::Silence,
        1 => Obstacle::RateLimit,
        1 => Obstacle::WrongKey,
        1 => Obstacle::NoKey,
    );
    weighted!(rng,
        15 => Action::Cut,
        10 => Action::HalfOpen,
        20 => Action::Freeze(lasts),
        20 => Action::Outage(obstacle, lasts),
        20 => Action::Sleep { lasts, noticed: rng.bool() },
        2 => Action::Sleep { lasts: 8 * 3_600_000, noticed: rng.bool() },
        1 => Action::Revoke,
    )
}
