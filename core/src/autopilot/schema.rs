//! The six tools as the model is told of them. A relay tells it nothing: a plugin on the host registers these.

use serde::Serialize;
use serde_json::{Value, json};

use super::reading::KINDS;
use super::tools::{CloseSurface, LAUNCH_APP, LAYOUT_WINDOWS, ListSurfaces, RenderSurface, SetMode};
use super::{ARTIFACT_BYTES, COLUMNS, ITEMS, Look, ROWS, SURFACES};
use crate::tools::Tool;

/// One tool, in the form that a Hermes plugin registers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Schema {
    /// The name on the wire.
    pub name: &'static str,
    /// When to use it.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
}

impl Schema {
    /// A tool that takes these `properties`, and no others.
    pub fn new(name: &'static str, description: &str, properties: Value, required: &[&str]) -> Self {
        let parameters = json!({
            "type": "object", "properties": properties, "required": required, "additionalProperties": false,
        });
        Self { name, description: description.into(), parameters }
    }
}

/// The tools that the model sees.
pub fn all() -> Vec<Schema> {
    let strings =
        |description| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    vec![
        Schema::new(
            SetMode::NAME,
            "Turn Autopilot on or off at the user's computer, when they ask for that (\"autopilot mode\", \"exit \
             autopilot\", \"modo piloto automático\"). In the mode you answer briefly and show data in panels. It \
             grants no permission. Turning it off, or on again, closes the panels.",
            json!({ "state": { "type": "string", "enum": ["on", "off"] } }),
            &["state"],
        ),
        Schema::new(
            RenderSurface::NAME,
            &format!(
                "Show data in a panel over the user's desktop, with Autopilot on or off. Send data, not layout. \
                 At most {SURFACES} panels are open; one more closes the oldest."
            ),
            json!({
                "surface": { "type": "string", "enum": KINDS },
                "data": data(),
                "id": {
                    "type": "string",
                    "description": "An open panel's id, to update it in place, or a new one of letters, digits, - and _.",
                },
            }),
            &["surface", "data"],
        ),
        Schema::new(
            CloseSurface::NAME,
            "Close a panel on the user's desktop.",
            json!({ "id": { "type": "string", "description": "The panel's id, or \"all\"." } }),
            &["id"],
        ),
        Schema::new(
            ListSurfaces::NAME,
            "List the panels open on the user's desktop, with their data, and say whether Autopilot is on.",
            json!({}),
            &[],
        ),
        Schema::new(
            LAYOUT_WINDOWS,
            "Arrange windows on the user's primary monitor. split makes equal columns, in the order given; grid \
             fills rows; minimize_others leaves only the named windows.",
            json!({
                "layout": { "type": "string", "enum": ["split", "grid", "maximize", "focus", "minimize_others"] },
                "windows": strings("For each window, a part of its title or the app's name, in any case."),
            }),
            &["layout", "windows"],
        ),
        Schema::new(
            LAUNCH_APP,
            "Open an installed app on the user's computer, by name. Paths, shells, terminals and interpreters are \
             refused. The user may be asked to approve.",
            json!({
                "app": { "type": "string", "description": "Such as calculator or firefox." },
                "args": strings("Arguments, such as one URL for a browser."),
            }),
            &["app"],
        ),
    ]
}

/// Not every model provider takes `oneOf`, so the shapes are in words.
fn data() -> Value {
    let (least, most, kibibytes) = (Look::OPACITY.start(), Look::OPACITY.end(), ARTIFACT_BYTES >> 10);
    let description = format!(
        "By surface; each also takes a title.
notification: {{text, level?: info|success|error, opacity?: {least}-{most}, theme?: light|dark}}. It fades; opacity and theme restyle every panel.
document: {{body_markdown}}.
email_list: {{items: [{{from, subject, snippet?, date?, body_markdown?, id?}}]}}, up to {ITEMS}.
table: {{columns: [string], rows: [[cell]]}}, up to {COLUMNS} columns and {ROWS} rows of plain text.
cards: {{items: [{{title, subtitle?, body?, badge?}}]}}, up to {ITEMS}.
web: {{url}}, shown as a link to open.
image: {{src: an https or data:image/...;base64 URL, alt?}}.
artifact: {{kind: html|svg, content}}, self-contained, up to {kibibytes} KiB."
    );
    json!({ "type": "object", "additionalProperties": true, "description": description })
}
