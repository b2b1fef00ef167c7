//! A tool server on mio: the standard tools and one of its own, each call approved on standard input.
//!
//! `cargo run -p hermes-relay-examples --bin tool-server -- URL CODE`

use std::collections::VecDeque;
use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::{env, thread};

use hermes_relay_core::access::{Gate, Preset};
use hermes_relay_core::connection::{ConnectionEvent, Retry, Target};
use hermes_relay_core::device::Device;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::host::RelayUrl;
use hermes_relay_core::plan::{Effect, Place};
use hermes_relay_core::policy::{Guard, Policy};
use hermes_relay_core::router::{RELAY_WAIT, ToolEvent, Tools};
use hermes_relay_core::secret::{Credential, PairingCode};
use hermes_relay_core::tools::{Args, Tool, ToolError};
use hermes_relay_core::work::Machine;
use hermes_relay_core::{Config, Event, text};
use hermes_relay_mio::{Driver, Trust, Waker, now};
use hermes_relay_store::Store;
use hermes_relay_tools::{Call, LocalMachine, Setup, Toolbox, Workers};
use serde_json::{Value, json};

/// The declaration. From its effects the core resolves the path, applies the policy and words the question.
struct CountLines(Place);

impl Tool for CountLines {
    const NAME: &str = "desktop_count_lines";
    const ACTION: &str = "Count lines";
    const GATE: Gate = Gate::Files;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        Ok(Self(args.place("path")?))
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Read(self.0.clone())]
    }
}

/// The executor. It runs on a worker thread, and only once the call has a permit.
fn count_lines(CountLines(place): &CountLines, call: &Call<'_>) -> Result<Value, ToolError> {
    let path = call.path(place);
    let existing = LocalMachine.existing(path)?;
    let content = existing.editable(path)?.ok_or_else(|| ToolError::new("there is no such file"))?;
    Ok(json!({ "lines": content.split_inclusive(|&byte| byte == b'\n').count() }))
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = env::args().collect();
    let (url, code) = match &arguments[1..] {
        [role] if role == "keep" => return Ok(hermes_relay_tools::keep()),
        [url, code] => (url.parse::<RelayUrl>()?, PairingCode::parse(code)?),
        _ => return Err("usage: tool-server URL CODE".into()),
    };
    let (store, home) = (Store::from_env()?, env::home_dir().ok_or("HOME is not set")?);
    let keeper = vec![env::current_exe()?.into(), "keep".into()];
    let mut toolbox = Toolbox::standard(&Setup { jobs: store.jobs_path().into(), keeper });
    toolbox.add(count_lines);

    let programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let guard = Arc::new(Guard::new(&home, &store.own_paths(), &programs, &LocalMachine));
    let tools = Tools {
        catalog: toolbox.catalog(),
        policy: Policy { access: Preset::AskEveryTime.into(), guard },
        host: url.to_string(),
        home,
        directory: env::current_dir()?,
        relay_wait: RELAY_WAIT,
    };
    let device = Device { id: "example-tools".into(), name: "Tool example".into(), ..Device::default() };
    let target = Target { retry: Retry::OnceConnected, ..Target::new(url, Credential::Code(code)) };
    let config = Config { tools: Some(tools), ..Config::new(device, target) };
    serve(Driver::new(config, Trust::default())?, toolbox).map(|()| ExitCode::SUCCESS)
}

fn serve(mut driver: Driver, toolbox: Toolbox) -> Result<(), Box<dyn Error>> {
    let waker = driver.waker();
    let workers = Workers::new(toolbox, move |done| waker.deliver(done));
    let lines = read_lines(driver.waker());
    let mut out = io::stdout();
    // Each line answers the oldest question shown, even a closed one, so a late yes never lands on another.
    let mut shown = VecDeque::new();
    loop {
        match driver.next(None)? {
            Some(Event::Tools(ToolEvent::Work(work))) => {
                if let Some(done) = workers.submit(work) {
                    driver.client().handle_done(now(), done);
                }
            }
            Some(Event::Tools(ToolEvent::Cancel(call))) => workers.cancel(call),
            Some(Event::Tools(ToolEvent::Ask(question))) => {
                for (label, value) in &question.details {
                    writeln!(out, "{label}: {}", text::exact(value).replace('\n', "\n  "))?;
                }
                write!(out, "{}", text::exact(question.diff.as_deref().unwrap_or_default()))?;
                writeln!(out, "{}? [y/N]", question.action)?;
                shown.push_back(question.id.clone());
            }
            Some(Event::Tools(ToolEvent::Advertised(names))) => {
                writeln!(out, "Serving {} tools", names.len())?
            }
            Some(Event::Connection(ConnectionEvent::Stopped(cause))) => {
                return cause.map_or(Ok(()), |cause| Err(cause.to_string().into()));
            }
            Some(_) => {}
            None => match lines.try_recv() {
                Ok(line) => {
                    let answer = if line.trim() == "y" { Answer::Approve } else { Answer::Reject(None) };
                    if let Some((router, id)) = driver.client().tools().zip(shown.pop_front()) {
                        router.handle_answer(now(), &id, answer);
                    }
                }
                Err(TryRecvError::Disconnected) => driver.client().close(now()),
                Err(TryRecvError::Empty) => {}
            },
        }
    }
}

/// Reads standard input on a thread, and wakes the driver for each line and for the end.
fn read_lines(waker: Waker) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            _ = sender.send(line);
            waker.wake();
        }
        drop(sender);
        waker.wake();
    });
    lines
}
