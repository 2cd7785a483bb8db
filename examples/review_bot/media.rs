//! Recognizes images, fonts, sound and video, which have no lines to review.

use std::path::Path;

/// A format's extensions, how its files can start, and how they end. `?` stands for any byte.
type Format = (&'static [&'static str], &'static [&'static [u8]], &'static [u8]);

const FORMATS: &[Format] = &[
    (&["png", "apng"], &[b"\x89PNG\r\n\x1a\n????IHDR"], b"IEND\xAE\x42\x60\x82"),
    (&["jpg", "jpeg"], &[b"\xFF\xD8\xFF"], b"\xFF\xD9"),
    (&["gif"], &[b"GIF87a", b"GIF89a"], b"\0;"),
    (&["webp"], &[b"RIFF????WEBP"], b""),
    (&["bmp"], &[b"BM????\0\0\0\0"], b""),
    (&["tif", "tiff"], &[b"II*\0", b"MM\0*"], b""),
    (&["ico"], &[b"\0\0\x01\0"], b""),
    (&["icns"], &[b"icns"], b""),
    (&["ttf", "otf"], &[b"\0\x01\0\0", b"OTTO"], b""),
    (&["woff", "woff2"], &[b"wOFF", b"wOF2"], b""),
    (&["avif", "heic", "m4a", "mov", "mp4"], &[b"????ftyp"], b""),
    (&["mkv", "webm"], &[b"\x1A\x45\xDF\xA3"], b""),
    (&["mp3"], &[b"ID3", b"\xFF\xFB", b"\xFF\xF3", b"\xFF\xF2"], b""),
    (&["ogg", "opus"], &[b"OggS"], b""),
    (&["flac"], &[b"fLaC"], b""),
    (&["wav"], &[b"RIFF????WAVE"], b""),
];

/// Whether a binary file's name and its bytes agree on one of these formats. Either alone is easy to borrow.
pub(crate) fn is_media(path: &Path, bytes: &[u8]) -> bool {
    let is_named = |extension: &&str| path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension));
    let starts_with = |start: &&[u8]| {
        bytes.len() > start.len() && start.iter().zip(bytes).all(|(wanted, byte)| *wanted == b'?' || wanted == byte)
    };
    let unpadded = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    FORMATS.iter().any(|(extensions, starts, end)| {
        extensions.iter().any(is_named) && starts.iter().any(starts_with) && unpadded.ends_with(end)
    })
}
