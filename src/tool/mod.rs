//! The application's own functions, offered to the model as tools.
//!
//! Register a [`Tool`] when a session is built. Its calls pass through the session's [`Policy`](crate::Policy), run
//! concurrently, and are dropped when the run ends. Bad arguments, errors and panics reach the model as a failed call.
//! [`CallInfo`] tells a handler which session, run and sub-agent it serves.

mod call;
mod registry;

use std::{fmt, sync::Arc};

pub use call::CallInfo;
use futures::{FutureExt, future::BoxFuture};
pub(crate) use registry::Tools;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Why a call failed. The model reads its message, so keep secrets out of it. Any error converts with `?`, and a
/// string with `.into()`.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

type Handler = dyn Fn(Value) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;

/// A function that the model can call. Cheap to clone.
///
/// A name is 1 to 128 ASCII letters, digits, `_` or `-`. Starting the session fails if Codex would refuse the name, or
/// has a tool of its own that would hide it.
#[derive(Clone)]
pub struct Tool {
    name: String,
    description: String,
    schema: Value,
    handler: Arc<Handler>,
}

impl Tool {
    /// A tool whose schema is derived from its argument type, a struct. Doc comments on its fields reach the model.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Ticket {
    ///     /// The ticket's number.
    ///     number: u32,
    /// }
    ///
    /// let tool = codex_agent::Tool::new("ticket", "Reads a ticket.", |Ticket { number }| async move {
    ///     Ok(tokio::fs::read_to_string(format!("tickets/{number}.md")).await?)
    /// });
    /// ```
    #[cfg(feature = "schema")]
    pub fn new<Args, Out, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(Args) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + schemars::JsonSchema,
        Out: Into<ToolOutput>,
        Fut: Future<Output = Result<Out, ToolError>> + Send + 'static,
    {
        let settings = crate::output::self_contained();
        Self::with_schema(name, description, settings.into_generator().into_root_schema_for::<Args>().into(), handler)
    }

    /// A tool with a JSON schema written by hand, which describes an object.
    ///
    /// The schema only guides the model. Arguments are checked by deserializing them as `Args`.
    pub fn with_schema<Args, Out, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Fn(Args) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned,
        Out: Into<ToolOutput>,
        Fut: Future<Output = Result<Out, ToolError>> + Send + 'static,
    {
        let handler = Arc::new(move |arguments| match serde_json::from_value(arguments) {
            Ok(arguments) => handler(arguments).map(|result| result.map(Into::into)).boxed(),
            Err(error) => std::future::ready(Err(format!("invalid arguments: {error}").into())).boxed(),
        });
        Self { name: name.into(), description: description.into(), schema, handler }
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Makes a tool's handler from a closure that may block. Each call runs on a thread of its own.
///
/// It can't be cancelled: if the run ends meanwhile, the closure runs to its end and is ignored.
///
/// ```
/// use codex_agent::{Tool, tool::blocking};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Ticket {
///     number: u32,
/// }
///
/// let read = |Ticket { number }| Ok(std::fs::read_to_string(format!("tickets/{number}.md"))?);
/// let tool = Tool::new("ticket", "Reads a ticket.", blocking(read));
/// ```
pub fn blocking<Args: Send + 'static, Out: Send + 'static>(
    handler: impl Fn(Args) -> Result<Out, ToolError> + Send + Sync + 'static,
) -> impl Fn(Args) -> BoxFuture<'static, Result<Out, ToolError>> + Send + Sync + 'static {
    let handler = Arc::new(handler);
    move |arguments| {
        let handler = handler.clone();
        crate::sync::unblock(move || handler(arguments)).boxed()
    }
}

/// A tool as a type, for one that has state. It converts into a [`Tool`].
#[cfg(feature = "schema")]
pub trait HostTool: Send + Sync + 'static {
    /// The name that the model calls.
    const NAME: &'static str;
    /// Tells the model what the tool does, and when to use it.
    const DESCRIPTION: &'static str;
    /// The arguments, a struct.
    type Args: DeserializeOwned + schemars::JsonSchema + Send + 'static;

    /// Serves one call.
    fn call(&self, args: Self::Args) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send;
}

#[cfg(feature = "schema")]
impl<T: HostTool> From<T> for Tool {
    fn from(tool: T) -> Self {
        let tool = Arc::new(tool);
        Self::new(T::NAME, T::DESCRIPTION, move |args| {
            let tool = tool.clone();
            async move { tool.call(args).await }
        })
    }
}

/// What a call gives back to the model. Strings and `serde_json::Value` convert into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolOutput(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    ImageUrl(String),
}

impl ToolOutput {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Part::Text(text.into())])
    }

    /// A value, as JSON text. Fails if the value can't be serialized.
    pub fn json(value: &impl Serialize) -> Result<Self, ToolError> {
        Ok(Self::text(serde_json::to_string(value)?))
    }

    /// An image, from the bytes of a file and its media type, such as `image/png`.
    pub fn image(media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        use base64::{Engine, engine::general_purpose::STANDARD};
        Self(vec![Part::ImageUrl(format!("data:{media_type};base64,{}", STANDARD.encode(bytes)))])
    }

    /// This output, followed by `more`.
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for ToolOutput {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Value> for ToolOutput {
    fn from(value: Value) -> Self {
        Self::text(value.to_string())
    }
}
