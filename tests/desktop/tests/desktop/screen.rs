//! A display that a test has to itself, the windows on it, and pictures of it.

use std::io::{BufRead, BufReader, Cursor};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::pc::{PATIENCE, Started, window_program};

pub(crate) struct Screen {
    pub(crate) variables: Vec<(&'static str, String)>,
    /// Whether its windows have frames, and say where they are.
    is_managed: bool,
    #[cfg(unix)]
    _manager: Option<Started>,
    #[cfg(unix)]
    _server: Started,
    #[cfg(windows)]
    _turn: std::sync::MutexGuard<'static, ()>,
}

impl Screen {
    #[cfg(unix)]
    pub(crate) fn new() -> Self {
        let arguments = ["-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"];
        let (_server, number) = crate::pc::announce(Command::new("Xvfb").args(arguments));
        Self {
            variables: vec![("DISPLAY", format!(":{number}"))],
            is_managed: false,
            _manager: None,
            _server,
        }
    }

    /// Windows has one desktop, so tests take turns at it.
    #[cfg(windows)]
    pub(crate) fn new() -> Self {
        static DESKTOP: std::sync::Mutex<()> = std::sync::Mutex::new(());
        Self {
            variables: Vec::new(),
            is_managed: false,
            _turn: DESKTOP.lock().unwrap_or_else(|poisoned| poisoned.into_inner()),
        }
    }

    /// With a window manager, which has no settings but its own defaults.
    #[cfg(unix)]
    pub(crate) fn managed() -> Self {
        let mut screen = Self::new();
        let mut openbox = Command::new("openbox");
        openbox.args(["--sm-disable", "--startup", "echo ready"]).env("HOME", env!("CARGO_TARGET_TMPDIR"));
        screen._manager = Some(crate::pc::announce(openbox.envs(screen.variables.clone())).0);
        screen.is_managed = true;
        screen
    }

    #[cfg(windows)]
    pub(crate) fn managed() -> Self {
        Self { is_managed: true, ..Self::new() }
    }

    /// Opens a window of 200 by 200, in front and with the keyboard.
    pub(crate) fn open(&self, title: &str, [x, y]: [i32; 2]) -> Window {
        let mut command = Command::new(window_program());
        command
            .envs(self.variables.clone())
            .arg(title)
            .args([x, y, 200, 200].map(|number| number.to_string()))
            .args(self.is_managed.then_some("managed"));
        let mut process = Started(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap());
        let (lines, (sender, events)) =
            (BufReader::new(process.0.stdout.take().unwrap()).lines(), mpsc::channel());
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line).ok()));
        let window = Window { process, events };
        // What Openbox reads while it starts, it handles only when another event comes.
        #[cfg(unix)]
        if self.is_managed {
            let mut wake = Command::new("xprop");
            wake.args(["-root", "-f", "WAKE", "8s", "-set", "WAKE", title]).envs(self.variables.clone());
            for _ in 0..PATIENCE.as_secs() {
                if let Ok(shown) = window.events.recv_timeout(std::time::Duration::from_secs(1)) {
                    assert_eq!(shown, json!({ "shown": true }).to_string());
                    return window;
                }
                assert!(wake.status().unwrap().success());
            }
        }
        assert_eq!(window.next(), json!({ "shown": true }));
        window
    }
}

pub(crate) struct Window {
    process: Started,
    events: Receiver<String>,
}

impl Window {
    pub(crate) fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// The next thing that happens to it. Input that should have been refused would come first.
    #[track_caller]
    pub(crate) fn next(&self) -> Value {
        serde_json::from_str(&self.events.recv_timeout(PATIENCE).expect("the window got nothing")).unwrap()
    }

    /// Waits until it says that its inside has such a place and size.
    #[track_caller]
    pub(crate) fn is_seen_where(&self, fits: impl Fn([i32; 4]) -> bool) {
        while !serde_json::from_value(self.next()["bounds"].take()).is_ok_and(&fits) {}
    }

    /// What it holds after this many more keys.
    #[track_caller]
    pub(crate) fn text_after(&self, keys: usize) -> Value {
        (0..keys).fold(Value::Null, |_, _| self.next()["text"].take())
    }

    /// Closes it, and gives what had happened to it and was not yet read.
    pub(crate) fn close(self) -> Vec<String> {
        drop(self.process);
        self.events.iter().collect()
    }
}

/// The colour at a place on the desktop, in a screenshot's result.
pub(crate) fn colour(shot: &Value, place: [i32; 2]) -> [u8; 3] {
    let bytes = STANDARD.decode(shot["bytes_base64"].as_str().unwrap()).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width;
    assert_eq!(shot["display"]["width"], width);
    let [x, y] = place.map(|edge| (f64::from(edge) * shot["display"]["scale"].as_f64().unwrap()) as usize);
    pixels.as_chunks().0[y * width as usize + x]
}
