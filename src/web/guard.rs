//! Who may come in. Other users of the machine, agents in the sandbox and other sites' pages can all
//! reach a loopback port, so nothing is answered without the token.

use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, HeaderName, ORIGIN, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::App;
use super::reply::refusal;
use crate::error::Error;
use crate::model::ids::digest;

pub struct Keys {
    port: u16,
    token: String,
    /// As `name=value`. A browser sends a cookie to every port of a host, so this one does not hold the
    /// token, and lets its bearer only look.
    cookie: String,
}

#[derive(Deserialize)]
struct InUrl {
    token: String,
}

impl Keys {
    pub fn new(port: u16) -> Self {
        let token = crate::random::hex::<24>();
        Self { port, cookie: format!("nightloop-{port}={}", digest(["cookie", &token])), token }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }
}

fn is(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

fn values(request: &Request, name: HeaderName) -> Vec<&str> {
    request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or_default()).collect()
}

/// Any port will do, as `ssh -L` may forward another to ours.
fn is_from_here(request: &Request) -> bool {
    let [host] = values(request, HOST)[..] else { return false };
    let is_loopback = |authority: Authority| {
        !host.contains('@')
            && ["127.0.0.1", "localhost", "[::1]"].iter().any(|name| authority.host().eq_ignore_ascii_case(name))
    };
    host.parse().is_ok_and(is_loopback)
        && values(request, ORIGIN).iter().all(|origin| origin.eq_ignore_ascii_case(&format!("http://{host}")))
}

pub async fn admit(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if !is_from_here(&request) {
        let error = Error::refused(
            "the request names another host or origin",
            "use the address that `nightloop serve` printed",
        );
        return refusal(StatusCode::FORBIDDEN, &error);
    }
    let Keys { token, cookie, .. } = &app.keys;
    let in_url = Query::<InUrl>::try_from_uri(request.uri()).is_ok_and(|query| is(token, &query.token));
    let as_bearer = (values(&request, AUTHORIZATION).iter().filter_map(|value| value.split_once(' ')))
        .any(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && is(token, given.trim()));
    let may_look = [Method::GET, Method::HEAD].contains(request.method())
        && values(&request, COOKIE).iter().flat_map(|line| line.split(';')).any(|given| is(cookie, given.trim()));
    if !(in_url || as_bearer || may_look) {
        let error = Error::refused(
            "the access token is missing or wrong",
            "open the whole address that `nightloop serve` printed; each start makes a new token",
        );
        return ([(WWW_AUTHENTICATE, "Bearer")], refusal(StatusCode::UNAUTHORIZED, &error)).into_response();
    }
    let remembered = in_url.then(|| (SET_COOKIE, format!("{cookie}; Path=/; HttpOnly; SameSite=Strict")));
    (AppendHeaders(remembered), next.run(request).await).into_response()
}
