//! The two requests that belong to the client, not to a session.

use futures::future::BoxFuture;

use crate::protocol::{
    AttestationGenerateParams, AttestationGenerateResponse, ChatgptAuthTokensRefreshParams,
    ChatgptAuthTokensRefreshResponse,
};

/// Answers Codex's requests for credentials, in an application that manages the sign-in itself.
///
/// `None`, which is what both methods give by default, refuses the request. So does a client with no such handler.
pub trait Credentials: Send + Sync + 'static {
    /// Gives fresh ChatGPT tokens in place of ones that the application supplied and the provider has refused.
    fn refresh_tokens(
        &self,
        _params: ChatgptAuthTokensRefreshParams,
    ) -> BoxFuture<'_, Option<ChatgptAuthTokensRefreshResponse>> {
        Box::pin(async { None })
    }

    /// Gives a client attestation token.
    fn attest(&self, _params: AttestationGenerateParams) -> BoxFuture<'_, Option<AttestationGenerateResponse>> {
        Box::pin(async { None })
    }
}
