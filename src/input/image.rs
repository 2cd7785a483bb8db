//! Tells an image's format, and whether its file is whole, without decoding it.

use std::io;

use memchr::memmem;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Png,
    Jpeg,
    Gif,
    WebP,
}

/// How much may follow a GIF's ending. That is only two bytes, which also occur by chance further in.
const GIF_PADDING: usize = 256;

impl Format {
    pub(super) fn of(bytes: &[u8]) -> io::Result<Self> {
        match bytes {
            [0x89, b'P', b'N', b'G', ..] => Ok(Self::Png),
            [0xff, 0xd8, 0xff, ..] => Ok(Self::Jpeg),
            [b'G', b'I', b'F', b'8', ..] => Ok(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Ok(Self::WebP),
            _ => Err(io::Error::other("it is not PNG, JPEG, GIF or WebP. Convert it")),
        }
    }

    pub(super) fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::WebP => "image/webp",
        }
    }

    /// Looks for the format's ending. Other data may follow that, as the video of a phone's photo does.
    pub(super) fn check_whole(self, bytes: &[u8]) -> io::Result<()> {
        let has = |bytes, ending: &[u8]| memmem::rfind(bytes, ending).is_some();
        let is_whole = match self {
            Self::Png => has(bytes, b"IEND\xae\x42\x60\x82"),
            Self::Jpeg => jpeg_scans(bytes).is_some_and(|scans| has(scans, b"\xff\xd9")),
            Self::Gif => has(&bytes[bytes.len().saturating_sub(GIF_PADDING)..], b"\0;"),
            Self::WebP => match bytes {
                [_, _, _, _, a, b, c, d, rest @ ..] => u32::from_le_bytes([*a, *b, *c, *d]) as usize <= rest.len(),
                _ => false,
            },
        };
        if is_whole { Ok(()) } else { Err(io::Error::other("it is cut short. Save or download it again")) }
    }
}

/// What follows a JPEG's headers, which may hold a thumbnail with an ending of its own.
fn jpeg_scans(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(2..)?;
    loop {
        rest = match rest {
            [0xff, 0xda, ..] => return Some(rest),
            [0xff, 0xc0..=0xfe, high, low, ..] => rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..)?,
            // Padding between headers.
            _ => rest.get(1..)?,
        };
    }
}
