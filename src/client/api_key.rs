//! Signing in with an API key, for one Codex process and with nothing written.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures::future::try_join;
use memchr::{memmem::Finder, memrchr};
use serde_json::Value;
use tokio::io::{AsyncRead, ReadBuf};

use super::Call;
use crate::{
    Client, Error, ErrorKind, Result, Transport,
    protocol::{ApiKeyLoginAccountParams, ConfigReadParams, ConfigRequirementsReadParams, LoginAccountParams},
    rpc::Outgoing,
    transport::Launch,
};

/// In order of precedence. The app-server reads neither.
const VARIABLES: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

const STORE: &str = "cli_auth_credentials_store";

/// A shorter key is a stand-in such as `ollama`, and masking it would garble ordinary text.
const SHORTEST_MASKED: usize = 16;

/// Has no `Debug`, so that nothing can print it.
#[derive(Clone)]
pub(super) struct ApiKey {
    text: String,
    /// Where it came from, for error messages.
    source: &'static str,
}

impl ApiKey {
    pub(super) fn new(text: &str, source: &'static str) -> Self {
        // A key that was read from a file brings the file's BOM and line ending.
        Self { text: text.trim_start_matches('\u{feff}').trim().to_owned(), source }
    }

    pub(super) fn in_environment(launch: &Launch) -> Option<Self> {
        let keys = VARIABLES.iter().filter_map(|name| Some(Self::new(&launch.variable(name)?.to_string_lossy(), name)));
        keys.into_iter().find(|key| !key.text.is_empty())
    }

    /// Has Codex keep its login in memory. That also hides a stored login, and leaves its file alone.
    pub(super) fn prepare(&self, launch: &mut Launch) {
        launch.args.extend(["-c".into(), format!("{STORE}=\"ephemeral\"").into()]);
        launch.secrets.push(self.text.clone());
    }

    /// A provider may quote the key when it refuses it, and Codex passes those words on in errors and warnings.
    pub(super) fn mask(&self, mut transport: Transport) -> Transport {
        if self.text.len() >= SHORTEST_MASKED {
            transport.reader = Box::new(Masked::new(transport.reader, &self.text));
        }
        transport
    }

    pub(super) async fn sign_in(&self, client: &Client) -> Result<()> {
        let refused = |kind, problem| Err(Error::new(kind, format!("the API key from {} {problem}", self.source)));
        if self.text.is_empty() || self.text.contains(|c: char| !c.is_ascii_graphic() || matches!(c, '"' | '\\')) {
            let problem = "is empty, or has a space, a quote or a character outside ASCII in it. Give the key alone";
            return refused(ErrorKind::InvalidInput, problem);
        }
        if client.is_remote() {
            let problem = "was not sent, since it would sign in every client of the remote server. Sign in there";
            return refused(ErrorKind::InvalidInput, problem);
        }
        if !keeps_login_in_memory(client).await? {
            let problem = "was not used, since this Codex would store it: its `cli_auth_credentials_store` is not \
                           \"ephemeral\". To store it, run `codex login --with-api-key`";
            return refused(ErrorKind::Config, problem);
        }
        client.request(LoginAccountParams::ApiKey(ApiKeyLoginAccountParams::new(&self.text))).await.map(drop)
    }
}

/// An administrator's configuration and requirements outrank the command line.
async fn keeps_login_in_memory(client: &Client) -> Result<bool> {
    // Untyped, or every program would compile the decoders of the whole configuration for these two words.
    let ask = |request| Call::<Value>::new(client.clone(), request).into_future();
    let (read, required) = try_join(
        ask(Outgoing::typed(&ConfigReadParams::new())),
        ask(Outgoing::typed(&ConfigRequirementsReadParams::new())),
    )
    .await?;
    let required = Some(&required["requirements"]["cliAuthCredentialsStore"]).filter(|store| !store.is_null());
    Ok(*required.unwrap_or(&read["config"][STORE]) == "ephemeral")
}

/// Overwrites a secret with asterisks wherever it occurs in a stream of lines.
struct Masked<R> {
    reader: R,
    secret: Finder<'static>,
    bytes: Vec<u8>,
    /// How many of the bytes have been handed on.
    taken: usize,
    /// How many of the bytes can't be the start of the secret.
    cleared: usize,
}

impl<R> Masked<R> {
    fn new(reader: R, secret: &str) -> Self {
        Self { reader, secret: Finder::new(secret).into_owned(), bytes: Vec::new(), taken: 0, cleared: 0 }
    }

    fn add(&mut self, read: &[u8]) {
        self.bytes.drain(..self.taken);
        self.bytes.extend_from_slice(read);
        let (length, mut rest) = (self.secret.needle().len(), &mut self.bytes[..]);
        while let Some(at) = self.secret.find(rest) {
            rest[at..at + length].fill(b'*');
            rest = &mut rest[at + length..];
        }
        let open_line = self.bytes.len() - memrchr(b'\n', &self.bytes).map_or(0, |at| at + 1);
        let held = if read.is_empty() { 0 } else { open_line.min(length - 1) };
        (self.taken, self.cleared) = (0, self.bytes.len() - held);
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Masked<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let start = out.filled().len();
        while self.taken == self.cleared {
            ready!(Pin::new(&mut self.reader).poll_read(cx, out))?;
            let ended = out.filled().len() == start;
            self.add(&out.filled()[start..]);
            out.set_filled(start);
            if ended {
                break;
            }
        }
        let end = self.cleared.min(self.taken + out.remaining());
        out.put_slice(&self.bytes[self.taken..end]);
        self.taken = end;
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::Masked;

    #[tokio::test]
    async fn a_secret_is_masked_wherever_the_reads_cut_it() {
        let text = b"a SECRET\nSECRETSECRET SECRE\nSEC";
        for cut in 0..text.len() {
            let mut masked = String::new();
            Masked::new(text[..cut].chain(&text[cut..]), "SECRET").read_to_string(&mut masked).await.unwrap();
            assert_eq!(masked, "a ******\n************ SECRE\nSEC", "cut at {cut}");
        }
    }
}
