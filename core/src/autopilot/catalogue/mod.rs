//! Every word that Autopilot says to the user, in English and Spanish.
//!
//! ```
//! use hermes_relay_core::autopilot::{Language, catalogue::commands};
//!
//! assert_eq!(commands::IS_OFF.text(Language::Spanish), "Autopilot está desactivado.");
//! ```

pub mod checklist;
pub mod commands;
pub mod demo;
mod guide;
pub mod overlay;

pub(super) use guide::guide;
use serde::{Deserialize, Serialize};

/// A language of the catalogue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    /// `en`.
    #[default]
    #[serde(rename = "en")]
    English,
    /// `es`.
    #[serde(rename = "es")]
    Spanish,
}

impl Language {
    /// The language of a tag or locale, such as `es`, `es-AR` or `en_GB.UTF-8`, if the catalogue has it.
    pub fn parse(locale: &str) -> Option<Self> {
        let code = locale.trim().split(['-', '_', '.', '@']).next()?;
        [Self::English, Self::Spanish].into_iter().find(|it| it.code().eq_ignore_ascii_case(code))
    }

    /// `en` or `es`.
    pub fn code(self) -> &'static str {
        ["en", "es"][self as usize]
    }
}

/// One thing to say, in each language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phrase([&'static str; 2]);

impl Phrase {
    /// The words.
    pub fn text(self, language: Language) -> &'static str {
        self.0[language as usize]
    }

    /// The words, with `value` in place of `{}`.
    pub fn with(self, language: Language, value: &str) -> String {
        self.text(language).replacen("{}", value, 1)
    }
}

/// Declares phrases as `NAME = "English", "Spanish";`, so that none can lack a language.
macro_rules! phrases {
    ($visibility:vis, $($name:ident = $english:literal, $spanish:literal;)+) => {
        $(
            #[doc = concat!("```text\n", $english, "\n```")]
            $visibility const $name: super::Phrase = super::Phrase([$english, $spanish]);
        )+
    };
}
use phrases;
