//! The windows that no policy lets the agent see or touch.

use super::{Code, Refusal, Window};
use crate::text;

/// Whole words, or their plurals. Those of a phrase may also be run together.
const TERMS: &[&str] = &[
    "password",
    "passphrase",
    "passkey",
    "credential",
    "authenticator",
    "authentication required",
    "security key",
    "bank",
    "banking",
    "payment",
    "checkout",
    "wallet",
    "crypto",
    "cryptocurrency",
    "cryptocurrencies",
    "certificate",
    "secret",
    "private key",
    "api key",
    "access token",
    "keychain",
    "keyring",
    "user account control",
    "windows security",
    "security setting",
    "privacy security",
    "consent exe",
];

/// Programs, whose names go on: KeePassXC, KWalletManager.
const PRODUCTS: &[&str] = &[
    "1password",
    "bitwarden",
    "keepass",
    "lastpass",
    "dashlane",
    "proton pass",
    "kwallet",
    "seahorse",
    "pinentry",
    "askpass",
    "ksshaskpass",
    "polkit",
    "gcr prompter",
    "securityagent",
    "credentialui",
    "sechealthui",
];

/// Approvals are given in this client's windows, and the agent must not give its own.
const OWN: &str = "hermes relay";

/// Refuses a window that is sensitive, belongs to this client, or is not known.
pub(super) fn check<'a>(window: Option<&'a Window>, blocklist: &[String]) -> Result<&'a Window, Refusal> {
    let Some(window) = window.filter(|window| names(window).any(|name| !name.trim().is_empty())) else {
        let message = "The target window cannot be identified, so it may be a sensitive one.";
        return Err(Code::SensitiveTargetBlocked.because(message).with("reason", "missing_target_identity"));
    };
    if names(window).any(|name| holds(&words(&name), OWN, |_| true)) {
        return Err(blocked());
    }
    check_secrets(window, blocklist).map(|()| window)
}

/// Refuses a window that is known to be sensitive.
pub(super) fn check_secrets(window: &Window, blocklist: &[String]) -> Result<(), Refusal> {
    let is_sensitive = |name: String| {
        let words = words(&name);
        TERMS.iter().any(|term| holds(&words, term, |rest| matches!(rest, "" | "s")))
            || PRODUCTS.iter().any(|product| holds(&words, product, |_| true))
            || blocklist.iter().any(|entry| name.contains(&entry.to_lowercase()))
    };
    if names(window).any(is_sensitive) { Err(blocked()) } else { Ok(()) }
}

/// Whether a window with this title, of this program, is known to be sensitive.
pub(crate) fn is_sensitive_window(title: &str, app: &str, blocklist: &[String]) -> bool {
    check_secrets(&Window { title: title.into(), app: app.into(), ..Window::default() }, blocklist).is_err()
}

/// Whether a window is known, and is neither sensitive nor this client's.
pub(crate) fn is_open_to_agent(window: &Window, blocklist: &[String]) -> bool {
    check(Some(window), blocklist).is_ok()
}

fn blocked() -> Refusal {
    let message =
        "That window is blocked: it may hold passwords, payments, keys, security settings or approvals.";
    Code::SensitiveTargetBlocked.because(message).with("reason", "sensitive_target")
}

/// Without the characters that would split a word and not show.
fn names(window: &Window) -> impl Iterator<Item = String> {
    let plain = |name: &str| text::line(name).replace(text::is_invisible, "").to_lowercase();
    [&window.app, &window.title, window.program()].into_iter().map(plain)
}

/// Chinese and Japanese put no space around a foreign word, so only Latin letters and digits make one.
fn words(name: &str) -> Vec<&str> {
    let is_latin = |c: char| c.is_alphanumeric() && c <= '\u{24f}';
    name.split(|c| !is_latin(c)).filter(|word| !word.is_empty()).collect()
}

/// Whether some run of `words` spells `term`, with an ending that `may_follow`.
fn holds(words: &[&str], term: &str, may_follow: fn(&str) -> bool) -> bool {
    let joined = term.replace(' ', "");
    (1..=term.split(' ').count())
        .flat_map(|count| words.windows(count))
        .any(|run| run.concat().strip_prefix(&joined).is_some_and(may_follow))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blocked(title: &str) -> bool {
        check(Some(&Window { title: title.into(), ..Window::default() }), &["Payroll".into()]).is_err()
    }

    #[test]
    fn terms_match_as_words_and_products_as_prefixes() {
        let blocked = [
            "Passwords",
            "vault.kdbx - KeePassXC",
            "1Password 8",
            "My BANK",
            "API_KEY.txt",
            "apikeys",
            "private-key",
            "Proton Pass",
            "Privacy & Security",
            "pass\u{200b}word",
            "管理Password管理",
            "q3-payrolls.ods",
            "hermes-relay grants",
            " ",
        ];
        let allowed =
            ["Embankment", "Secretary's notes", "cryptography.pdf", "Banksy", "key notes", "Hermes"];

        assert_eq!(blocked.into_iter().find(|title| !is_blocked(title)), None);
        assert_eq!(allowed.into_iter().find(|title| is_blocked(title)), None);
    }

    #[test]
    fn an_executable_counts_by_its_name_and_not_its_folders() {
        let run_by =
            |path: &str| check(Some(&Window { executable: path.into(), ..Window::default() }), &[]).is_ok();

        assert!(!run_by(r"C:\Program Files\Vault\Bitwarden.exe"));
        assert!(run_by("/home/bank/bin/editor"));
    }
}
