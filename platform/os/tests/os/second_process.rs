//! Running a test's other half in a process of its own, for what belongs to a whole process.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::{env, thread};

const MARK: &str = "OS_TEST_SECOND_PROCESS";

pub(crate) struct SecondProcess {
    pub(crate) child: Child,
    said: Lines<BufReader<ChildStderr>>,
}

impl SecondProcess {
    /// Runs the calling test again, under the `env` program if there are options for that.
    pub(crate) fn start(options: &[&str], input: impl Into<Stdio>) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        if !options.is_empty() {
            command = Command::new("env");
            command.args(options).arg(env::current_exe().unwrap());
        }
        command.env(MARK, "1");
        command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
        let mut child = command.stdin(input).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Self { said: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    pub(crate) fn is_this() -> bool {
        env::var_os(MARK).is_some()
    }

    pub(crate) fn say(line: &str) {
        // The test harness would capture `eprintln!`.
        std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn hear(&mut self) -> String {
        self.said.next().expect("it says more before it ends").unwrap()
    }
}

impl Drop for SecondProcess {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
