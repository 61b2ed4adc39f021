//! Bytes to text.
//!
//! A byte-order mark names the encoding. Without one, a file is UTF-8 if it can be, and otherwise
//! Windows-1252. UTF-16 shows without a mark too. A detector such as chardetng never finds UTF-16,
//! and may take Windows-1252 for another legacy encoding, so the choice is made here.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::InFile;
use crate::Result;

/// Reads a text file, whatever its encoding and line ends.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).in_file(path)?;
    decode_text(&bytes).in_file(path)
}

/// The text in `bytes`, with `\n` for each line end.
pub(crate) fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let text = io::read_to_string(decoded(bytes, detect(bytes)?))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Gives the text of `bytes` as UTF-8, without a byte-order mark.
pub(super) fn decoded(bytes: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding).filter(|encoding| *encoding != UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// The encoding in which all of `bytes` is valid.
pub(super) fn detect(mut bytes: impl Read) -> io::Result<&'static Encoding> {
    const CHUNK: usize = 64 << 10;
    let mut chunk = Vec::new();
    bytes.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)?;
    let marked = match chunk[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(io::Error::other("UTF-32 is not supported; save the file as UTF-8"));
        }
        [b'P', b'K', 3, 4, ..] | [0x1f, 0x8b, ..] | [b'P', b'A', b'R', b'1', 0x15, ..] => {
            return Err(io::Error::other("this is not text; give the file its right ending"));
        }
        [1..=0x7f, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=0x7f, 0, _, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(&chunk).map(|(encoding, _)| encoding),
    };

    let encoding = marked.unwrap_or(UTF_8);
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(4 * CHUNK);
    let (mut line, mut is_ascii) = (1, true);
    loop {
        text.clear();
        let is_last = chunk.is_empty();
        let (result, _) = decoder.decode_to_string_without_replacement(&chunk, &mut text, is_last);
        line += text.matches('\n').count();
        is_ascii &= text.is_ascii();
        match result {
            DecoderResult::Malformed(..) if is_ascii && marked.is_none() => {
                return Ok(WINDOWS_1252);
            }
            DecoderResult::Malformed(..) => {
                let name = encoding.name();
                return Err(io::Error::other(format!(
                    "line {line} is not {name}, unlike the text before it; save the file as UTF-8"
                )));
            }
            _ if is_last => return Ok(encoding),
            _ => {}
        }
        chunk.clear();
        bytes.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)?;
    }
}
