// Its imagined disk has POSIX paths.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::*;
use crate::access::Preset;
use crate::plan::{Command, DeviceProgram, Place, Process, Selector, Shell, Source};
use crate::shell::literal_words;
use crate::tools::ToolError;
use crate::work::{self, Existing, Machine};

const ALLOW: &str = "allow";
const ASK: &str = "ask";
const DENY: &str = "deny";

/// `/work/app/out` is a link to `/home/sam`.
struct Disk;

impl Machine for Disk {
    fn real_path(&self, path: &Path) -> Result<PathBuf, ToolError> {
        let mut real = PathBuf::new();
        for part in path {
            if part == ".." {
                _ = real.pop()
            } else {
                real.push(part)
            }
            if real == Path::new("/work/app/out") {
                real = "/home/sam".into();
            }
        }
        Ok(real)
    }

    fn existing(&self, _: &Path) -> Result<Existing, ToolError> {
        Ok(Existing::Nothing)
    }

    fn entries(&self, _: &Path, _: Source, _: &mut dyn FnMut(&Path)) -> Result<(), ToolError> {
        Ok(())
    }

    fn processes(&self, _: &Selector) -> Result<Vec<Process>, ToolError> {
        Ok(Vec::new())
    }
}

/// Each rule is written as `allow command cargo test`, and each folder as `folder /work/app`.
fn policy(preset: Preset, lines: &[&str]) -> Policy {
    let mut rulebook = Rulebook::default();
    for line in lines {
        let (first, rest) = line.split_once(' ').unwrap();
        let Some(verdict) =
            [Verdict::Allow, Verdict::Ask, Verdict::Deny].into_iter().find(|one| one.word() == first)
        else {
            rulebook.folders.insert(rest.into());
            continue;
        };
        let scope = match rest.split_once(' ').unwrap() {
            ("command", words) => Scope::Command(literal_words(words, "/home/sam".as_ref()).unwrap()),
            ("read", path) => Scope::Read(path.into()),
            (_, path) => Scope::Write(path.into()),
        };
        rulebook.rules.insert(Rule { verdict, scope });
    }
    let guard = Guard::new("/home/sam".as_ref(), &["/home/sam/.hermes/token".into()], &[], &Disk);
    Policy::new(preset.into(), Arc::new(guard)).with_rulebook(rulebook).with_sandbox(true)
}

fn place(path: &str) -> Place {
    Place { named: Path::new("/work/app").join(path), ..Place::new(path) }
}

fn bash(script: &str) -> Command {
    Command::new(Shell::System, script.into(), place(""))
}

fn write(path: &str) -> Effect {
    Effect::Write(place(path), Change::Generated)
}

fn plan(policy: &Policy, effect: Effect) -> Plan {
    let plan = Plan { tool: "tool", action: "Act", effects: vec![effect], options: Vec::new() };
    work::resolve(plan, policy, &Disk).unwrap()
}

fn verdict(policy: &Policy, effect: Effect) -> &'static str {
    match policy.decide(&plan(policy, effect)) {
        Decision::Allow => ALLOW,
        Decision::Ask(_) => ASK,
        Decision::Deny(_) => DENY,
    }
}

#[track_caller]
fn assert_each(policy: &Policy, expected: &str, scripts: &[&str]) {
    let found = scripts.iter().map(|&script| (script, verdict(policy, Effect::Run(bash(script)))));
    assert_eq!(found.filter(|&(_, found)| found != expected).collect::<Vec<_>>(), []);
}

fn offered(policy: &Policy, effect: Effect) -> String {
    policy.propose(&plan(policy, effect)).iter().map(Rule::to_string).collect::<Vec<_>>().join("; ")
}

#[test]
#[rustfmt::skip]
fn a_line_is_allowed_only_if_every_command_in_it_is() {
    let policy = policy(Preset::AskEveryTime, &["allow command cargo test", "allow command tail", "allow command cd"]);

    assert_each(&policy, ALLOW, &[
        "cargo test", "cargo test -p core -- 'a b' \"c; d\"", "'cargo' te\\st", "cargo test 2>&1 | tail -n 5",
        "cd core && cargo test", "(cargo test; tail *.log) # rm", "cargo test \\\n  --lib\ntail x", "tail é ~/x",
        "if cargo test; then tail x; fi", "cargo test >/dev/null 2>/dev/stdout", "tail \"a$\" '$(rm)'",
    ]);
    assert_each(&policy, ASK, &[
        "cargo", "cargo testx", "cargo build", "cargo test; rm x", "cargo test && rm x", "cargo test | sh",
        "cargo test\nrm x", "cargo test & rm x", "cargo test $(tail x)", "cargo test `tail x`", "cargo test $X",
        "X=1 cargo test", "PATH=. ; cargo test", "./cargo test", "/tmp/cargo test", "cargo t*", "cargo {test,x}",
        "c?rgo test", "cargo test <(tail x)", "tail <<E\nx\nE", "cargo() { tail x; }; cargo test", "cargo test '",
        "cargo test\r", "tail x#;rm y", "env cargo test", "# nothing", "tail ${x@P}", "tail $((x))",
    ]);
}

#[test]
#[rustfmt::skip]
fn a_redirection_counts_as_the_file_access_that_it_is() {
    let policy = policy(Preset::AskEveryTime, &[
        "allow command echo", "allow command cd", "allow command git", "allow write /work/app",
        "deny write /work/app/vendor", "deny read /home/sam/.ssh",
    ]);

    assert_each(&policy, ALLOW, &["echo x > log", "echo x >> /work/app/a/b", "git log &> log", "cd /; echo > /work/app/x"]);
    assert_each(&policy, ASK, &[
        "echo x > ../other", "echo x > /work/apple", "echo x > out/notes", "echo x > ~/notes", "cd ~ && echo x > notes",
        "echo x > .git/config", "echo x > $F", "echo x > l*", "echo x >& log", "echo < log", "echo > /dev/fd/3",
        "echo 1<log >/dev/stdout", "git checkout links; echo x > log", "echo x > log | git checkout links",
    ]);
    assert_each(&policy, DENY, &["echo x > vendor/x", "echo x 2>>a/../vendor/x", "echo < out/.ssh/id", "cat >vendor/x <<E\nE"]);
}

#[test]
#[rustfmt::skip]
fn a_deny_rule_sees_through_quoting_paths_and_wrappers_under_full_access() {
    let policy = policy(Preset::FullAccess, &["deny command git push", "deny command rm", "allow command git"]);

    assert_each(&policy, DENY, &[
        "git push", "g'i't \"push\" -f", "\\git $'push'", "/usr/bin/git push", "GIT.EXE push", "X=1 git push",
        "env -u A B=1 git push", "sudo -u root nice -n 5 rm x", "timeout -s KILL -k 1s 5s rm x", "command rm x",
        "bash -lc 'ls; git push'", "sh -c \"env bash -c 'rm x'\"", "zsh -c 'rm x'", "eval rm x", "echo $(rm x)",
        "echo \"a `rm x`\"", "ls | xargs -0 rm", "find . -exec rm {} +", "for f in *; do rm $f; done", "r\\\nm x",
        "env -S 'rm x'", "time rm x", "git >/dev/null push", "rbash -c 'rm x'", "mksh -c 'rm x'",
    ]);
    assert_each(&policy, ASK, &[
        "$X x", "$(echo rm) x", "r? x", "{rm,x}", "git $X", "git pus[h]", "git -C app push", "echo push | xargs git",
        "echo rm x | sh", "bash -c \"$X\"", "source x", "$'\\x72m' x", "BASH_ENV=x bash y", "alias l=ls",
        "printf -v 'a[$(r''m)]' x", "ls | xargs -I X X",
    ]);
    assert_each(&policy, ALLOW, &[
        "git status", "git stash push", "git -C app status", "git rm x", "echo git push", "ls $HOME > $F", "command -v rm",
        "X=1 make", "timeout 5 git rm x", "for f in *; do wc \"$f\"; done", "set -euo pipefail; make $(nproc)",
        "[ -f x ] && make", "bash build.sh",
    ]);
}

#[test]
fn deny_beats_ask_beats_allow_and_no_rule_revives_a_capability() {
    let rules = ["allow command git push", "ask command git", "deny command git push -f", "allow command ls"];

    assert_each(&policy(Preset::FullAccess, &rules), ASK, &["git push"]);
    assert_each(&policy(Preset::FullAccess, &rules), DENY, &["git push -f"]);
    assert_each(&policy(Preset::Standard, &rules), DENY, &["ls"]);
    assert_eq!(verdict(&policy(Preset::Restricted, &["allow write /"]), write("x")), DENY);
    assert_eq!(verdict(&policy(Preset::FullAccess, &["deny write /"]), write("x")), DENY);
}

#[test]
fn a_call_with_variables_or_input_of_its_own_is_asked_about() {
    let policy = policy(Preset::AskEveryTime, &["allow command make"]);

    assert_eq!(verdict(&policy, Effect::Run(Command { background: true, ..bash("make") })), ALLOW);
    assert_eq!(
        verdict(&policy, Effect::Run(Command { env: vec![("A".into(), "1".into())], ..bash("make") })),
        ASK
    );
    assert_eq!(verdict(&policy, Effect::Run(Command { stdin: Some("x".into()), ..bash("make") })), ASK);
}

#[test]
fn powershell_and_usb_programs_are_judged_too() {
    let rules = ["allow command git status", "deny command git push"];
    let powershell = |script| Effect::Run(Command { shell: Shell::PowerShell, ..bash(script) });
    let usb = |argument: &str| {
        let arguments = vec![argument.into()];
        Effect::Device(DeviceProgram { program: "git".into(), arguments, cwd: None, chosen_by_agent: true })
    };
    let [asking, standard, full] =
        [Preset::AskEveryTime, Preset::Standard, Preset::FullAccess].map(|one| policy(one, &rules));

    assert_eq!(verdict(&asking, powershell("git status -s")), ALLOW);
    assert_eq!(verdict(&asking, powershell("git status; ls")), ASK);
    assert_eq!(verdict(&full, powershell(r"C:\bin\Git.exe push")), DENY);
    assert_eq!(verdict(&full, powershell("& $x push")), ASK);
    assert_eq!(verdict(&full, usb("push")), DENY);
    assert_eq!(verdict(&asking, usb("status")), ALLOW);
    assert_eq!(verdict(&standard, usb("status")), ASK);
}

#[test]
fn a_line_that_is_too_long_or_too_deep_is_asked_about() {
    let policy = policy(Preset::FullAccess, &["deny command rm"]);
    let nested = |open: &str, close: &str, depth| format!("{}ls{}", open.repeat(depth), close.repeat(depth));
    let scripts = [
        "ls ".repeat(1 << 20),
        nested("ls $(", ")", 2000),
        nested("${x:-", "}", 2500),
        nested("env ", "", 4000),
        nested("eval ", "", 3000),
        "( ".repeat(8000),
        "ls;".repeat(300),
        "{\u{10ffff}..1}".into(),
    ];

    assert_each(&policy, ASK, &scripts.each_ref().map(String::as_str));
}

#[test]
fn folders_confine_file_tools_whatever_the_path_is_called() {
    let policy = policy(Preset::FullAccess, &["folder /work/app", "allow write /"]);

    for outside in ["../x", "/work/apple/x", "out/x", "/work/APP/x", "/"] {
        assert_eq!(
            [write(outside), Effect::Read(place(outside))].map(|one| verdict(&policy, one)),
            [DENY; 2]
        );
    }
    assert_eq!(verdict(&policy, write("../app/src/x")), ALLOW);
    assert_eq!(verdict(&policy, write(".git/hooks/pre-commit")), ASK);
}

#[test]
fn with_folders_a_command_is_confined_or_else_asked_about() {
    let sandboxed = policy(Preset::FullAccess, &["folder /work/app", "allow command ls"]);
    let bare = sandboxed.clone().with_sandbox(false);
    let plan = plan(&bare, Effect::Run(bash("ls")));

    assert_eq!(sandboxed.decide(&plan), Decision::Allow);
    assert_eq!(sandboxed.confinement(), Confinement::Folders(vec!["/work/app".into()]));
    assert_eq!(bare.decide(&plan), Decision::Ask(Reason::Unconfined));
    assert_eq!((bare.confinement(), bare.propose(&plan)), (Confinement::Unconfined, Vec::new()));
}

#[test]
fn an_approval_offers_the_narrow_rules_that_would_have_allowed_it() {
    let policy = policy(Preset::AskEveryTime, &["allow command tail", "ask command cargo publish"]);
    let command = |script| offered(&policy, Effect::Run(bash(script)));

    assert_eq!(command("cargo test -p core | tail"), r#"allow command "cargo test""#);
    assert_eq!(command("npm run build -- -w"), r#"allow command "npm run build""#);
    assert_eq!(command("git -C 'my app' log"), r#"allow command "git -C 'my app' log""#);
    assert_eq!(command("ls -l > list"), r#"allow command "ls"; allow write /work/app"#);
    assert_eq!(offered(&policy, write("src/main.rs")), "allow write /work/app/src");
    assert_eq!(offered(&policy, write("out/notes")), "allow write /home/sam/notes");
    assert_eq!(offered(&policy, write(".git/config")), "");
    assert_eq!(offered(&policy, Effect::SeeProcesses), "allow see processes");
    #[rustfmt::skip]
    let never = [
        "bash x.sh", "python3.12 x.py", "/usr/bin/node x", "sudo ls", "env ls", "timeout 5 ls", "xargs ls", "npx x",
        "uv run python x.py", "docker exec x ls", "ls | sh", "find .", "rm *", "make $X", "X=1 make", "cargo publish",
        "rm -rf build", "/bin/mv a b", "kill 12", "rbash x.sh", "pythonw x.py", "'git status'",
    ];
    assert_eq!(never.map(command), [""; 22]);
    assert_eq!(literal_words("'git push'", "/home/sam".as_ref()), None);
}

#[test]
#[cfg(unix)]
fn a_rule_covers_a_name_that_is_not_unicode() {
    use std::os::unix::ffi::OsStrExt;
    let policy = policy(Preset::FullAccess, &["deny read /work/Été"]);
    let path = Path::new("/work/Été").join(std::ffi::OsStr::from_bytes(b"caf\xe9"));

    assert!(matches!(policy.judge_path(Touch::Read, &path, &path), Decision::Deny(Reason::Rule(_))));
}

#[test]
fn the_index_finds_the_rule_that_trying_each_would() {
    let mut random = fastrand::Rng::with_seed(1);
    let path = |random: &mut fastrand::Rng| {
        let names = (0..random.usize(..4)).map(|_| ["a", "A", "a.b", "ab", "É", "é"][random.usize(..6)]);
        PathBuf::from("/").join(names.collect::<PathBuf>()).components().collect::<PathBuf>()
    };
    for _ in 0..300 {
        let rule = |_| Rule {
            verdict: [Verdict::Allow, Verdict::Ask, Verdict::Deny][random.usize(..3)],
            scope: [Scope::Read, Scope::Write][random.usize(..2)](path(&mut random)),
        };
        let rules: std::collections::BTreeSet<_> = (0..8).map(rule).collect();
        let policy = policy(Preset::Standard, &["deny read /"]);
        let policy = policy.with_rulebook(Rulebook { rules: rules.clone(), ..Rulebook::default() });
        for _ in 0..20 {
            let (named, real) = (path(&mut random), path(&mut random));
            let expected = rules.iter().find(|rule| match (rule.folder(Touch::Read), rule.verdict) {
                (None, _) => false,
                (Some(folder), Verdict::Allow) => real.starts_with(folder),
                (Some(folder), _) => is_within(&named, folder) || is_within(&real, folder),
            });
            assert_eq!(
                policy.path_rule(Touch::Read, &named, &real),
                expected,
                "{named:?} {real:?} {rules:?}"
            );
        }
    }
}
