//! What shows that a download is the publisher's: a signed list of checksums.

use minisign_verify::{PublicKey, Signature};

use super::UpdateError;

/// A `SHA256SUMS.txt` that the publisher signed for one tag.
pub(super) struct Sums(String);

impl Sums {
    /// The signed comment names the tag, or a server could pass off an old release as a new one.
    pub(super) fn verify(
        list: &[u8],
        signature: &[u8],
        key: &PublicKey,
        tag: &str,
    ) -> Result<Self, UpdateError> {
        let signature = Signature::decode(&String::from_utf8_lossy(signature)).ok();
        let signed = signature.filter(|signature| key.verify(list, signature, false).is_ok());
        match signed {
            Some(signature) if signature.trusted_comment() == format!("hermes-relay {tag}") => {
                Ok(Self(String::from_utf8_lossy(list).into()))
            }
            _ => Err(UpdateError::Signature(tag.into())),
        }
    }

    /// Fails unless the list gives `name` this digest, which is in hex.
    pub(super) fn check(&self, name: &str, digest: &str) -> Result<(), UpdateError> {
        let vouches = |(sum, listed): (&str, &str)| {
            sum.eq_ignore_ascii_case(digest) && listed.trim().trim_start_matches('*') == name
        };
        let found = self.0.lines().filter_map(|line| line.split_once(' ')).any(vouches);
        found.ok_or_else(|| UpdateError::Checksum(name.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_vouches_only_for_its_own_file() {
        let sums = Sums("AB12  one\r\ncd34 *two\r\n".into());
        assert!(sums.check("one", "ab12").is_ok() && sums.check("two", "cd34").is_ok());
        assert!(sums.check("one", "cd34").is_err() && sums.check("three", "ab12").is_err());
    }
}
