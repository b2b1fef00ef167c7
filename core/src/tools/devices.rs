//! Tools for USB devices, directly and through the Android Debug Bridge.

use std::time::Duration;

use serde_json::Value;

use super::commands::{LOGGED, timeout, timeout_option, word};
use super::{Args, Tool, ToolError};
use crate::access::Gate;
use crate::device::{SYSTEM, System};
use crate::plan::{Change, DeviceProgram, Effect, Place};

/// The timeout of the tools that take none.
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(120);
/// How much longer than an ADB tool's timeout the server waits, for the user to approve it.
const APPROVAL_WAIT: Duration = Duration::from_secs(130);
const MOST_ARGUMENTS: usize = 128;
const LONGEST_ARGUMENT: usize = 8192;

/// Lists USB devices with the system's own utility.
#[derive(Clone, Debug)]
pub struct UsbDevices {
    /// The utility.
    pub program: DeviceProgram,
    /// The name of the form that it prints in.
    pub format: &'static str,
}

impl Tool for UsbDevices {
    const NAME: &str = "desktop_usb_devices";
    const ACTION: &str = "List USB devices";
    const GATE: Gate = Gate::Usb;
    const LOGGED: &[&str] = LOGGED;

    fn parse(_: &Args) -> Result<Self, ToolError> {
        const PNP: &str = r#"ConvertTo-Json -InputObject @(Get-CimInstance Win32_PnPEntity -Filter "PNPDeviceID LIKE 'USB\\%'" | Select-Object Name, PNPDeviceID, Status, Service, Manufacturer)"#;
        let (program, format) = match SYSTEM {
            System::MacOs => (known("system_profiler", &["SPUSBDataType", "-json"]), "system-profiler-json"),
            System::Windows => (known("powershell", &["-NoProfile", "-Command", PNP]), "windows-pnp-json"),
            System::OtherUnix => (known("lsusb", &[]), "lsusb-text"),
        };
        Ok(Self { program, format })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Device(self.program.clone())]
    }
}

/// Runs a program of the agent's choice, with no shell.
#[derive(Clone, Debug)]
pub struct UsbRun {
    /// What runs, and where.
    pub program: DeviceProgram,
    /// When it is killed.
    pub timeout: Duration,
}

impl Tool for UsbRun {
    const NAME: &str = "desktop_usb_run";
    const ACTION: &str = "Run USB utility";
    const GATE: Gate = Gate::Usb;
    const LOGGED: &[&str] = LOGGED;

    fn parse(args: &Args) -> Result<Self, ToolError> {
        let program = DeviceProgram {
            program: word(args, "executable")?,
            arguments: arguments(args)?,
            cwd: Some(args.cwd()?),
            chosen_by_agent: true,
        };
        Ok(Self { program, timeout: timeout(args, USUAL_TIMEOUT, LONGEST_TIMEOUT)? })
    }

    fn effects(&self) -> Vec<Effect> {
        vec![Effect::Device(self.program.clone())]
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        timeout_option(self.timeout, USUAL_TIMEOUT).into_iter().collect()
    }
}

/// One run of adb.
#[derive(Clone, Debug)]
pub struct Adb {
    /// Its arguments, with any local path as the agent wrote it.
    pub arguments: Vec<String>,
    /// Which of them is a local path, and what is done there.
    pub local: Option<(usize, Effect)>,
    /// When it is killed.
    pub timeout: Duration,
}

impl Adb {
    /// `adb -s SERIAL words…`
    fn on_device(args: &Args, usual_seconds: u64, words: &[&str]) -> Result<Self, ToolError> {
        let serial = args.text("serial")?;
        let is_plain = serial.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte));
        if !is_plain || serial.len() > 128 {
            return Err(ToolError::new("invalid ADB serial"));
        }
        Ok(Self {
            arguments: ["-s", &serial].iter().chain(words).map(|&word| word.into()).collect(),
            local: None,
            timeout: timeout(args, Duration::from_secs(usual_seconds), LONGEST_TIMEOUT)?,
        })
    }

    fn then_local(mut self, place: Place, effect: fn(Place) -> Effect) -> Self {
        self.arguments.push(place.requested().into());
        Self { local: Some((self.arguments.len() - 1, effect(place))), ..self }
    }

    fn then(mut self, word: String) -> Self {
        self.arguments.push(word);
        self
    }
}

/// Declares a tool that is one run of adb.
macro_rules! adb_tool {
    ($(#[$doc:meta])* $tool:ident, $name:literal, $action:literal, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $tool(pub Adb);

        impl Tool for $tool {
            const NAME: &str = $name;
            const ACTION: &str = $action;
            const GATE: Gate = Gate::Usb;
            const LOGGED: &[&str] = LOGGED;

            fn parse(args: &Args) -> Result<Self, ToolError> {
                let parse: fn(&Args) -> Result<Adb, ToolError> = $parse;
                parse(args).map(Self)
            }

            fn effects(&self) -> Vec<Effect> {
                let run = DeviceProgram { arguments: self.0.arguments.clone(), ..known("adb", &[]) };
                let local = self.0.local.iter().map(|(_, effect)| effect.clone());
                [Effect::Device(run)].into_iter().chain(local).collect()
            }

            fn server_wait(&self) -> Option<Duration> {
                Some(self.0.timeout + APPROVAL_WAIT)
            }
        }
    };
}

adb_tool! {
    /// Lists Android devices.
    AdbDevices, "desktop_adb_devices", "List Android devices",
    |_| Ok(Adb { arguments: vec!["devices".into(), "-l".into()], local: None, timeout: USUAL_TIMEOUT })
}

adb_tool! {
    /// Runs a command on an Android device.
    AdbShell, "desktop_adb_shell", "Android shell command",
    |args| Adb::on_device(args, 30, &["shell", &operand(args, "command")?])
}

adb_tool! {
    /// Copies a file or directory to an Android device.
    AdbPush, "desktop_adb_push", "Copy to Android device",
    |args| {
        let push = Adb::on_device(args, 60, &["push"])?.then_local(args.place("source")?, Effect::Read);
        Ok(push.then(operand(args, "destination")?))
    }
}

adb_tool! {
    /// Copies a file or directory from an Android device.
    AdbPull, "desktop_adb_pull", "Copy from Android device",
    |args| {
        let pull = Adb::on_device(args, 60, &["pull", &operand(args, "source")?])?;
        Ok(pull.then_local(args.place("destination")?, |place| Effect::Write(place, Change::Generated)))
    }
}

adb_tool! {
    /// Installs an app on an Android device.
    AdbInstall, "desktop_adb_install", "Install Android app",
    |args| {
        let words: &[_] = if args.optional("replace")?.unwrap_or(true) { &["install", "-r"] } else { &["install"] };
        Ok(Adb::on_device(args, 120, words)?.then_local(args.place("apk")?, Effect::Read))
    }
}

adb_tool! {
    /// Reads the end of an Android device's log.
    AdbLogcat, "desktop_adb_logcat", "Read Android log",
    |args| {
        let lines = args.integer("lines")?.unwrap_or(500).clamp(1, 5000);
        Adb::on_device(args, 30, &["logcat", "-d", "-t", &lines.to_string()])
    }
}

fn known(program: &str, arguments: &[&str]) -> DeviceProgram {
    let arguments = arguments.iter().map(|&word| word.into()).collect();
    DeviceProgram { program: program.into(), arguments, cwd: None, chosen_by_agent: false }
}

/// Text for adb that it must not take for one of its own options.
fn operand(args: &Args, name: &str) -> Result<String, ToolError> {
    let operand = Some(word(args, name)?).filter(|word| !word.starts_with('-'));
    operand.ok_or_else(|| ToolError(format!("{}: it must not start with a dash", Args::invalid(name))))
}

fn arguments(args: &Args) -> Result<Vec<String>, ToolError> {
    let given = match args.raw("arguments") {
        None => &[][..],
        Some(Value::Array(given)) if given.len() <= MOST_ARGUMENTS => given,
        Some(_) => {
            let error = format!("\"arguments\" must be an array with at most {MOST_ARGUMENTS} entries");
            return Err(ToolError(error));
        }
    };
    let argument = |(index, value): (usize, &Value)| match value.as_str() {
        Some(text) if !text.contains('\0') && text.chars().count() <= LONGEST_ARGUMENT => Ok(text.into()),
        _ => Err(ToolError(format!("invalid USB utility argument at index {index}"))),
    };
    given.iter().enumerate().map(argument).collect()
}
