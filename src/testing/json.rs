//! A `json!` that is cheap to compile, since the fake is in every user's build.
//!
//! serde_json's macro expands to an allocation, an insertion and a clean-up path for each member. This one describes
//! the tree in borrowed, mostly constant data, and one function builds it.

use serde::Serialize;
use serde_json::Value;

pub(super) enum Node<'a> {
    Null,
    Leaf(&'a dyn Leaf),
    Array(&'a [Node<'a>]),
    Object(&'a [(&'a str, Node<'a>)]),
}

pub(super) trait Leaf {
    fn to_json(&self) -> Value;
}

impl<T: Serialize> Leaf for T {
    fn to_json(&self) -> Value {
        // Only a path that is not Unicode fails.
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl Node<'_> {
    pub(super) fn build(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Leaf(leaf) => leaf.to_json(),
            Self::Array(items) => items.iter().map(Self::build).collect(),
            Self::Object(members) => {
                let mut object = serde_json::Map::new();
                for (key, member) in *members {
                    object.insert((*key).to_owned(), member.build());
                }
                Value::Object(object)
            }
        }
    }
}

/// As `serde_json::json!`, except that a key, and an item of an array, is one token or in brackets.
macro_rules! json {
    // The block ends the borrows, which would otherwise last across an `await` in the same statement.
    ($($tree:tt)+) => {{ $crate::testing::json::node!($($tree)+).build() }};
}

macro_rules! node {
    (@members [$($done:tt)*]) => { $crate::testing::json::Node::Object(&[$($done)*]) };
    (@members [$($done:tt)*] $key:tt : $value:tt $(, $($rest:tt)*)?) => {
        $crate::testing::json::node!(@members [$($done)* (&*$key, $crate::testing::json::node!($value)),] $($($rest)*)?)
    };
    (@members [$($done:tt)*] $key:tt : $value:expr $(, $($rest:tt)*)?) => {
        $crate::testing::json::node!(@members [$($done)*] $key : $value $(, $($rest)*)?)
    };
    (null) => { $crate::testing::json::Node::Null };
    ([$($item:tt),* $(,)?]) => { $crate::testing::json::Node::Array(&[$($crate::testing::json::node!($item)),*]) };
    ({$($members:tt)*}) => { $crate::testing::json::node!(@members [] $($members)*) };
    ($leaf:expr) => { $crate::testing::json::Node::Leaf(&&$leaf) };
}

pub(super) use {json, node};

#[cfg(test)]
mod tests {
    #[test]
    fn it_builds_what_serde_json_does() {
        let (key, list) = ("key".to_owned(), [1, 2, 3]);
        macro_rules! same {
            ($($tree:tt)+) => { assert_eq!(json!($($tree)+), serde_json::json!($($tree)+)) };
        }
        same!({"a": null, "b": [{"c": list[1..]}, "d", []], "e": key.len() > 2, "f": {}, "g": None::<u8>,});
        assert_eq!(json!({key: list}), serde_json::json!({"key": [1, 2, 3]}));
    }
}
