//! The Hermes plugin that tells the model about this client's tools. These commands are run on the Hermes host.

mod config;
mod schemas;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{Args, Subcommand};
use config::Listing;
use hermes_relay_core::VERSION;
use hermes_relay_os::identity;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result, trying};
use crate::table::rows;
use crate::terminal::variable;

const NAME: &str = "hermes-relay-companion";
const RESTART: &str = "Restart Hermes and its relay, so that they load their plugins again.";

#[derive(Args)]
pub(crate) struct Companion {
    /// The folder with Hermes' config.yaml, such as a profile's [env: HERMES_HOME]
    #[arg(long, global = true, value_name = "DIR")]
    hermes_home: Option<PathBuf>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show whether the plugin is installed, up to date and enabled (the default)
    #[command(after_help = "Example:\n  hermes-relay companion status --json")]
    Status,
    /// Write or update the plugin, and add it to plugins.enabled in config.yaml
    #[command(after_help = "Examples:\n  hermes-relay companion install\n  \
        hermes-relay companion install --hermes-home ~/.hermes/profiles/work")]
    Install,
    /// Remove the plugin, and take it out of plugins.enabled
    #[command(after_help = "Example:\n  hermes-relay companion uninstall")]
    Uninstall,
}

/// One Hermes' files.
struct Hermes {
    config: PathBuf,
    plugin: PathBuf,
}

pub(super) fn run(context: &Context, arguments: Companion) -> Result {
    let hermes = Hermes::at(arguments.hermes_home)?;
    let folder = hermes.plugin.display();
    match arguments.action.unwrap_or(Action::Status) {
        Action::Status => status(context, &hermes),
        Action::Install => {
            hermes.write_plugin().map_err(trying(&format!("write {folder}")))?;
            hermes.edit_config(config::enable).map_err(|cause| {
                let config = hermes.config.display();
                Failure::new(format!(
                    "the plugin is written, but not enabled: {config} {cause}, and is unchanged.\n\
                     Add {NAME} to the list plugins.enabled there, and restart Hermes."
                ))
            })?;
            let report = hermes.report();
            let next = match report["enabled"] == true {
                true => RESTART.into(),
                false => {
                    format!("It stays off while plugins.disabled lists it: hermes plugins enable {NAME}")
                }
            };
            context.done(&report, &format!("Installed the plugin in {folder}\n  {next}"))
        }
        Action::Uninstall => {
            hermes.remove_plugin().map_err(trying(&format!("remove {folder}")))?;
            // A name with no plugin does no harm.
            if let Err(cause) = hermes.edit_config(config::forget) {
                let warning = format!("{} {cause}, so it may still list {NAME}", hermes.config.display());
                context.terminal.tell(&context.terminal.warning(&warning));
            }
            context.done(&hermes.report(), &format!("The plugin is not in {folder} any more\n  {RESTART}"))
        }
    }
}

fn status(context: &Context, hermes: &Hermes) -> Result {
    let report = hermes.report();
    if context.options.json {
        return context.terminal.print_json(&report);
    }
    let installed = match (report["installed"] == true, report["current"] == true) {
        (true, true) => "yes",
        (true, false) => "yes, but not this version's; run: hermes-relay companion install",
        (false, _) => "no; run: hermes-relay companion install",
    };
    let enabled = match hermes.listing() {
        Ok(Listing::Enabled) => "yes".into(),
        Ok(Listing::Disabled) => "no: plugins.disabled lists it".into(),
        Ok(Listing::Absent) => "no".into(),
        Err(cause) => format!("not known: {} {cause}", hermes.config.display()),
    };
    context.terminal.print(&rows([
        ("Plugin", Some(hermes.plugin.display().to_string())),
        ("Installed", Some(installed.into())),
        ("Enabled", Some(enabled)),
    ]))
}

impl Hermes {
    /// It looks where Hermes does. A computer that only has this client has the folder too, but no config.
    fn at(named: Option<PathBuf>) -> Result<Self> {
        let usual = || match env::consts::OS {
            "windows" => variable("LOCALAPPDATA").map(|local| Path::new(&local).join("hermes")),
            _ => identity::home().map(|home| home.join(".hermes")),
        };
        let home = named.or_else(|| variable("HERMES_HOME").map(PathBuf::from)).or_else(usual);
        let home =
            home.ok_or_else(|| Failure::usage("there is no home folder; name Hermes' with --hermes-home"))?;
        let config = home.join("config.yaml");
        if !config.is_file() {
            return Err(Failure::new(format!(
                "there is no {}.\nRun this on the Hermes host, as the user that runs Hermes, or name its folder with \
                 --hermes-home.",
                config.display()
            )));
        }
        Ok(Self { config, plugin: home.join("plugins").join(NAME) })
    }

    fn write_plugin(&self) -> io::Result<()> {
        fs::create_dir_all(&self.plugin)?;
        files()
            .iter()
            .try_for_each(|(name, text)| hermes_relay_os::fs::write(&self.plugin.join(name), text.as_bytes()))
    }

    /// Anything else that someone has put in the folder stays.
    fn remove_plugin(&self) -> io::Result<()> {
        let removed = files().into_iter().rev().map(|(name, _)| fs::remove_file(self.plugin.join(name)));
        let compiled = fs::remove_dir_all(self.plugin.join("__pycache__"));
        for result in removed.chain([compiled]) {
            result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        _ = fs::remove_dir(&self.plugin);
        Ok(())
    }

    fn listing(&self) -> std::result::Result<Listing, config::Error> {
        config::listing(&fs::read_to_string(&self.config)?, NAME)
    }

    fn edit_config(&self, edit: config::Edit) -> std::result::Result<(), config::Error> {
        let before = fs::read_to_string(&self.config)?;
        let after = edit(&before, NAME)?;
        if after == before {
            return Ok(());
        }
        // Replacing a file needs no leave to write it.
        if self.config.metadata()?.permissions().readonly() {
            return Err(config::Error::ReadOnly);
        }
        Ok(hermes_relay_os::fs::write(&self.config, after.as_bytes())?)
    }

    fn report(&self) -> Value {
        let found =
            files().map(|(name, text)| fs::read(self.plugin.join(name)).map(|it| it == text.as_bytes()));
        json!({
            "plugin": NAME,
            "path": self.plugin.to_string_lossy(),
            "installed": found.iter().all(io::Result::is_ok),
            "current": found.iter().all(|same| matches!(same, Ok(true))),
            "enabled": self.listing().ok().map(|listing| listing == Listing::Enabled),
        })
    }
}

/// Hermes takes a folder for a plugin once it has the manifest, so that comes last.
fn files() -> [(&'static str, String); 3] {
    let manifest = format!(
        "name: {NAME}\nversion: \"{VERSION}\"\nkind: standalone\n\
         description: Autopilot, clipboard, screenshot and editor tools of the hermes-relay desktop client\n"
    );
    [
        ("tools.json", format!("{:#}\n", json!(schemas::all()))),
        ("__init__.py", include_str!("../../../../companion/plugin/__init__.py").into()),
        ("plugin.yaml", manifest),
    ]
}
