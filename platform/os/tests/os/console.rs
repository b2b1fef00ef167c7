use std::fs::File;
use std::io::{Read, Write};
use std::thread;

use hermes_relay_os::console::{can_prompt, discard_type_ahead, read_line};
use hermes_relay_os::interrupt::Interrupt;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::second_process::SecondProcess;

/// A keyboard on which `typed` has already been typed, and a process that reads from it.
fn terminal(typed: &str) -> (File, SecondProcess) {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let input = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    keyboard.write_all(typed.as_bytes()).unwrap();
    // The echo shows that the terminal has it all.
    keyboard.read_exact(&mut vec![0; typed.replace('\n', "\r\n").len()]).unwrap();
    (keyboard, SecondProcess::start(&[], input))
}

fn report_line(interrupt: &Interrupt) {
    SecondProcess::say(&format!("{:?}", read_line(interrupt).unwrap()));
}

#[test]
fn keys_typed_before_the_question_do_not_answer_it() {
    if SecondProcess::is_this() {
        discard_type_ahead().unwrap();
        SecondProcess::say(&can_prompt().to_string());
        return (0..3).for_each(|_| report_line(&Interrupt::new().unwrap()));
    }
    let (mut keyboard, mut second) = terminal("y\ny");
    assert_eq!(second.hear(), "true");
    keyboard.write_all("\nnö\ny\x04\x04".as_bytes()).unwrap();
    assert_eq!([(); 3].map(|()| second.hear()), ["Line(\"\")", "Line(\"nö\")", "Closed"]);
}

#[test]
fn a_withdrawn_question_takes_no_later_line() {
    if SecondProcess::is_this() {
        let withdrawn = Interrupt::new().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| report_line(&withdrawn));
            withdrawn.raise();
        });
        return report_line(&Interrupt::new().unwrap());
    }
    let (mut keyboard, mut second) = terminal("");
    assert_eq!(second.hear(), "Interrupted");
    keyboard.write_all(b"next\n").unwrap();
    assert_eq!(second.hear(), "Line(\"next\")");
}
