//! What a run is asked.

use crate::{
    Result,
    protocol::{TextUserInput, UserInput},
};

/// What a run is asked.
#[derive(Clone, Debug)]
pub struct Input(Vec<UserInput>);

impl Input {
    pub(crate) async fn prepare(self, _remote: bool) -> Result<Vec<UserInput>> {
        Ok(self.0)
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self(vec![UserInput::Text(TextUserInput::new(text))])
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Input {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}
