//! The tools that the plugin tells the model about.

use hermes_relay_core::autopilot::schema::{self, Schema};
use hermes_relay_core::tools::Tool;
use hermes_relay_core::tools::desktop::{ClipboardRead, ClipboardWrite, Screenshot};
use hermes_relay_core::tools::editor::OpenInEditor;
use serde_json::json;

/// Autopilot's, and the four that every client serves but a stock relay's plugin leaves out.
pub(super) fn all() -> Vec<Schema> {
    let text = |description| json!({ "type": "string", "description": description });
    let position = json!({ "type": "integer", "minimum": 1 });
    let mut all = schema::all();
    all.extend([
        Schema::new(
            ClipboardRead::NAME,
            "Read the text on the clipboard of the user's computer.",
            json!({}),
            &[],
        ),
        Schema::new(
            ClipboardWrite::NAME,
            "Put text on the clipboard of the user's computer.",
            json!({ "content": text("The text. An empty one clears the clipboard.") }),
            &["content"],
        ),
        Schema::new(
            Screenshot::NAME,
            "See the screen of the user's computer.",
            json!({
                "display": text("all (the default), primary, or a monitor's number from 0."),
                "save_to": text("A PNG file on that computer to write, in place of showing you the picture."),
            }),
            &[],
        ),
        Schema::new(
            OpenInEditor::NAME,
            "Open a file or folder in the editor on the user's computer, for them to look at.",
            json!({
                "path": text("Its path on that computer."),
                "line": position,
                "col": position,
                "wait": { "type": "boolean", "description": "Wait, for under 30 s, until they close it." },
            }),
            &["path"],
        ),
    ]);
    for schema in &mut all {
        // The relay takes this one for itself.
        schema.parameters["properties"]["device"] =
            text("Which computer, by name. Needed only if several could be meant.");
    }
    all
}

#[cfg(test)]
mod tests {
    use hermes_relay_core::autopilot::launch::LaunchApp;
    use hermes_relay_core::autopilot::layout::LayoutWindows;
    use serde_json::{Map, Value};

    use super::*;

    /// Whether `T` reads each argument of its schema, and needs just those that the schema requires.
    fn agrees<T: Tool + std::fmt::Debug>() {
        let Schema { parameters, .. } = all().into_iter().find(|schema| schema.name == T::NAME).unwrap();
        let sample = |property: &Value| match property["type"].as_str().unwrap() {
            "integer" => json!(2),
            "boolean" => json!(true),
            "array" => json!(["1"]),
            _ => property["enum"].get(0).cloned().unwrap_or(json!("1")),
        };
        let properties =
            parameters["properties"].as_object().unwrap().iter().filter(|(name, _)| *name != "device");
        let whole: Map<_, _> = properties.map(|(name, property)| (name.clone(), sample(property))).collect();
        let parsed = format!("{:?}", T::parse(&whole.clone().into()).unwrap());

        for name in whole.keys() {
            let mut rest = whole.clone();
            rest.remove(name);
            let without = T::parse(&rest.into());
            assert_eq!(
                without.is_err(),
                parameters["required"].as_array().unwrap().contains(&json!(name)),
                "{name}"
            );
            assert!(without.is_err() || format!("{:?}", without.unwrap()) != parsed, "{name} is not read");
        }
    }

    #[test]
    fn each_schema_describes_what_its_tool_reads() {
        agrees::<ClipboardRead>();
        agrees::<ClipboardWrite>();
        agrees::<Screenshot>();
        agrees::<OpenInEditor>();
        agrees::<LayoutWindows>();
        agrees::<LaunchApp>();
    }
}
