//! `bridge`: the Relay messenger, joined to an ACP agent on this machine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use hermes_relay_app::{BridgeHandle, Messenger, MessengerOptions, Paired};
use hermes_relay_core::messenger::{Agent, Card, Event, Origin, Preset, Verdict};
use hermes_relay_core::text;
use hermes_relay_os::console::Input;
use hermes_relay_os::identity;
use hermes_relay_os::interrupt::Interrupt;
use qrcodegen::{QrCode, QrCodeEcc};
use serde_json::json;

use crate::context::{Context, on_signal};
use crate::failure::{Failure, Result};
use crate::review::{self, REACTION};
use crate::terminal::{Palette, Style, Terminal, variable};

/// The blank border that a scanner needs, in modules.
const QUIET_ZONE: i32 = 4;

#[derive(Subcommand)]
pub(crate) enum BridgeAction {
    /// Make an agent in the messenger, by claiming a code in its app
    #[command(
        after_help = "Examples:\n  hermes-relay bridge pair\n  hermes-relay bridge pair --engine claude --name laptop"
    )]
    Pair {
        #[command(flatten)]
        engine: Engine,
        /// What the app calls this machine [default: its host name]
        #[arg(long, value_name = "DEVICE")]
        name: Option<String>,
        /// Make a new agent, although the stored one still works
        #[arg(long)]
        again: bool,
    },
    /// Pass your messages to the agent, and post its answers, until stopped
    #[command(
        after_help = "In the messenger, answer an approval with `yes ID` or `no ID`, and end a turn with /stop.\n\
        An approval that is not answered in 55 s (Claude and Codex: 10 minutes), or cannot be delivered, is denied.\n\
        If it will not start, run `hermes acp --check` by itself.\n\n\
        Examples:\n  hermes-relay bridge start --dir ~/project\n  hermes-relay bridge start --engine acp"
    )]
    Start {
        #[command(flatten)]
        engine: Engine,
        /// Where the agent works
        #[arg(long, value_name = "PATH", default_value = ".")]
        dir: PathBuf,
        /// Run none of the messages that are already waiting, and start anew if the state is lost
        #[arg(long)]
        skip_backlog: bool,
    },
    /// Check the token, the messenger, the state and the agent, and exit 1 if one fails
    #[command(after_help = "Example:\n  hermes-relay bridge doctor --engine codex")]
    Doctor {
        #[command(flatten)]
        engine: Engine,
    },
}

#[derive(Args)]
pub(crate) struct Engine {
    /// The agent; `acp` is the Hermes on the paired relay. Each has its own pairing
    #[arg(long = "engine", value_name = "ENGINE", default_value = "hermes", value_parser = presets())]
    preset: Preset,
}

/// Offers each approval at the terminal too, one after another.
struct Keyboard {
    questions: Sender<(Card, Interrupt)>,
    open: BTreeMap<String, Interrupt>,
}

pub(super) fn run(context: &Context, action: BridgeAction) -> Result {
    match action {
        BridgeAction::Pair { engine, name, again } => pair(context, engine.preset, name, again),
        BridgeAction::Start { engine, dir, skip_backlog } => {
            let (messenger, (handle, orders)) = (messenger(context, engine.preset)?, BridgeHandle::new());
            let stopper = handle.clone();
            on_signal(move |_| stopper.stop())?;
            let (terminal, mut keyboard) = (context.terminal, None);
            Ok(messenger.run(&dir, skip_backlog, orders, |agent, event| {
                if let Some(asker) = terminal.for_questions().filter(|_| matches!(event, Event::Asked(_))) {
                    keyboard.get_or_insert_with(|| Keyboard::start(asker, handle.clone()));
                }
                terminal.tell(&describe(terminal, agent, &event));
                keyboard.iter_mut().for_each(|keyboard| keyboard.follow(&event));
            })?)
        }
        BridgeAction::Doctor { engine } => {
            let checks = messenger(context, engine.preset)?.examine(".".as_ref());
            if context.options.json {
                context.terminal.print_json(&json!({ "checks": checks }))?;
            } else {
                context.terminal.print(&super::doctor::describe(context.terminal.out, &checks))?;
            }
            let has_failed = checks.iter().any(|check| check.verdict == hermes_relay_app::Verdict::Failed);
            if has_failed { Err(Failure::status(1)) } else { Ok(()) }
        }
    }
}

fn presets() -> impl TypedValueParser<Value = Preset> {
    PossibleValuesParser::new(Preset::ALL.map(Preset::name)).map(|name| {
        Preset::ALL.into_iter().find(|it| it.name() == name).expect("only their names are offered")
    })
}

fn messenger(context: &Context, preset: Preset) -> Result<Messenger<'_>> {
    let tool_flags: Vec<_> = context.options.tool_flags().collect();
    if let Some(flag) = tool_flags.first().filter(|_| preset != Preset::Acp) {
        let engine = preset.name();
        return Err(Failure::usage(format!(
            "{flag} is only for --engine acp: {engine} uses its own tools, so limit them in its own settings"
        )));
    }
    let origin = variable("RELAY_API_ORIGIN").as_deref().unwrap_or(Origin::PUBLIC).parse();
    Ok(context.app.messenger(MessengerOptions {
        preset,
        origin: origin.map_err(|why| Failure::usage(format!("RELAY_API_ORIGIN: {why}")))?,
        owner: variable("RELAY_OWNER_USER_ID").map(|owner| owner.trim().into()),
        inherited: variable("RELAYMESSENGER_ENGINE_ENV").unwrap_or_default(),
        remote: context.options.remote.clone(),
        tool_flags,
    }))
}

fn pair(context: &Context, preset: Preset, name: Option<String>, again: bool) -> Result {
    if name.as_ref().is_some_and(|name| !(1..=80).contains(&name.trim().chars().count())) {
        return Err(Failure::usage("--name is 1 to 80 characters"));
    }
    let terminal = context.terminal;
    let offer = |code: &str, url: &str| {
        terminal.tell(&format!(
            "{}In the Relay app, scan this or enter the code. It is good for 10 minutes.\n  {}\n  {}\n",
            qr_code(terminal.err, url),
            terminal.err.paint(Style::Strong, &text::line(code)),
            text::line(url),
        ));
    };
    let Paired { agent, is_unchanged } =
        messenger(context, preset)?.pair(&name.unwrap_or_else(identity::hostname), again, offer)?;
    let handle = text::line(&agent.handle);
    let flag = if preset == Preset::Hermes { String::new() } else { format!(" --engine {}", preset.name()) };
    let state = match is_unchanged {
        true => format!("Already paired as @{handle}; --again makes a new agent"),
        false => format!("Paired as @{handle}"),
    };
    context.done(
        &json!({"engine": preset.name(), "agent_id": agent.id, "handle": agent.handle, "owner_user_id": agent.owner}),
        &format!("{state}. To start: hermes-relay bridge start{flag}"),
    )
}

/// Two rows of modules to a line. The light ones are drawn, so without colour it needs a dark background.
fn qr_code(palette: Palette, url: &str) -> String {
    let Ok(code) = QrCode::encode_text(url, QrCodeEcc::Low) else { return String::new() };
    let span = -QUIET_ZONE..code.size() + QUIET_ZONE;
    let (on, off) = if palette.has_colour() { ("\x1b[97;40m", "\x1b[0m") } else { ("", "") };
    let lines = span.clone().step_by(2).map(|y| {
        let cell = |x| {
            ['█', '▀', '▄', ' ']
                [2 * usize::from(code.get_module(x, y)) + usize::from(code.get_module(x, y + 1))]
        };
        format!("{on}{}{off}\n", span.clone().map(cell).collect::<String>())
    });
    lines.collect()
}

/// What the owner wrote and was answered is not logged, unless it cannot be posted.
fn describe(terminal: Terminal, agent: &Agent, event: &Event) -> String {
    let remark = |line: String| terminal.remark(Style::Faint, &line);
    let warning = |first: &str, rest: &str| terminal.warning(first) + &review::diff(terminal.err, rest);
    match event {
        Event::Online => terminal.remark(Style::Good, &format!("Listening as @{}.", agent.handle)),
        Event::Offline(why) => warning(&format!("cannot reach the messenger ({why}); trying again"), ""),
        Event::EngineReady(engine) => {
            remark(format!("The agent is ready: {} {}", engine.name, engine.version))
        }
        Event::EngineGone(why) => {
            let (how, last_words) = why.split_once('\n').unwrap_or((why, ""));
            let log: String = last_words.lines().map(|line| terminal.remark(Style::Faint, line)).collect();
            warning(&format!("the agent has ended ({how}); the next message starts it again"), "") + &log
        }
        Event::Skipped => remark("Passed over a message that was waiting.".into()),
        Event::TurnStarted(conversation) => remark(format!("{conversation}: working")),
        Event::TurnEnded(conversation, None) => remark(format!("{conversation}: answered")),
        Event::TurnEnded(conversation, Some(why)) => warning(&format!("{conversation}: {why}"), ""),
        Event::Asked(card) => remark(format!("Request {} asks the owner: {}", card.id, card.tool)),
        Event::Settled(id, how) => remark(format!("Request {id} was {how}.")),
        Event::Unposted { why, text } => warning(&format!("this could not be posted ({why})"), text),
        Event::Stopped(_) => String::new(),
    }
}

impl Keyboard {
    fn start(terminal: Terminal, bridge: BridgeHandle) -> Self {
        let (questions, unasked) = mpsc::channel::<(Card, Interrupt)>();
        thread::spawn(move || {
            for (card, settled) in unasked {
                if let Some(allows) = ask(terminal, &card, &settled) {
                    bridge.answer(Verdict { id: card.id, allows });
                }
            }
        });
        Self { questions, open: BTreeMap::new() }
    }

    fn follow(&mut self, event: &Event) {
        match event {
            Event::Asked(card) => {
                // Without one, the messenger still takes the answer.
                if let Ok(settled) = Interrupt::new() {
                    self.open.insert(card.id.clone(), settled.clone());
                    _ = self.questions.send((card.clone(), settled));
                }
            }
            Event::Settled(id, _) => self.open.remove(id).iter().for_each(Interrupt::raise),
            _ => {}
        }
    }
}

/// A bare Enter is no answer, since the owner may be about to give one on the phone.
fn ask(terminal: Terminal, card: &Card, settled: &Interrupt) -> Option<bool> {
    let heading = terminal.err.paint(Style::Strong, &format!("The agent asks: {}", card.tool));
    terminal.tell(&format!("╭ {heading}\n{}", review::diff(terminal.err, &card.preview)));
    thread::sleep(REACTION);
    let prompt = format!("╰ Approve {} once? [y]es, [n]o: ", card.id);
    while let Ok(Input::Line(line)) = terminal.ask_until(&prompt, settled) {
        let named =
            Verdict::parse(&line).filter(|verdict| verdict.id == card.id).map(|verdict| verdict.allows);
        if let Some(allows) = Verdict::word(line.trim()).or(named) {
            return Some(allows);
        }
    }
    None
}
