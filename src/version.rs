//! Codex's version.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A release of Codex. A pre-release counts as the release that it leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version {
    /// The first number.
    pub major: u32,
    /// The second number.
    pub minor: u32,
    /// The third number.
    pub patch: u32,
}

impl Version {
    /// A version to compare with.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }

    /// Reads `<client name>/0.177.4 (<system>) ...`. The client's name may hold slashes and spaces.
    pub(crate) fn in_user_agent(user_agent: &str) -> Option<Self> {
        let product = user_agent.split_once(" (").map_or(user_agent, |(product, _)| product);
        Self::parse(product.rsplit_once('/')?.1)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-', '+', ' ']).map(|number| number.parse().ok());
        Some(Self::new(numbers.next()??, numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn the_version_is_read_whatever_the_client_is_called() {
        let read = Version::in_user_agent;
        assert_eq!(read("my org/1.2.3/0.177.4 (Debian 12.0.0; x86_64) xterm/3.0.0"), Some(Version::new(0, 177, 4)));
        assert_eq!(read("app/0.178.0-alpha.2 (Mac OS)"), Some(Version::new(0, 178, 0)));
        assert_eq!(read("app/dev"), None);
    }
}
