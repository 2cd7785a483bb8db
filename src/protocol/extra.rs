//! The members of an object that the pinned Codex doesn't have.

use std::fmt;

use serde_json::{Map, Value};

/// The members of an object that its struct has no field for, under their names on the wire.
///
/// It is one pointer wide, and allocates nothing while empty. `Debug` shows only the names, since a value may be secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Extra(Option<Box<Map<String, Value>>>);

impl Extra {
    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The member called `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.as_ref()?.get(name)
    }

    /// Adds a member, such as a setting of a newer Codex, and returns the value that it replaces.
    ///
    /// Use a struct's own field where it has one: Codex refuses an object that names a member twice.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Value>) -> Option<Value> {
        self.0.get_or_insert_default().insert(name.into(), value.into())
    }

    /// Takes out the member called `name`.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let value = self.0.as_mut()?.remove(name);
        self.0.take_if(|members| members.is_empty());
        value
    }

    /// Every member's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().flat_map(|members| members.iter()).map(|(name, value)| (name.as_str(), value))
    }
}

impl fmt::Debug for Extra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
