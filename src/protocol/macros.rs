//! The macros that the generated files are written in: one for each shape in Codex's schema.
//!
//! They leave the work to [`wire`](super::wire).
//!
//! The impls are `#[inline]` for the build's sake: Rust then compiles each only where it is used, which keeps most of
//! the 900 types out of this crate's release build.

macro_rules! serde_impls {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&$crate::protocol::wire::Written(self), serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                $crate::protocol::wire::deserialize(source)
            }
        }
    };
}

/// An object with named members.
macro_rules! record {
    (
        $(#[$doc:meta])*
        $name:ident { $($field:ident: $type:ty = $wire:literal $presence:ident,)* }
        $(secrets($($secret:literal),+))?
        $(null_when_empty($null_when_empty:literal))?
        $(new($($argument:ident: $argument_type:ty),*))?
    ) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $(pub $field: $type,)*
            /// Members that the pinned Codex doesn't have.
            pub extra: Extra,
        }

        impl $name {
            const LAYOUT: &Layout = &Layout {
                name: stringify!($name),
                fields: &[$(Field { name: stringify!($field), wire: $wire, presence: Presence::$presence }),*],
                secrets: &[$($($secret),+)?],
                null_when_empty: false $(| $null_when_empty)?,
            };
        }

        $(constructor!($name($($argument: $argument_type),*));)?

        impl Blank for $name {
            #[inline]
            fn blank() -> Self {
                Self { $($field: Blank::blank(),)* extra: Extra::default() }
            }
        }

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                decode_record(token, Self::LAYOUT, &mut [$(&mut self.$field),*], &mut self.extra)
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                out(Shape::Record(Self::LAYOUT, &[$(&self.$field),*], &self.extra));
            }
        }

        impl fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                debug_record(f, Self::LAYOUT, &[$(&self.$field),*], &self.extra)
            }
        }

        serde_impls!($name);
    };
}

macro_rules! constructor {
    ($name:ident()) => {
        impl $name {
            /// With nothing set.
            #[inline]
            pub fn new() -> Self {
                Self::blank()
            }
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self::blank()
            }
        }
    };
    ($name:ident($($argument:ident: $type:ty),+)) => {
        impl $name {
            /// With the required fields, and no optional one set.
            #[inline]
            pub fn new($($argument: $type),+) -> Self {
                Self { $($argument: $argument.into(),)+ ..Self::blank() }
            }
        }
    };
}

/// One of several strings.
macro_rules! names {
    ($name:ident { $($variant:ident = $wire:literal,)+ }) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($variant,)+
            /// A value that the pinned Codex doesn't have. If it came as an object, this is its JSON.
            Unknown(String),
        }

        impl $name {
            /// The value as it is on the wire.
            #[inline]
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $wire,)+
                    Self::Unknown(name) => name,
                }
            }
        }

        impl Blank for $name {
            #[inline]
            fn blank() -> Self {
                Self::Unknown(String::new())
            }
        }

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                const KNOWN: &[$name] = &[$($name::$variant),+];
                *self = match decode_name(token, &[$($wire),+])? {
                    Name::Known(index) => KNOWN[index].clone(),
                    Name::Unknown(name) => Self::Unknown(name),
                };
                Ok(())
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                out(Shape::Text(self.as_str()));
            }
        }

        serde_impls!($name);
    };
}

/// What the three kinds of union share: all but their form on the wire.
macro_rules! union {
    (
        $(#[$doc:meta])*
        $name:ident, $key:expr, { $($unit:ident = $unit_tag:literal,)* } { $($variant:ident($body:ty) = $tag:literal,)+ }
    ) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            $($unit,)*
            $($variant($body),)+
            /// A variant that the pinned Codex doesn't have, whole and as it came.
            Unknown(Value),
        }

        impl Blank for $name {
            #[inline]
            fn blank() -> Self {
                Self::Unknown(Value::Null)
            }
        }

        impl Union for $name {
            #[inline]
            fn select(&mut self, tag: &str) {
                *self = match tag {
                    $($unit_tag => Self::$unit,)*
                    $($tag => Self::$variant(Blank::blank()),)+
                    _ => Self::blank(),
                };
            }

            #[inline]
            fn body(&mut self) -> Body<'_> {
                match self {
                    $(Self::$unit => Body::Unit,)*
                    $(Self::$variant(body) => Body::Known(body),)+
                    Self::Unknown(raw) => Body::Unknown(raw),
                }
            }
        }

        impl fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$unit => f.write_str(stringify!($unit)),)*
                    $(Self::$variant(body) => debug_variant(f, stringify!($variant), body),)+
                    Self::Unknown(raw) => debug_variant(f, "Unknown", &Outline { raw, tag: $key }),
                }
            }
        }

        serde_impls!($name);
    };
}

/// Objects told apart by the value of one member: `{"type": "tag", ...}`.
macro_rules! tagged {
    ($(#[$doc:meta])* $name:ident by $key:literal { $($variant:ident($body:ty) = $tag:literal,)+ }) => {
        union!($(#[$doc])* $name, Some($key), {} { $($variant($body) = $tag,)+ });

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                decode_tagged(token, $key, self)
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                out(match self {
                    $(Self::$variant(record) => Shape::Tagged { key: $key, tag: $tag, record },)+
                    Self::Unknown(raw) => Shape::Raw(raw),
                });
            }
        }
    };
}

/// Strings, and objects told apart by the name of their one member: `"tag"` or `{"tag": ...}`.
macro_rules! keyed {
    ($name:ident { $($unit:ident = $unit_tag:literal,)* } { $($variant:ident($body:ty) = $tag:literal,)+ }) => {
        union!($name, None, { $($unit = $unit_tag,)* } { $($variant($body) = $tag,)+ });

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                decode_keyed(token, self)
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                match self {
                    $(Self::$unit => out(Shape::Text($unit_tag)),)*
                    $(Self::$variant(body) => out(Shape::Map(&[($tag, body)])),)+
                    Self::Unknown(raw) => out(Shape::Raw(raw)),
                }
            }
        }
    };
}

/// Values told apart by their kind: a string, an array or an object.
macro_rules! by_kind {
    ($name:ident { $($variant:ident($body:ty) = $kind:literal,)+ }) => {
        union!($name, None, {} { $($variant($body) = $kind,)+ });

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                decode_by_kind(token, self)
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                match self {
                    $(Self::$variant(body) => body.encode(out),)+
                    Self::Unknown(raw) => raw.encode(out),
                }
            }
        }
    };
}

/// The requests that a client can send.
macro_rules! methods {
    ($($method:literal: $params:ty => $reply:ty,)+) => {$(
        impl Method for $params {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    )+};
}

/// What Codex can send. After each method come the expressions that give its thread and turn from `$params`.
macro_rules! messages {
    (
        $(#[$doc:meta])*
        $name:ident |$params:ident| { $($variant:ident($body:ty) = $method:literal, $thread:expr, $turn:expr;)+ }
    ) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $method, "`")] $variant($body),)+
            /// A method that the pinned Codex doesn't have.
            Unknown { method: String, params: Value },
        }

        #[allow(unused_variables)]
        impl $name {
            /// The method's name on the wire.
            pub fn method(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $method,)+
                    Self::Unknown { method, .. } => method,
                }
            }

            /// The thread that this is about, if it names one.
            pub fn thread_id(&self) -> Option<&str> {
                match self {
                    $(Self::$variant($params) => $thread,)+
                    Self::Unknown { params, .. } => raw_thread_id(params),
                }
            }

            /// The turn that this is about, if it names one.
            pub fn turn_id(&self) -> Option<&str> {
                match self {
                    $(Self::$variant($params) => $turn,)+
                    Self::Unknown { params, .. } => raw_turn_id(params),
                }
            }

            /// Decodes the params of `method` in one pass.
            pub(crate) fn decode<'de, D: serde::Deserializer<'de>>(
                method: &str,
                params: D,
            ) -> Result<std::sync::Arc<Self>, D::Error> {
                // In its final place, since it is as large as the largest message.
                let mut message = std::sync::Arc::new(Self::blank_for(method));
                deserialize_into(params, &mut std::sync::Arc::make_mut(&mut message).body())?;
                Ok(message)
            }

            fn blank_for(method: &str) -> Self {
                match method {
                    $($method => Self::$variant(Blank::blank()),)+
                    _ => Self::Unknown { method: method.to_owned(), params: Value::Null },
                }
            }
        }

        impl Blank for $name {
            #[inline]
            fn blank() -> Self {
                Self::Unknown { method: String::new(), params: Value::Null }
            }
        }

        impl Union for $name {
            #[inline]
            fn select(&mut self, method: &str) {
                *self = Self::blank_for(method);
            }

            fn body(&mut self) -> Body<'_> {
                match self {
                    $(Self::$variant(params) => Body::Known(params),)+
                    Self::Unknown { params, .. } => Body::Unknown(params),
                }
            }
        }

        impl Decode for $name {
            #[inline]
            fn decode(&mut self, token: Token<'_>) -> Decoded {
                decode_message(token, self)
            }
        }

        impl Encode for $name {
            #[inline]
            fn encode(&self, out: &mut dyn FnMut(Shape<'_>)) {
                let params: &dyn Encode = match self {
                    $(Self::$variant(params) => params,)+
                    Self::Unknown { params, .. } => params,
                };
                out(Shape::Map(&[("method", &self.method()), ("params", params)]));
            }
        }

        impl fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(params) => debug_variant(f, stringify!($variant), params),)+
                    Self::Unknown { method, params } => f
                        .debug_struct("Unknown")
                        .field("method", method)
                        .field("params", &Outline { raw: params, tag: None })
                        .finish(),
                }
            }
        }

        serde_impls!($name);
    };
}
