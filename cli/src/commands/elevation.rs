//! `daemon --administrator` and `--user`.

use clap::Args;
use hermes_relay_core::elevation::{Actor, Privilege};
use hermes_relay_os::{elevation, identity};

use crate::context::{Context, working_directory};
use crate::failure::{Failure, Result, trying};

/// What the elevated copy exits with if it runs as someone else. It has no terminal to say so on.
const OTHER_ACCOUNT: u8 = 77;

#[derive(Args)]
pub(super) struct Rights {
    /// Windows: start, stop or restart it as Administrator, after a UAC prompt
    #[arg(long)]
    administrator: bool,
    /// Windows: start or restart it with your ordinary rights
    #[arg(long, conflicts_with = "administrator")]
    user: bool,
    /// This is the elevated copy of a command that this account ran
    #[arg(long, hide = true, value_name = "ACCOUNT")]
    elevation_child: Option<String>,
}

impl Rights {
    pub(super) fn are_named(&self) -> bool {
        self.administrator || self.user
    }

    /// Whether an elevated copy has to carry out the order.
    pub(super) fn need_a_prompt(&self) -> Result<bool> {
        // Another account has other pairings and another policy.
        if self.elevation_child.as_ref().is_some_and(|account| *account != elevation::account()) {
            return Err(Failure::status(OTHER_ACCOUNT));
        }
        if self.are_named() && !elevation::IS_AVAILABLE {
            return Err(Failure::new("--administrator and --user are only for Windows"));
        }
        let privilege =
            self.administrator.then_some(Privilege::Administrator).or(self.user.then_some(Privilege::User));
        match Actor::choose(privilege, identity::is_administrator()) {
            Actor::Caller => Ok(false),
            Actor::ElevatedCopy => Ok(true),
            Actor::Nobody => Err(Failure::new(
                "this terminal runs as Administrator, and so would the daemon. Use --user from an ordinary one",
            )),
        }
    }
}

/// Prompts, and has an elevated copy of this program run `daemon` with these arguments.
pub(super) fn run_elevated(context: &Context, arguments: &[&str]) -> Result {
    if context.token().is_some() {
        return Err(Failure::new(
            "a token cannot be passed through the UAC prompt. Run `hermes-relay pair` first",
        ));
    }
    let program = std::env::current_exe().map_err(trying("find this program"))?;
    let account = elevation::account();
    let words = [&["daemon", "--elevation-child", &account], arguments].concat();
    match elevation::run(&program, &words, &working_directory()?)
        .map_err(trying("ask for Administrator rights"))?
    {
        Some(0) => Ok(()),
        None => Err(Failure::new("the UAC prompt was declined, so nothing has changed")),
        Some(code) if code == i32::from(OTHER_ACCOUNT) => Err(Failure::new(
            "the UAC prompt was answered as another account, which has its own pairings. Sign in as that one",
        )),
        Some(code) => Err(Failure::new(format!(
            "the elevated command failed with status {code}. To see why, run it from an Administrator terminal"
        ))),
    }
}
