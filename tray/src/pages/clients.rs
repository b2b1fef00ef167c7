use std::cell::RefCell;
use std::rc::Rc;

use egui::Ui;
use hermes_relay_app::{App, HostView};
use hermes_relay_core::host::RelayUrl;
use serde_json::Value;

use super::fetched;
use crate::look::Tone;
use crate::look::icon::Icon;
use crate::model::Model;
use crate::panel::Page;
use crate::task::{Outcome, Task};
use crate::widgets::{Button, Row, empty, group, note};
use crate::wording;

pub(super) struct Clients {
    url: RelayUrl,
    /// A dialog replaces it with the list that is left.
    list: Rc<RefCell<Task<Vec<Client>>>>,
}

#[derive(Clone)]
struct Client {
    prefix: String,
    name: String,
    detail: String,
    is_own: bool,
}

impl Clients {
    pub(super) fn new(model: &Model, host: &HostView) -> Self {
        let url = host.session.url.clone();
        Self { list: Rc::new(fetch(model, url.clone()).into()), url }
    }

    fn deauthorize(&self, model: &mut Model, client: Client) {
        let (url, list) = (self.url.clone(), Rc::clone(&self.list));
        let body = match client.is_own {
            true => "That is this computer. It cannot connect to this host again until you pair it anew.",
            false => "Its session on the server ends, and it must be paired anew to connect again.",
        };
        model.confirm(format!("Deauthorize {}?", client.name), body, "Deauthorize", move |model| {
            list.replace(model.task(move |app| {
                app.revoke_device(&app.pairing(&url, None)?, &client.prefix)?;
                if client.is_own { Ok(Vec::new()) } else { clients(app, &url) }
            }));
        });
    }
}

impl Page for Clients {
    fn title(&self, _: &Model) -> String {
        "Authorized clients".into()
    }

    fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        let listed =
            fetched(ui, &mut self.list.borrow_mut(), "Asking the host…", "The host did not do that").cloned();
        match listed {
            Some(clients) if clients.is_empty() => {
                empty(
                    ui,
                    Icon::SCREEN,
                    "This computer is no longer authorized",
                    "Pair it again to see the others.",
                );
            }
            Some(clients) => {
                group(ui, |ui| {
                    for client in clients {
                        let tone = if client.is_own { Tone::Accent } else { Tone::Muted };
                        let row = Row::new(&client.name).icon(Icon::SCREEN, tone).detail(&client.detail);
                        if row.button(ui, Button::new("Deauthorize").about(&client.label()).dangerous()) {
                            self.deauthorize(model, client);
                        }
                    }
                });
                note(ui, "Every phone and computer that is paired with this host.");
            }
            None if self.list.borrow_mut().outcome().is_some() && Button::new("Try again").wide(ui) => {
                self.list.replace(fetch(model, self.url.clone()));
            }
            None => {}
        }
    }
}

impl Client {
    /// Two devices can have one name.
    fn label(&self) -> String {
        format!("{} {}", self.name, self.prefix)
    }
}

fn fetch(model: &Model, url: RelayUrl) -> Task<Vec<Client>> {
    model.task(move |app| clients(app, &url))
}

fn clients(app: &App, url: &RelayUrl) -> Outcome<Vec<Client>> {
    Ok(app.devices(&app.pairing(url, None)?, false)?.iter().filter_map(client).collect())
}

/// An empty prefix would fit every device.
fn client(device: &Value) -> Option<Client> {
    let text = |key: &str| device[key].as_str().filter(|text| !text.is_empty());
    let (prefix, is_own) = (text("token_prefix")?, device["is_current"] == true);
    let seen =
        device["last_seen"].as_f64().map(|at| format!("Seen: {}", wording::moment((at * 1000.0) as u64)));
    let kind =
        if is_own { Some("This computer") } else { text("device_platform").or(text("client_surface")) };
    let first = kind.into_iter().chain([prefix]).collect::<Vec<_>>().join(" · ");
    let detail = [first].into_iter().chain(seen).collect::<Vec<_>>().join("\n");
    Some(Client { prefix: prefix.into(), name: text("device_name").unwrap_or(prefix).into(), detail, is_own })
}
