//! The `hosts` actions that look at the network: `test`, `repin` and `trust-network`.

use hermes_relay_app::{KeyChange, RouteTest};
use hermes_relay_core::text;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::invitation::describe;
use crate::terminal::Style;

pub(super) fn test(context: &Context) -> Result {
    let Context { app, terminal, .. } = context;
    let pairing = context.unguarded_if_given(app.pairing(&context.host()?, context.token())?);
    let tests = app.test_routes(&pairing)?;
    let answered = tests.iter().filter(|test| test.failure.is_none());
    let best = answered.min_by_key(|test| (test.route.level, test.elapsed));
    if context.options.json {
        terminal.print_json(&json!({
            "ok": best.is_some(),
            "host_url": pairing.host.as_str(),
            "best": best.map(test_json),
            "routes": tests.iter().map(test_json).collect::<Vec<_>>(),
        }))?;
    } else {
        let line = |RouteTest { route, elapsed, failure }: &RouteTest| {
            let (mark, outcome) = match failure {
                Some(cause) => (terminal.out.paint(Style::Bad, "✗"), cause.to_string()),
                None => (terminal.out.paint(Style::Good, "✓"), format!("{} ms", elapsed.as_millis())),
            };
            let is_best = if best.is_some_and(|best| best.route == *route) { ", best" } else { "" };
            format!("{mark} {} ({}{is_best}): {}\n", describe(route), route.security(), text::line(&outcome))
        };
        terminal.print(&tests.iter().map(line).collect::<String>())?;
    }
    best.map(drop).ok_or(Failure::status(1))
}

pub(super) fn repin(context: &Context) -> Result {
    let Context { app, terminal, options } = context;
    let pairing = app.pairing(&context.host()?, None)?;
    let (host, changes) = (&pairing.host, app.changed_keys(&pairing)?);
    for change @ KeyChange { url, pinned, found } in &changes {
        let facts = format!("{url} has changed its key\nfrom {pinned}\nto   {found}\n");
        let risk = "Whoever holds the new key will get this machine's token, so compare it on the host first";
        if terminal.is_interactive() && !options.yes {
            terminal.tell(&text::prose(&format!("{facts}{risk}.\n")));
            context.agrees()?.then_some(()).ok_or_else(|| Failure::new("the old pin stays"))?;
        } else {
            context.confirmed(&format!("{facts}{risk}"))?;
        }
        app.repin(host, change)?;
    }
    let listed = changes.iter().map(|KeyChange { url, pinned, found }| {
        json!({ "url": url.as_str(), "old_pin": pinned.to_string(), "pin": found.to_string() })
    });
    let lines: Vec<_> =
        changes.iter().map(|change| format!("Pinned {} for {}", change.found, change.url)).collect();
    context.done(
        &json!({ "ok": true, "url": host.as_str(), "repinned": listed.collect::<Vec<_>>() }),
        &if lines.is_empty() {
            format!("No route of {host} shows a changed key")
        } else {
            lines.join("\n  ")
        },
    )
}

pub(super) fn trust_network(context: &Context) -> Result {
    let app = &context.app;
    let pairing = app.pairing(&context.host()?, None)?;
    let (host, networks) = (&pairing.host, app.unconfirmed_networks(&pairing)?);
    let names: Vec<_> = networks.iter().map(ToString::to_string).collect();
    let sentence = if networks.is_empty() {
        format!("There is no network here that {host} needs confirmed")
    } else {
        app.trust_networks(host, &networks)?;
        format!("Unencrypted routes to {host} may now be used on {}", names.join(" and "))
    };
    context.done(&json!({ "ok": true, "url": host.as_str(), "confirmed": names }), &sentence)
}

fn test_json(RouteTest { route, elapsed, failure }: &RouteTest) -> Value {
    json!({
        "role": route.role,
        "label": route.label(),
        "url": route.first_hop().as_str(),
        "reachable": failure.is_none(),
        "elapsed_ms": elapsed.as_millis() as u64,
        "encrypted": route.is_encrypted(),
        "security": route.security(),
        "error": failure.as_ref().map(ToString::to_string),
    })
}
