//! `activity-evidence/`: the screenshots that the agent took.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_relay_core::audit::Outcome;

use crate::error::Attempt;
use crate::{Result, Store, document, stamp};

const MOST_FILES: usize = 20;
const MOST_BYTES: usize = 10_000_000;
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";

/// How much evidence is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvidenceUsage {
    /// The number of screenshots.
    pub count: usize,
    /// Their size.
    pub bytes: u64,
}

struct Image {
    path: PathBuf,
    taken: SystemTime,
    bytes: u64,
}

impl Store {
    /// How many screenshots are kept, and their size.
    pub fn evidence_usage(&self) -> Result<EvidenceUsage> {
        let images = self.images()?;
        Ok(EvidenceUsage { count: images.len(), bytes: images.iter().map(|image| image.bytes).sum() })
    }

    /// The PNG that an entry names, if it is still kept.
    pub fn evidence(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let is_it = |image: &Image| image.path.file_stem().is_some_and(|stem| stem == id);
        let Some(Image { path, .. }) = self.images()?.into_iter().find(is_it) else { return Ok(None) };
        std::fs::read(&path).if_present("read", &path)
    }

    /// Deletes the screenshots that the settings no longer keep, and says how soon the next one expires.
    pub fn prune_evidence(&self) -> Result<Option<Duration>> {
        let settings = self.settings()?;
        let room = if settings.keep_screenshots { MOST_FILES } else { 0 };
        let lifetime = Duration::from_hours(24 * settings.retention.days());
        let mut next = None;
        for (newer, image) in self.images()?.into_iter().enumerate() {
            match lifetime.checked_sub(image.taken.elapsed().unwrap_or_default()) {
                Some(left) if newer < room => next = Some(left),
                _ => drop(document::remove(&image.path)?),
            }
        }
        Ok(next)
    }

    pub(crate) fn clear_evidence(&self) -> Result<()> {
        self.images()?.iter().try_for_each(|image| document::remove(&image.path).map(drop))
    }

    /// Failing to keep the image costs only the image: the entry is still logged, with no evidence id.
    pub(crate) fn keep_evidence(&self, outcome: &mut Outcome) {
        if let Some(id) = outcome.screenshot.take().and_then(|encoded| self.save_image(&encoded)) {
            outcome.screenshot_evidence_id = Some(id);
            outcome.screenshot_mime_type = Some("image/png".into());
        }
    }

    fn save_image(&self, encoded: &str) -> Option<String> {
        self.settings().ok().filter(|settings| settings.keep_screenshots)?;
        let png = STANDARD.decode(encoded).ok();
        let png = png.filter(|png| png.starts_with(PNG_SIGNATURE) && png.len() <= MOST_BYTES)?;
        let id = stamp::random_hex();
        document::write(&self.0.evidence.join(format!("{id}.png")), &png).ok()?;
        _ = self.prune_evidence();
        Some(id)
    }

    /// Newest first. Only names of our own making count, as the directory may be one that the user chose.
    fn images(&self) -> Result<Vec<Image>> {
        let is_id =
            |id: &str| id.len() == 32 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let image = |(id, path): (String, PathBuf)| {
            let metadata = path.metadata().ok().filter(|_| is_id(&id))?;
            Some(Image { path, taken: metadata.modified().ok()?, bytes: metadata.len() })
        };
        let mut images: Vec<_> =
            document::list(&self.0.evidence, "", ".png")?.into_iter().filter_map(image).collect();
        images.sort_by_key(|image| Reverse(image.taken));
        Ok(images)
    }
}
