//! The `config` of a thread: a tree of overrides to `config.toml`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::invalid;
use crate::{Result, transport::Needs};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Overrides(Map<String, Value>);

impl Overrides {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets a value. Tables merge, as they do between Codex's own layers.
    pub(crate) fn set(&mut self, path: &[&str], value: Value) {
        if let Value::Object(table) = path.iter().rev().fold(value, |value, key| json!({*key: value})) {
            merge(&mut self.0, table);
        }
    }

    /// Sets a value that the set-up depends on. Fails if the caller has set a different one.
    pub(super) fn require(&mut self, path: &[&str], value: impl Into<Value>) -> Result<()> {
        let value = value.into();
        if self.get(path).is_some_and(|given| *given != value) {
            let key = path.join(".");
            return Err(invalid(format!("the config override {key:?} would undo the session's set-up; remove it")));
        }
        self.set(path, value);
        Ok(())
    }

    /// The value at a path, or the one above it that is no table.
    pub(super) fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter()
            .try_fold(self.0.get(*first)?, |inner, key| if inner.is_object() { inner.get(key) } else { Some(inner) })
    }

    /// These overrides, laid over others.
    pub(super) fn over(&self, base: &Self) -> Map<String, Value> {
        let mut merged = base.0.clone();
        merge(&mut merged, self.0.clone());
        merged
    }

    /// The values whose paths pass a test.
    pub(super) fn filtered(&self, keep: impl Fn(&[&str]) -> bool) -> Self {
        let mut kept = Self::default();
        for (path, value) in self.leaves().into_iter().filter(|(path, _)| keep(path)) {
            kept.set(&path, value.clone());
        }
        kept
    }

    /// The dotted keys of the values that hold a provider's or a server's key.
    pub(super) fn holding_keys(&self) -> Vec<String> {
        let holds_a_key = |(path, value): &(Vec<&str>, &Value)| {
            let mut alone = Self::default();
            alone.set(path, (*value).clone());
            !Needs::of(&alone.0.into()).keys(|_| None).is_empty()
        };
        self.leaves().into_iter().filter(holds_a_key).map(|(path, _)| path.join(".")).collect()
    }

    /// Every value that is not a table with members, and the way to it.
    pub(super) fn leaves(&self) -> Vec<(Vec<&str>, &Value)> {
        self.entries(|_, _| true)
    }

    /// Codex applies these over its `-c` arguments key by key, so keys are dotted as deep as possible. A name that has a
    /// dot of its own can't be quoted. Its table goes whole, as does the one named `whole`, and must then repeat what the
    /// `arguments` put in it.
    pub(super) fn wire(&self, arguments: &Self, whole: Option<&str>) -> BTreeMap<String, Value> {
        let merged = Self(self.over(arguments));
        let entries = self.entries(|path, table| Some(path[0]) != whole && table.keys().all(|key| !key.contains('.')));
        entries.into_iter().map(|(path, value)| (path.join("."), merged.get(&path).unwrap_or(value).clone())).collect()
    }

    fn entries(&self, descend: impl Fn(&[&str], &Map<String, Value>) -> bool) -> Vec<(Vec<&str>, &Value)> {
        // A top-level key with a dot can only come from an edited reference. Codex would nest it.
        let mut left: Vec<(Vec<_>, _)> = self.0.iter().map(|(key, value)| (key.split('.').collect(), value)).collect();
        let mut entries = Vec::new();
        while let Some((path, value)) = left.pop() {
            match value {
                Value::Object(table) if !table.is_empty() && descend(&path, table) => {
                    left.extend(table.iter().map(|(key, value)| ([&path[..], &[key]].concat(), value)));
                }
                _ => entries.push((path, value)),
            }
        }
        entries
    }
}

impl From<Map<String, Value>> for Overrides {
    fn from(table: Map<String, Value>) -> Self {
        Self(table)
    }
}

fn merge(base: &mut Map<String, Value>, overlay: Map<String, Value>) {
    for (key, value) in overlay {
        match (base.entry(key).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(overlay)) => merge(base, overlay),
            (slot, value) => *slot = value,
        }
    }
}

// Values may be tokens.
impl fmt::Debug for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.leaves().iter().map(|(path, _)| path.join("."))).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_dotted_down_to_a_name_that_has_a_dot() {
        let mut overrides = Overrides::default();
        overrides.set(&["features"], json!({"a": true}));
        overrides.set(&["features", "b"], json!(false));
        overrides.set(&["hooks", "state", "config.toml:0", "enabled"], json!(false));
        let expected =
            json!({"features.a": true, "features.b": false, "hooks.state": {"config.toml:0": {"enabled": false}}});
        assert_eq!(json!(overrides.wire(&Overrides::default(), None)), expected);
    }

    #[test]
    fn a_required_value_refuses_another_at_or_above_its_key() {
        let mut overrides = Overrides::default();
        overrides.set(&["features", "apps"], json!(true));
        overrides.set(&["skills"], json!(true));
        assert!(overrides.require(&["features", "apps"], false).is_err());
        assert!(overrides.require(&["skills", "config"], json!([])).is_err());
        overrides.require(&["features", "apps"], true).unwrap();
        overrides.require(&["features", "plugins"], false).unwrap();
    }
}
