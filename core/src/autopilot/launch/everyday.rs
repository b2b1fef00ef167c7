//! The apps that open unasked, and the names that people call them by.

use super::Entry;

/// One kind of app, which each system provides in its own way.
pub(in crate::autopilot) struct App {
    /// What people, menus and title bars call it, in English and Spanish.
    names: &'static [&'static str],
    /// Its programs, best first. With `.exe`, other systems have something else by that name.
    programs: &'static [&'static str],
    pub(super) is_browser: bool,
}

const fn app(names: &'static [&'static str], programs: &'static [&'static str]) -> App {
    App { names, programs, is_browser: false }
}

const fn browser(names: &'static [&'static str], programs: &'static [&'static str]) -> App {
    App { names, programs, is_browser: true }
}

static APPS: [App; 12] = [
    app(
        &["notepad", "bloc de notas", "text editor", "editor de texto", "textedit"],
        &["notepad.exe", "gnome-text-editor", "gedit", "kwrite", "kate", "mousepad", "xed", "pluma"],
    ),
    app(
        &["calculator", "calculadora", "calc"],
        &["calc.exe", "gnome-calculator", "kcalc", "mate-calc", "galculator", "xcalc"],
    ),
    app(
        &["explorer", "file explorer", "explorador", "explorador de archivos", "files", "archivos", "finder"],
        &["explorer.exe", "nautilus", "dolphin", "nemo", "thunar", "caja", "pcmanfm"],
    ),
    app(&["paint"], &["mspaint.exe", "kolourpaint", "pinta"]),
    app(&["vscode", "vs code", "visual studio code", "code"], &["code", "codium"]),
    app(&["excel", "microsoft excel"], &["excel.exe"]),
    app(&["word", "microsoft word"], &["winword.exe"]),
    app(&["powerpoint", "microsoft powerpoint"], &["powerpnt.exe"]),
    app(&["spotify"], &["spotify"]),
    browser(
        &["chrome", "google chrome"],
        &["chrome.exe", "google-chrome", "google-chrome-stable", "chromium"],
    ),
    browser(&["edge", "microsoft edge"], &["msedge.exe", "microsoft-edge", "microsoft-edge-stable"]),
    browser(&["firefox", "mozilla firefox"], &["firefox", "firefox-esr"]),
];

/// The app that goes by `name`, which is in lower case.
pub(in crate::autopilot) fn called(name: &str) -> Option<&'static App> {
    APPS.iter().find(|app| app.words().any(|word| word == stem(name)))
}

impl App {
    /// Its names, and those of its programs.
    pub(in crate::autopilot) fn words<'a>(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.names.iter().chain(self.programs).map(|word| stem(word))
    }

    /// The programs that `name` may mean. Whoever names one of them gets no other.
    pub(super) fn programs_for(&self, name: &str) -> Vec<&'static str> {
        let is_meant = |program: &&str| self.names.contains(&stem(name)) || stem(program) == stem(name);
        self.programs.iter().copied().filter(is_meant).collect()
    }

    /// Whether `entry` is what `name` means.
    pub(super) fn is_listed_as(&self, name: &str, entry: &Entry) -> bool {
        entry.is_called(name)
            || (self.names.contains(&name) && self.words().any(|word| entry.is_called(word)))
    }
}

fn stem(program: &str) -> &str {
    program.strip_suffix(".exe").unwrap_or(program)
}
