//! What an HTML artifact may do in the user's browser.
//!
//! It is served into a sandboxed frame of a page of ours. Its own policy stops what it would load, and that page's
//! stops it from leading the frame to another site.

use super::Language;
use super::catalogue::overlay::NO_SECRETS;

/// The sites whose scripts the user can allow.
const CDNS: [&str; 3] = ["cdnjs.cloudflare.com", "cdn.jsdelivr.net", "unpkg.com"];

/// The artifact's name, beside the page that frames it.
pub const INNER: &str = "artifact";

/// The content policy of the page that frames it.
pub const OUTER_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-src 'self'; frame-ancestors 'none'";

/// Those of the allowable sites that `html` names.
pub fn script_hosts(html: &str) -> Vec<&'static str> {
    CDNS.into_iter().filter(|host| html.contains(host)).collect()
}

/// The artifact's content policy, with scripts from these of its [`script_hosts`].
pub fn inner_policy(allowed: &[&'static str]) -> String {
    let hosts: String = allowed.iter().flat_map(|host| [" https://", host]).collect();
    format!(
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'{hosts}; style-src 'unsafe-inline'; \
         img-src data: blob:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    )
}

/// The page that frames it, and says who wrote it.
pub fn outer_page(title: &str, language: Language) -> String {
    let title = title.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let (code, warning) = (language.code(), NO_SECRETS.text(language));
    format!(
        r#"<!doctype html>
<html lang="{code}"><meta charset="utf-8"><title>{title}</title><link rel="icon" href="data:,">
<body style="margin: 0; height: 100dvh; display: flex; flex-direction: column">
<header style="padding: 8px 16px; background: #0b6b73; color: #fff; font: 600 13px system-ui">{warning}</header>
<iframe src="{INNER}" title="{title}" sandbox="allow-scripts" style="flex: 1; border: 0"></iframe>
"#
    )
}
