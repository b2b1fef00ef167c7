//! `desktop-device-id`.

use uuid::{Uuid, Version};

use crate::{Result, Store, document, stamp};

impl Store {
    /// This installation's id, made on first use. A relay keeps one pairing for each.
    pub fn device_id(&self) -> Result<String> {
        if let Some(id) = self.stored_device_id()? {
            return Ok(id);
        }
        let _lock = self.lock()?;
        if let Some(id) = self.stored_device_id()? {
            return Ok(id);
        }
        let id = stamp::uuid();
        document::write(&self.0.device_id, format!("{id}\n").as_bytes())?;
        Ok(id)
    }

    /// Anything but a random UUID counts as none: the TypeScript client would replace it too.
    fn stored_device_id(&self) -> Result<Option<String>> {
        let id = document::read_text(&self.0.device_id)?.and_then(|text| Uuid::try_parse(text.trim()).ok());
        Ok(id.filter(|id| id.get_version() == Some(Version::Random)).map(|id| id.to_string()))
    }
}
