//! Which apps are refused, which open unasked, and that what was approved is what is started.

use hermes_relay_core::Config;
use hermes_relay_core::access::{Access, Capability, Level, Preset};
use hermes_relay_core::autopilot::Preferences;
use hermes_relay_core::autopilot::launch::{Entry, LaunchApp, Opening, Start, is_passed_on, is_refused};
use hermes_relay_core::autopilot::layout::LayoutWindows;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::plan::Effect;
use hermes_relay_core::policy::{Rule, Rulebook, Scope, Verdict};
use proptest::prelude::*;
use serde_json::json;

use crate::world::{HOME, PROJECT, World, config, seconds, tools};

#[derive(Debug, PartialEq)]
enum Fate {
    /// Its program's name, and its arguments.
    Opened(String),
    Asked,
    Refused(String),
}
use Fate::{Asked, Opened};

fn refused(code: &str) -> Fate {
    Fate::Refused(code.into())
}

fn desktop(access: impl Into<Access>, rulebook: Rulebook) -> World {
    let mut tools = tools(access);
    tools.catalog.add::<LaunchApp>();
    tools.catalog.add::<LayoutWindows>();
    tools.policy = tools.policy.with_rulebook(rulebook).with_sandbox(true);
    let mut world = World::online(Config { tools: Some(tools), ..config() });
    world.steer(|router, now| {
        router.set_autopilot_preferences(now, Preferences { enabled: true, ..Default::default() })
    });
    for name in [
        "bash",
        "env",
        "explorer.exe",
        "firefox",
        "flatpak",
        "gedit",
        "gimp",
        "kcalc",
        "open",
        "wrapper",
        "xterm",
    ] {
        world.link(name, name);
    }
    world
}

fn trusting() -> World {
    desktop(Preset::FullAccess, Rulebook::default())
}

impl World {
    fn link(&mut self, name: &str, target: &str) {
        self.disk.apps.programs.insert(name.into(), target.into());
    }

    fn entry(&mut self, name: &str, lines: &str) {
        let text = format!("[Desktop Entry]\nType=Application\nName={name}\n{lines}\n");
        self.disk.apps.menu.insert(0, Entry::parse("org.test.App", &text).expect("it is an entry"));
    }

    fn listed(&mut self, name: &str, id: &str, opening: Opening) {
        let (name, id) = (name.into(), id.into());
        let entry =
            Entry { name, other_names: Vec::new(), id, opening, is_terminal: false, is_protected: false };
        self.disk.apps.menu.insert(0, entry);
    }

    fn started(&self) -> Start {
        let [Effect::Launch(launch)] = &self.permits[0].plan().effects[..] else { panic!("it is no launch") };
        *launch.start.clone().expect("a permitted launch is settled")
    }

    fn launch(&mut self, app: &str, args: &[&str]) -> Fate {
        let call = self.agent_calls("launch_app", json!({ "app": app, "args": args }));
        if !self.questions.is_empty() {
            self.user_answers(Answer::Reject(None));
            return Asked;
        }
        if self.permits.is_empty() {
            return refused(self.error(&call).split(':').next().unwrap_or_default());
        }
        let start = self.started();
        self.finish(Ok(json!({})));
        Opened(
            [&start.program.named.file_name().unwrap_or_default().display().to_string()]
                .into_iter()
                .chain(&start.arguments)
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    fn approved(&mut self, app: &str, args: &[&str]) -> Start {
        self.agent_calls("launch_app", json!({ "app": app, "args": args }));
        self.user_answers(Answer::Approve);
        let start = self.started();
        self.finish(Ok(json!({})));
        start
    }
}

#[test]
fn everyday_apps_open_unasked_and_anything_more_asks() {
    let mut world = trusting();

    assert_eq!(world.launch("Bloc de Notas", &[]), Opened("gedit".into()));
    assert_eq!(world.launch("calc", &[]), Opened("kcalc".into()));
    assert_eq!(
        world.launch("firefox", &[" HTTPS://Host.test/a b"]),
        Opened("firefox https://host.test/a%20b".into())
    );
    let search = "https://host.test/?q=bash";
    assert_eq!(world.launch("firefox", &[search]), Opened(format!("firefox {search}")));
    world.entry("Text Editor", "Exec=gedit");
    world.entry("Passwords", "Exec=gimp");
    for absent in ["kate", "word"] {
        assert_eq!(world.launch(absent, &[]), refused("app_not_found"));
    }
    assert_eq!(world.launch("notepad", &["notes.txt"]), Asked);
    assert_eq!(world.launch("GIMP", &[]), Asked);
    for args in [
        &[][..],
        &["file:///etc/passwd"],
        &["javascript:1"],
        &["--x=http://a.test"],
        &["http://a.test", "-P"],
    ] {
        assert_eq!(world.launch("firefox", args), Asked, "{args:?}");
    }
}

#[test]
fn screen_and_input_comes_first() {
    let at = |level| {
        desktop(Access::from(Preset::FullAccess).with(Capability::ScreenInput, level), Rulebook::default())
    };
    let (mut disabled, mut asking) = (at(Level::Disabled), at(Level::Ask));
    let layout = json!({ "layout": "split", "windows": ["Notes"] });

    assert_eq!(disabled.launch("notepad", &[]), refused("unknown tool"));
    assert_eq!(asking.launch("notepad", &[]), Asked);
    assert_eq!(asking.launch("bash", &[]), refused("blocked_app"));
    let call = disabled.agent_calls("layout_windows", layout.clone());
    assert!(disabled.error(&call).contains("Screen & Input access is disabled"));
    asking.agent_calls("layout_windows", layout);
    assert!(
        asking.permits.is_empty()
            && asking.questions[0].preview().ends_with("Layout: side by side\nWindow: Notes")
    );
}

#[test]
fn rules_against_a_command_and_folders_hold_for_apps() {
    let rule = |verdict, word: &str| Rule { verdict, scope: Scope::Command(vec![word.into()]) };
    let rules =
        [rule(Verdict::Deny, "gedit"), rule(Verdict::Ask, "kcalc"), rule(Verdict::Allow, "gimp")].into();
    let mut ruled = desktop(Preset::FullAccess, Rulebook { rules, ..Rulebook::default() });
    let mut confined =
        desktop(Preset::FullAccess, Rulebook { folders: [PROJECT.into()].into(), ..Rulebook::default() });

    assert!(matches!(ruled.launch("notepad", &[]), Fate::Refused(why) if why.contains("deny command")));
    assert_eq!([ruled.launch("calculator", &[]), ruled.launch("gimp", &[])], [Asked, Asked]);
    assert_eq!(confined.launch("notepad", &[]), Asked);
}

#[test]
fn a_shell_is_refused_under_any_link_entry_or_wrapper() {
    let mut world = trusting();
    world.link("spotify", "python3.11");
    world.link("harmless", "copy");
    let entries = [
        "Exec=bash",
        "Exec=env A=1 /usr/bin/spotify",
        "Exec=env -S 'gimp x'",
        "Exec=wrapper --run=xterm",
        "Exec=wrapper harmless",
        "Exec=flatpak run --command=zsh org.gimp.GIMP",
        "Exec=gimp\nTerminal=true",
        "Exec=gimp\nCategories=System;TerminalEmulator;",
    ];

    for app in [
        "bash",
        "spotify",
        "harmless",
        "flatpak",
        "hermes-relay",
        "/usr/bin/gimp",
        r"..\gimp",
        "ms-settings:",
    ] {
        assert_eq!(world.launch(app, &[]), refused("blocked_app"), "{app}");
    }
    assert_eq!(world.launch("wrapper", &["bash", "-c", "true"]), refused("blocked_app"));
    for lines in entries {
        world.entry("Solitaire", lines);
        assert_eq!(world.launch("solitaire", &[]), refused("blocked_app"), "{lines}");
    }
    assert_eq!(world.launch("gimp; bash", &[]), refused("app_not_found"));
    assert_eq!(world.audit[0].request.args_preview.as_deref(), Some("app=bash"));
}

#[test]
fn an_argument_that_holds_a_command_line_is_refused_and_a_documents_name_is_not() {
    let mut world = trusting();
    world.link("time", "time");
    world.link("snap", "snap");
    let bundle = Opening::Bundle { path: "/Applications/Pages.app".into(), executables: Vec::new() };
    world.listed("Pages", "Pages", bundle);
    world.entry("Solitaire", "Exec=snap run --shell firefox");

    for app in ["firefox", "pages"] {
        for argument in ["bash -c x", "--launcher=bash x.sh", "--set=SHELL=/usr/bin/bash", "'bash' -i"] {
            assert_eq!(world.launch(app, &[argument]), refused("blocked_app"), "{app} {argument}");
        }
        for document in ["time sheet.ods", "time - 2026.ods", "build.sh"] {
            assert_eq!(world.launch(app, &[document]), Asked, "{app} {document}");
        }
    }
    assert_eq!(world.launch("solitaire", &[]), refused("blocked_app"));
}

#[test]
fn explorer_and_finder_are_given_nothing_that_they_would_run() {
    let mut world = trusting();
    let run = [
        r"shell:AppsFolder\Microsoft.WindowsTerminal_8wekyb3d8bbwe!App",
        "file:///C:/Windows/System32/cmd.ex%65",
        r"C:\Users\a\Command Prompt.LNK",
        r"/root,a.bat. ,/e",
        "/Users/a/x.command",
        "/System/Applications/Utilities/Terminal.app/",
        "/usr/bin/gimp",
    ];
    let finder = Opening::Bundle { path: "/System/Finder.app".into(), executables: vec!["Finder".into()] };
    world.listed("Finder", "Finder", finder);

    for is_windows in [true, false] {
        if !is_windows {
            world.disk.apps.programs.remove("explorer.exe");
        }
        for argument in run {
            assert_eq!(world.launch("files", &[argument]), refused("blocked_app"), "{argument}");
        }
        for shown in [r"C:\Users\a\Documents", r"/select,C:\a.txt", "/Users/a"] {
            assert_eq!(world.launch("files", &[shown]), Asked, "{shown}");
        }
    }
}

#[test]
fn a_program_that_a_file_tool_could_have_replaced_is_no_everyday_app() {
    let access = Access::from(Preset::FullAccess).with(Capability::Commands, Level::Disabled);
    let (mut world, mut trusting) = (desktop(access, Rulebook::default()), trusting());
    let opened = Opened("spotify".into());

    for (world, fate) in [(&mut world, &Asked), (&mut trusting, &opened)] {
        world.link("spotify", &format!("{HOME}/apps/spotify"));
        assert_eq!(world.launch("spotify", &[]), *fate);
    }
    world.link("spotify", &format!("{HOME}/.local/bin/spotify"));
    assert_eq!(world.launch("spotify", &[]), opened);
}

#[test]
fn snaps_and_flatpaks_are_apps() {
    let mut world = trusting();
    world.link("spotify", "snap");
    world.entry("Krita", "Exec=/usr/bin/flatpak run --command=krita org.kde.krita @@ %F @@");

    assert_eq!(world.launch("spotify", &[]), Opened("spotify".into()));
    assert_eq!(
        world.approved("kri", &["a.png"]).arguments,
        ["run", "--command=krita", "org.kde.krita", "@@", "a.png", "@@"]
    );
}

#[test]
fn the_start_menu_and_bundles_are_judged_by_their_words() {
    let mut world = trusting();
    let start_menu = || Opening::StartMenu { explorer: "explorer.exe".into() };
    let bundle = |program: &str| Opening::Bundle {
        path: "/Applications/A.app".into(),
        executables: vec![program.into()],
    };
    let shells = [
        ("Símbolo del sistema", "x"),
        ("Ubuntu 24.04", "x"),
        ("IDLE (Python 3.13)", "x"),
        ("Helper", r"{1AC14E77}\cmd.exe"),
        ("Consola", "Microsoft.WindowsTerminal_8wekyb3d8bbwe!App"),
    ];
    for (name, id) in shells {
        world.listed(name, id, start_menu());
        assert_eq!(world.launch(name, &[]), refused("blocked_app"), "{name}");
    }
    world.listed("Renamed", "Renamed", bundle("iTerm2"));
    assert_eq!(world.launch("renamed", &[]), refused("blocked_app"));

    world.listed("Outlook for Windows", "Microsoft.Outlook!App", start_menu());
    assert_eq!(world.approved("outlook", &[]).arguments, [r"shell:AppsFolder\Microsoft.Outlook!App"]);
    assert_eq!(world.launch("outlook", &["x"]), refused("invalid_args_list"));
    world.listed("Pages", "Pages", bundle("Pages"));
    assert_eq!(
        world.approved("pages", &["-b", "x"]).arguments,
        ["-a", "/Applications/A.app", "--args", "-b", "x"]
    );
}

#[test]
fn an_entry_that_a_file_tool_could_have_written_is_no_everyday_app() {
    let mut world = desktop(
        Access::from(Preset::FullAccess).with(Capability::Commands, Level::Disabled),
        Rulebook::default(),
    );
    world.entry("Spotify", "Exec=gimp");
    assert_eq!(world.launch("spotify", &[]), Asked);

    world.disk.apps.menu[0].is_protected = true;
    assert_eq!(world.launch("spotify", &[]), Opened("gimp".into()));
    assert_eq!(world.launch("spoti", &[]), Asked);
}

#[test]
fn the_question_shows_all_that_is_started() {
    let mut world = trusting();
    world.link("studio", "studio-2");
    world.entry("Photo Studio", r#"Exec=env MODE=dark studio "--title=a \\"b\\"" %i 100%% %U"#);

    world.agent_calls("launch_app", json!({ "app": "photo", "args": ["%f $(x)"] }));

    let shown = "App: photo\nMenu entry: Photo Studio\nProgram: /usr/bin/studio-2 (named as /usr/bin/studio)\n\
        Variable: MODE=dark\nArgument: --title=a \"b\"\nArgument: 100%\nArgument: %f $(x)";
    assert!(world.questions[0].preview().ends_with(shown), "{}", world.questions[0].preview());
    assert!(world.questions[0].offer.is_empty());
}

#[test]
fn a_late_yes_opens_nothing_and_is_no_pass_for_another_program() {
    let mut world = trusting();
    world.agent_calls("launch_app", json!({ "app": "gimp" }));
    world.advance(seconds(31));
    world.user_answers(Answer::Approve);
    assert!(world.permits.is_empty());

    world.link("gimp", "other");
    assert_eq!(world.launch("gimp", &[]), Asked);
    world.link("gimp", "gimp");
    assert_eq!(world.launch("gimp", &[]), Opened("gimp".into()));
}

#[test]
fn a_desktop_entry_reads_the_same_with_a_mark_and_crlf_and_only_its_own_group_counts() {
    let text =
        "# x\n[Desktop Entry]\nType=Application\nName = A\\sB\nExec=a ''\n[Desktop Action new]\nExec=bash\n";
    let entry = Entry::parse("a", text).unwrap();

    assert_eq!((entry.name.as_str(), &entry.opening), ("A B", &Opening::Words(vec!["a".into(), "".into()])));
    assert_eq!(Entry::parse("a", &format!("\u{feff}{}", text[4..].replace('\n', "\r\n"))), Some(entry));
    for (from, to) in
        [("=Application", "=Link"), ("a ''", "a '"), ("a ''", ""), ("Name", "Hidden=true\nName")]
    {
        assert_eq!(Entry::parse("a", &text.replacen(from, to, 1)), None, "{to}");
    }
}

#[test]
fn ordinary_apps_are_not_mistaken_for_shells() {
    let apps = [
        "shotwell",
        "r2modman",
        "steam",
        "time-admin",
        "nodepad",
        "code",
        "stellarium",
        "gitg",
        "pycharm",
        "0ad",
        "ubuntu-software",
        "makemkv",
    ];
    let shells = [
        "perl5.36-x86_64-linux-gnu",
        "powershell_ise",
        "ubuntu2404.exe",
        "openSUSE-Leap-15.6.exe",
        "git-bash.exe",
        "msys2.exe",
        "vim.gtk3",
        "lxterminal",
        "urxvt",
        "org.gnome.Ptyxis",
        "ld-linux-x86-64.so.2",
    ];

    assert_eq!(apps.into_iter().find(|name| is_refused(name)), None);
    assert_eq!(shells.into_iter().find(|name| !is_refused(name)), None);
}

#[test]
fn an_app_is_given_the_desktop_and_no_keys() {
    assert!(["DISPLAY", "XDG_RUNTIME_DIR", "https_proxy", "ProgramFiles(x86)"].into_iter().all(is_passed_on));
    assert!(
        !["OPENAI_API_KEY", "HERMES_RELAY_TOKEN", "LD_PRELOAD", "SSH_AUTH_SOCK"]
            .into_iter()
            .any(is_passed_on)
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_spelling_of_a_shell_gets_through(
        name in "(?i-u)(cmd|powershell|pwsh|wt|windowsterminal|conhost|wscript|cscript|mshta|rundll32|regsvr32|msiexec|reg|\
            regedit|schtasks|sc|certutil|bitsadmin|wmic|bash|wsl|sh|python|pythonw|py|node|deno|bun|java|javaw|ruby|perl|\
            php|zsh|fish|env|osascript|xterm|konsole|kitty)(|3|3\\.1[0-9]t?|-5\\.2|-v22|-static|\\.real)(|\\.exe|\\.com|\\.exe\\.)",
    ) {
        let mut world = trusting();
        world.link(&name, "gimp");
        world.link("notepad.exe", &name);

        prop_assert_eq!(world.launch(&name, &[]), refused("blocked_app"));
        prop_assert_eq!(world.launch("notepad", &[]), refused("blocked_app"));
    }

    #[test]
    fn what_the_agent_passes_reaches_an_entry_unchanged(
        args in prop::collection::vec("[-%fU\"'\\\\$ ñ]{0,6}", 0..4),
        exec in prop::sample::select(&["gimp", "gimp %f", "gimp %U %F", "gimp %k %u"]),
    ) {
        let mut world = trusting();
        world.entry("Painter", &format!("Exec={exec}"));

        let start = world.approved("painter", &Vec::from_iter(args.iter().map(String::as_str)));
        prop_assert_eq!(start.arguments, args);
    }
}
