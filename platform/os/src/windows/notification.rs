//! Toasts through Windows PowerShell, under its name: Windows shows them only for a registered application.

use std::io;
use std::process::Command;
use std::time::Duration;

use super::folders::powershell;
use crate::portable::bounded::run;

const WAIT: Duration = Duration::from_secs(10);
/// The texts come in variables and become text nodes, so they are never read as script or as markup.
const SCRIPT: &str = concat!(
    "$ErrorActionPreference = 'Stop';",
    "$toasts = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime];",
    "$xml = $toasts::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02);",
    "$lines = @($xml.GetElementsByTagName('text'));",
    "$null = $lines[0].AppendChild($xml.CreateTextNode([string]$env:TOAST_TITLE));",
    "$null = $lines[1].AppendChild($xml.CreateTextNode([string]$env:TOAST_BODY));",
    r"$toasts::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe')",
    ".Show([Windows.UI.Notifications.ToastNotification]::new($xml))",
);

pub(crate) fn show(title: &str, body: &str) -> io::Result<()> {
    let mut powershell = Command::new(powershell());
    powershell.args(["-NoProfile", "-NonInteractive", "-Command", SCRIPT]);
    run(powershell.env("TOAST_TITLE", title).env("TOAST_BODY", body), b"", WAIT).map(drop)
}
