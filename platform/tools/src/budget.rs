//! Fitting a result into the relay's limit on a reply.

use hermes_relay_core::limits;

/// The bytes of JSON that a result may take. The rest is for its envelope, which holds the request id twice.
pub(crate) const RESULT: usize = limits::REPLY - 8 * 1024;

/// The length of `text` inside a JSON string.
pub(crate) fn escaped_len(text: &str) -> usize {
    let growth = |byte: u8| {
        let is_short = (byte == b'\n') | (byte == b'\r') | (byte == b'\t') | (byte == 0x08) | (byte == 0x0c);
        u8::from((byte < 0x20) & !is_short) * 5 + u8::from(is_short | (byte == b'"') | (byte == b'\\'))
    };
    // With no branch, and sums that fit a byte, the compiler makes vector code of this.
    let sum = |chunk: &[u8]| usize::from(chunk.iter().map(|&byte| growth(byte)).sum::<u8>());
    let (chunks, rest) = text.as_bytes().as_chunks::<48>();
    text.len() + chunks.iter().map(|chunk| sum(chunk)).sum::<usize>() + sum(rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_length_is_what_the_encoder_writes() {
        for character in ('\0'..='\u{a0}').chain(['\u{2028}', '🙂']) {
            let text = character.to_string().repeat(100);
            assert_eq!(super::escaped_len(&text) + 2, serde_json::to_string(&text).unwrap().len());
        }
    }
}
