//! Keeps out other sites, and the machine's other users. Whoever gets past this can run commands.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderName, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::sync::Semaphore;

const SHORTEST_TOKEN: usize = 16;
const MAX_REQUESTS: usize = 64;

/// Should the page ever take the model's text for markup, it still could not run or load anything.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub struct Guard {
    hosts: [String; 2],
    token: String,
    requests: Semaphore,
}

impl Guard {
    /// Makes up a token if there is none.
    pub fn new(port: u16, token: Option<String>) -> Result<Self, String> {
        let random = || getrandom::u64().map_err(|error| format!("can't make a token: {error}"));
        let token = match token {
            Some(token) => token,
            None => format!("{:016x}{:016x}", random()?, random()?),
        };
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(format!("CODEX_WEB_TOKEN must be at least {SHORTEST_TOKEN} letters and digits"));
        }
        let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{port}"));
        Ok(Self { hosts, token, requests: Semaphore::new(MAX_REQUESTS) })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Takes as long wherever a guess goes wrong.
    fn is_token(&self, given: &str) -> bool {
        let difference = given.bytes().zip(self.token.bytes()).fold(0, |found, (a, b)| found | (a ^ b));
        given.len() == self.token.len() && difference == 0
    }
}

/// Any site can point its own name at loopback, or have a browser send requests here. `Host` and `Origin` tell.
pub async fn site(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = text_of(&request, header::HOST).filter(|host| guard.hosts.iter().any(|own| own == host));
    let origin = request.headers().get(header::ORIGIN);
    if !host.is_some_and(|host| origin.is_none_or(|origin| *origin == format!("http://{host}"))) {
        return (StatusCode::FORBIDDEN, "this server answers only its own page").into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}

/// The token is no cookie, since a browser would send that to every port of this machine.
pub async fn token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let in_header = text_of(&request, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    // An `EventSource` can't set headers.
    let in_query = request.uri().query().and_then(|query| query.strip_prefix("token="));
    if !in_header.or(in_query).is_some_and(|given| guard.is_token(given)) {
        return (StatusCode::UNAUTHORIZED, "open the link that the server printed when it started").into_response();
    }
    match guard.requests.try_acquire() {
        Ok(_permit) => next.run(request).await,
        Err(_) => (StatusCode::TOO_MANY_REQUESTS, "too many requests at once; try again").into_response(),
    }
}

fn text_of(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name)?.to_str().ok()
}
