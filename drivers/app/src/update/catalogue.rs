//! Which releases there are, and which file of one is for this machine.

use hermes_relay_os::identity;
use semver::Version;
use serde::Deserialize;

use crate::Program;

/// In order of preference. A repository may hold other products' tags too.
const TAG_PREFIXES: [&str; 2] = ["desktop-v", "cli-v"];

/// The Windows installer, which holds both programs.
pub(super) const BUNDLE: &str = "hermes-relay-windows-x64-setup.exe";

/// A release of this client. Nothing in it has been verified.
#[derive(Clone, Debug)]
pub struct Release {
    /// Its tag.
    pub tag: String,
    /// The version in the tag.
    pub version: Version,
    /// Whether its publisher or its version calls it a prerelease.
    pub is_prerelease: bool,
    /// When it was published, in the server's words.
    pub published_at: Option<String>,
    assets: Vec<Asset>,
}

/// One entry of GitHub's list of releases.
#[derive(Deserialize)]
pub(super) struct Listed {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
    published_at: Option<String>,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Clone, Debug, Deserialize)]
struct Asset {
    name: String,
    size: u64,
}

impl Release {
    /// The size of the file `name`, if the release has it.
    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.assets.iter().find(|asset| asset.name == name).map(|asset| asset.size)
    }
}

/// The published releases of this client, newest first.
pub(super) fn releases(listed: &[Listed]) -> Vec<Release> {
    let under = |prefix: &str| {
        let read = |entry: &Listed| {
            let version: Version = entry.tag_name.strip_prefix(prefix)?.parse().ok()?;
            (!entry.draft).then(|| Release {
                tag: entry.tag_name.clone(),
                is_prerelease: entry.prerelease || !version.pre.is_empty(),
                version,
                published_at: entry.published_at.clone(),
                assets: entry.assets.clone(),
            })
        };
        listed.iter().filter_map(read).collect::<Vec<_>>()
    };
    let mut found = TAG_PREFIXES.into_iter().map(under).find(|found| !found.is_empty()).unwrap_or_default();
    found.sort_by(|one, other| other.version.cmp_precedence(&one.version));
    found
}

/// The name of a program's file for this machine.
pub(super) fn asset(program: Program) -> String {
    let system = identity::platform().trim_end_matches("32");
    format!("{}-{system}-{}{}", program.name(), identity::arch(), std::env::consts::EXE_SUFFIX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn order(tags: &[&str]) -> Vec<String> {
        let entry =
            |tag: &&str| json!({ "tag_name": tag.trim_start_matches('?'), "draft": tag.starts_with('?') });
        let listed: Vec<Listed> = serde_json::from_value(tags.iter().map(entry).collect()).expect("a list");
        releases(&listed).into_iter().map(|release| release.tag).collect()
    }

    #[test]
    fn versions_are_ordered_by_semver_and_not_as_text() {
        let newest_first = [
            "desktop-v0.10.0",
            "desktop-v0.10.0-beta.10",
            "desktop-v0.10.0-beta.9",
            "desktop-v0.10.0-alpha.30",
            "desktop-v0.9.0",
        ];
        let mut listed = newest_first;
        listed.rotate_left(2);
        assert_eq!(order(&listed), newest_first);
    }

    #[test]
    fn drafts_other_products_and_broken_tags_are_passed_over() {
        let listed = ["server-v9.0.0", "?desktop-v8.0.0", "desktop-vnext", "cli-v7.0.0", "desktop-v1.0.0"];
        assert_eq!(order(&listed), ["desktop-v1.0.0"]);
        assert_eq!(order(&listed[..4]), ["cli-v7.0.0"]);
    }
}
