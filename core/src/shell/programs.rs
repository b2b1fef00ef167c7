//! Seeing through the programs and builtins that start other commands.

use super::{Reader, UNKNOWN_SYNTAX, Word};

const UNKNOWN_PROGRAM: &str = "a program that its text does not name";

/// How a command stands to the commands that it may start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It changes no file and starts nothing.
    Inert,
    ChangesDirectory,
    /// Its arguments are options, then this many operands, then a command.
    Wrapper(usize),
    /// A wrapper that adds arguments from its input.
    Xargs,
    Find,
    /// It reads scripts as bash does.
    Shell,
    /// It runs its arguments in a way that is not followed here, or changes how later commands are read.
    Opaque,
    /// It runs whatever program it is given. Rules see no further than its own words.
    Interpreter,
    Other,
}

fn kind(name: &str) -> Kind {
    match name {
        ":" | "echo" | "exit" | "false" | "pwd" | "true" => Kind::Inert,
        "cd" | "popd" | "pushd" => Kind::ChangesDirectory,
        "builtin" | "busybox" | "caffeinate" | "command" | "doas" | "env" | "exec" | "fakeroot"
        | "ionice" | "ltrace" | "nice" | "nohup" | "pkexec" | "prlimit" | "setsid" | "stdbuf" | "strace"
        | "sudo" | "time" | "toybox" | "unbuffer" | "valgrind" | "xvfb-run" => Kind::Wrapper(0),
        "chrt" | "flock" | "taskset" | "timeout" => Kind::Wrapper(1),
        "xargs" => Kind::Xargs,
        "find" => Kind::Find,
        "ash" | "bash" | "dash" | "rbash" | "sh" => Kind::Shell,
        // Other shells, and programs that hand their arguments to one.
        "at" | "batch" | "elvish" | "mksh" | "xonsh" | "yash" | "bwrap" | "call" | "chroot" | "cmd"
        | "csh" | "fish" | "icm" | "iex" | "invoke-command" | "invoke-expression" | "ksh" | "nsenter"
        | "nu" | "parallel" | "powershell" | "pwsh" | "runuser" | "saps" | "screen" | "script" | "sg"
        | "start" | "start-job" | "start-process" | "su" | "systemd-run" | "tcsh" | "tmux" | "unshare"
        | "watch" | "wsl" | "zsh" => Kind::Opaque,
        // Builtins that run text, or that evaluate the subscript in a variable's name.
        "." | "alias" | "bind" | "compgen" | "complete" | "declare" | "enable" | "eval" | "fc"
        | "getopts" | "hash" | "history" | "jobs" | "let" | "local" | "mapfile" | "read" | "readarray"
        | "readonly" | "shopt" | "source" | "trap" | "typeset" | "unset" => Kind::Opaque,
        // Keywords that are not followed, or that are out of place.
        "!" | "[[" | "]]" | "{" | "}" | "case" | "coproc" | "do" | "done" | "elif" | "else" | "esac"
        | "fi" | "for" | "function" | "if" | "in" | "select" | "then" | "until" | "while" => Kind::Opaque,
        _ => match name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.') {
            "awk" | "bun" | "bunx" | "cscript" | "elixir" | "erl" | "groovy" | "guile" | "irb" | "jshell"
            | "nawk" | "pythonw" | "racket" | "wscript" | "deno" | "emacs" | "ex" | "expect" | "gawk"
            | "gdb" | "ipython" | "java" | "julia" | "lua" | "luajit" | "mawk" | "node" | "nodejs"
            | "npx" | "nvim" | "osascript" | "perl" | "php" | "pipx" | "pnpx" | "py" | "pypy" | "python"
            | "r" | "rscript" | "ruby" | "sed" | "sqlite" | "ssh" | "tclsh" | "ts-node" | "tsx" | "uvx"
            | "vi" | "vim" => Kind::Interpreter,
            _ => Kind::Other,
        },
    }
}

/// The name that a program goes by, whatever its folder, case or Windows extension.
pub(crate) fn program_name(program: &str) -> String {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    let stem = [".exe", ".cmd", ".bat"].into_iter().find_map(|extension| name.strip_suffix(extension));
    stem.unwrap_or(&name).into()
}

/// Whether a rule can start with `word`. With a blank and no folder, it is a whole command taken for one word.
pub fn names_a_program(word: &str) -> bool {
    !word.is_empty() && (!word.contains(char::is_whitespace) || word.contains(['/', '\\']))
}

/// Whether `program` is a shell, an interpreter or a wrapper.
pub fn starts_programs(program: &str) -> bool {
    !matches!(kind(&program_name(program)), Kind::Inert | Kind::ChangesDirectory | Kind::Other)
}

impl Reader<'_> {
    pub(super) fn command(&mut self, words: Vec<Word>) {
        let Some((program, arguments)) = words.split_first() else { return };
        self.nested(|reader| {
            reader.reading.commands.push(words.clone());
            match program.known() {
                Some(program) => reader.see_through(program, arguments),
                None => reader.hides(UNKNOWN_PROGRAM),
            }
        });
    }

    fn see_through(&mut self, program: &str, arguments: &[Word]) {
        let name = program_name(program);
        let (kind, first) = (kind(&name), arguments.first().map(Word::known));
        let may_have =
            |option: &str| arguments.iter().any(|word| word.known().is_none_or(|word| word == option));
        match (kind, name.as_str()) {
            (Kind::ChangesDirectory, _) => self.moves = true,
            (_, "command") if matches!(first, Some(Some("-v" | "-V"))) => {}
            (Kind::Wrapper(operands), _) => self.wrapper(&name, operands, arguments),
            (Kind::Xargs, _) => self.wrapper(&name, 0, &[arguments, &[Word::Unknown]].concat()),
            (Kind::Find, _) => self.find(arguments),
            (Kind::Shell, _) => self.shell(&name, arguments),
            (Kind::Opaque, _) => self.opaque(arguments),
            (_, "export") => arguments.iter().for_each(|word| self.assign_word(word)),
            // These take a variable's name, and run any substitution in its subscript.
            (_, "[" | "test") if may_have("-v") => self.hides(UNKNOWN_SYNTAX),
            (_, "printf" | "wait")
                if first.is_some_and(|word| word.is_none_or(|word| word.starts_with('-'))) =>
            {
                self.hides(UNKNOWN_SYNTAX);
            }
            (_, "set") if !arguments.iter().all(|word| word.known().is_some_and(is_harmless_option)) => {
                self.hides("an option that changes how the shell reads it");
            }
            _ => {}
        }
        self.has_run |= program != name || !matches!(kind, Kind::Inert | Kind::ChangesDirectory);
    }

    /// Which options take a value is not known, so a word after an option counts both as that and as the command.
    fn wrapper(&mut self, name: &str, mut operands: usize, arguments: &[Word]) {
        self.moves = true;
        let (mut may_be_value, mut may_be_operands) = (false, 0);
        for (at, word) in arguments.iter().enumerate() {
            let Some(word) = word.known() else { return self.hides(UNKNOWN_PROGRAM) };
            if word.starts_with('-') {
                if makes_a_command(name, word) {
                    return self.opaque(&arguments[at + 1..]);
                }
                may_be_value = word != "--" && !word.contains('=');
                continue;
            }
            let is_value = std::mem::take(&mut may_be_value);
            if word.contains('=') {
                self.assign_word(&arguments[at]);
            } else if operands > 0 {
                operands -= 1;
                may_be_operands += usize::from(is_value);
            } else {
                let is_certain = !is_value && may_be_operands == 0;
                if is_certain || !word.bytes().all(|byte| byte.is_ascii_digit()) {
                    self.command(arguments[at..].to_vec());
                }
                if is_certain {
                    return;
                }
                may_be_operands -= usize::from(!is_value);
            }
        }
    }

    fn find(&mut self, arguments: &[Word]) {
        self.moves = true;
        if arguments.contains(&Word::Unknown) {
            self.hides(UNKNOWN_PROGRAM);
        }
        for (at, word) in arguments.iter().enumerate() {
            if matches!(word.known(), Some("-exec" | "-execdir" | "-ok" | "-okdir")) {
                let words = arguments[at + 1..].iter().take_while(|word| word.known() != Some(";"));
                let found = |word: &Word| word.known().is_some_and(|word| word.contains("{}"));
                self.command(
                    words.map(|word| if found(word) { Word::Unknown } else { word.clone() }).collect(),
                );
            }
        }
    }

    fn shell(&mut self, name: &str, arguments: &[Word]) {
        let is_option = |word: &&str| word.starts_with(['-', '+']);
        let options: Vec<_> = arguments.iter().map_while(|word| word.known().filter(is_option)).collect();
        let is_plain = options.iter().all(|option| {
            option.starts_with('-') && option[1..].bytes().all(|flag| b"celux".contains(&flag))
        });
        match arguments.get(options.len()).and_then(Word::known) {
            Some(script) if is_plain && options.iter().any(|option| option.contains('c')) => {
                // Other shells find two commands where bash finds one.
                if name != "bash" && (script.contains("&>") || script.contains("$'")) {
                    self.hides(UNKNOWN_SYNTAX);
                }
                self.script(script);
            }
            // A script in a file is a program like any other.
            Some(file) if is_plain && !file.contains("/dev/") && !file.contains("/proc/") => {}
            _ => self.opaque(arguments),
        }
    }

    /// Nothing is vouched for, but a deny rule still sees the likeliest readings.
    fn opaque(&mut self, arguments: &[Word]) {
        self.hides("a command that can run others out of sight");
        let words = arguments.iter().map_while(Word::known);
        let operands: Vec<_> = words.skip_while(|word| word.starts_with('-')).collect();
        if !operands.is_empty() {
            self.script(&operands.join(" "));
        }
        operands.iter().skip(1).filter(|word| word.contains(' ')).for_each(|word| self.script(word));
    }

    fn assign_word(&mut self, word: &Word) {
        let word = word.known().unwrap_or_default();
        match word.split_once('=').unwrap_or((word, "")) {
            // The elements of an array are expanded once more.
            (_, value) if value.starts_with('(') => self.hides(UNKNOWN_SYNTAX),
            (name, _) => self.assign(name),
        }
    }
}

/// Whether `option` has `wrapper` build a command out of text or input.
fn makes_a_command(wrapper: &str, option: &str) -> bool {
    let (letters, names): (_, &[_]) = match wrapper {
        "env" => ("S", &["--split-string"]),
        "flock" => ("c", &["--command"]),
        "xargs" => ("IiJ", &["--replace"]),
        "sudo" | "doas" => ("is", &["--login", "--shell"]),
        _ => ("", &[]),
    };
    match option.split('=').next() {
        Some("--") | None => false,
        Some(long) if long.starts_with("--") => names.iter().any(|name| name.starts_with(long)),
        Some(short) => short.contains(|letter| letters.contains(letter)),
    }
}

fn is_harmless_option(word: &str) -> bool {
    let flags = word.strip_prefix(['-', '+']);
    word == "pipefail" || flags.is_some_and(|flags| flags.bytes().all(|flag| b"eoux".contains(&flag)))
}
