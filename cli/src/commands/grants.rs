use clap::{Args, Subcommand};
use hermes_relay_app::Pending;
use hermes_relay_core::grants::Answer;
use hermes_relay_core::text;
use hermes_relay_os::interrupt::Interrupt;
use hermes_relay_store::Error::NoSuchRequest;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result, trying};
use crate::review::{self, Reviewer};

const FROM_CLI: &str = "Rejected from CLI";

#[derive(Args)]
pub(crate) struct Grants {
    /// With `reject`: what to tell the agent
    #[arg(long, global = true)]
    reason: Option<String>,
    #[command(subcommand)]
    action: Option<GrantsAction>,
}

#[derive(Subcommand)]
pub(crate) enum GrantsAction {
    /// Show each request, and ask nothing
    #[command(after_help = "Example:\n  hermes-relay grants list --json")]
    List,
    /// Ask about each request in turn (the default at a terminal)
    #[command(after_help = "Example:\n  hermes-relay grants review")]
    Review,
    /// Approve a request, once or with the rules that it offers
    #[command(
        after_help = "Examples:\n  hermes-relay grants approve ID\n  hermes-relay grants approve ID --always"
    )]
    Approve {
        /// Its id, as `grants list` shows it
        id: String,
        /// Add its rules too, for any caller on that host
        #[arg(long)]
        always: bool,
        /// The same, for that long
        #[arg(long, conflicts_with = "always")]
        for_15_minutes: bool,
    },
    /// Reject a request
    #[command(after_help = "Example:\n  hermes-relay grants reject ID --reason \"not on main\"")]
    Reject {
        /// Its id, as `grants list` shows it
        id: String,
    },
}

pub(super) fn run(context: &Context, Grants { reason, action }: Grants) -> Result {
    let (terminal, pending) = (context.terminal, context.app.pending()?);
    let find = |id: String| pending.iter().find(|one| one.request.id.as_str() == id).ok_or(NoSuchRequest(id));
    match action {
        Some(GrantsAction::Approve { id, always: true, .. }) => answer(context, find(id)?, Answer::Always),
        Some(GrantsAction::Approve { id, for_15_minutes: true, .. }) => {
            answer(context, find(id)?, Answer::ForAWhile)
        }
        Some(GrantsAction::Approve { id, .. }) => answer(context, find(id)?, Answer::Approve),
        Some(GrantsAction::Reject { id }) => answer(context, find(id)?, Answer::Reject(reason)),
        _ if context.options.json => {
            terminal.print_json(&pending.iter().map(|one| json!(one.request)).collect())
        }
        _ if pending.is_empty() => terminal.print("Nothing is waiting for approval.\n"),
        Some(GrantsAction::Review) | None if terminal.is_interactive() => review_each(context, &pending),
        Some(GrantsAction::Review) => {
            Err(Failure::usage("reviewing needs a terminal. Use `grants approve ID` or `grants reject ID`"))
        }
        Some(GrantsAction::List) | None => {
            let described = pending.iter().map(|one| {
                format!(
                    "{}╰ {}\n",
                    review::describe(terminal.out, &one.question),
                    text::line(one.request.id.as_str())
                )
            });
            terminal.print(&described.collect::<String>())
        }
    }
}

fn review_each(context: &Context, pending: &[Pending]) -> Result {
    let never = Interrupt::new().map_err(trying("read the terminal"))?;
    let mut outcome = Ok(());
    for one in pending {
        if let Some(given) = review::ask(context.terminal, Reviewer::User, &one.question, &never)?
            && let Err(failure) = answer(context, one, given)
        {
            let _ = failure.report(context.terminal);
            outcome = Err(Failure::status(1));
        }
    }
    outcome
}

fn answer(context: &Context, pending: &Pending, answer: Answer) -> Result {
    let (approved, answer) = match answer {
        Answer::Reject(reason) => (false, Answer::Reject(reason.or(Some(FROM_CLI.into())))),
        Answer::Edit(diff) if diff.trim().is_empty() => (false, Answer::Reject(Some(FROM_CLI.into()))),
        answer => (true, answer),
    };
    let (added, lasting) = match answer {
        Answer::Always => (&pending.question.offer[..], ""),
        Answer::ForAWhile => (&pending.question.offer[..], " for 15 minutes"),
        _ => (&[][..], ""),
    };
    context.app.answer(pending, answer)?;
    let id = pending.request.id.as_str();
    let verb = if approved { "Approved" } else { "Rejected" };
    let rules: String = added.iter().map(|rule| format!("\n  Added{lasting}: {}", rule.shown())).collect();
    let mut json = json!({ "ok": true, "id": id, "approved": approved });
    if !added.is_empty() {
        json["rules"] = json!(added);
    }
    context.done(&json, &format!("{verb} {id}{rules}"))
}
