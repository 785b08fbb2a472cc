//! HTTP on the loopback interface.
//!
//! Other users of the computer can reach that interface, and so can any page in the user's browser. So every address starts
//! with a random token. A request must also name the loopback interface as its host, and come from no other origin. The port
//! in those names may be any, since a tunnel can change it.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::json;

use super::dispatcher::Dispatcher;
use super::requests::Reply;
use crate::failure::{Failure, Result};

const MOST_REQUEST_BYTES: usize = 4 << 20;

macro_rules! page_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const PAGE_FILES: &[(&str, &str)] = page_files![
    "index.html",
    "style.css",
    "icon.svg",
    "api.js",
    "chooser.js",
    "controls.js",
    "dom.js",
    "error.js",
    "findings.js",
    "frames.js",
    "job.js",
    "levels.js",
    "live.js",
    "main.js",
    "pane.js",
    "picture.js",
    "profile.js",
    "refresh.js",
    "rendering.js",
    "slices.js",
    "state.js",
    "time.js"
];

const SAFETY_HEADERS: [(header::HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "default-src 'self'; base-uri 'none'; form-action 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
}

#[derive(Clone)]
struct Shared {
    token: Arc<str>,
    dispatcher: Arc<Dispatcher>,
}

impl Server {
    /// The port 0 is any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let refusal = |cause| {
            Failure::new(format!(
                "cannot listen on port {port}: {cause}. Choose another --port, or leave it out"
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(refusal)?;
        let port = listener.local_addr().map_err(refusal)?.port();
        let mut random = [0u8; 16];
        getrandom::fill(&mut random)
            .map_err(|cause| Failure::new(format!("the system gives no random numbers: {cause}")))?;
        Ok(Self { listener, port, token: format!("{:032x}", u128::from_le_bytes(random)) })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Answers requests until `is_over`.
    pub fn serve(self, dispatcher: Arc<Dispatcher>, is_over: impl Fn() -> bool) -> Result<()> {
        let failed = |cause| Failure::new(format!("the viewer cannot serve its page: {cause}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let router =
            Router::new().fallback(respond).with_state(Shared { token: self.token.into(), dispatcher });
        let served = runtime.block_on(async {
            self.listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(self.listener)?
                .tap_io(|stream| drop(stream.set_nodelay(true)));
            tokio::spawn(axum::serve(listener, router).into_future());
            while !is_over() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok(())
        });
        runtime.shutdown_background();
        served.map_err(failed)
    }
}

/// Whether a request names the loopback interface, and comes from no page of another origin.
fn is_local(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST).and_then(|host| host.to_str().ok()) else { return false };
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].contains(&name)
        && headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}

/// Compares in a time that does not tell how many letters are right.
fn is_token(given: &str, token: &str) -> bool {
    let difference =
        given.bytes().zip(token.bytes()).fold(0, |difference, (one, other)| difference | (one ^ other));
    given.len() == token.len() && std::hint::black_box(difference) == 0
}

async fn respond(State(shared): State<Shared>, request: Request) -> Response {
    let mut response = route(shared, request).await;
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn route(Shared { token, dispatcher }: Shared, request: Request) -> Response {
    let path = request.uri().path().trim_start_matches('/').to_owned();
    let (given, name) = path.split_once('/').unwrap_or_default();
    if !is_token(given, &token) || !is_local(request.headers()) {
        return (
            StatusCode::FORBIDDEN,
            "Open the whole address that kalpha view has printed, with its closing slash.\n",
        )
            .into_response();
    }
    match (request.method().clone(), name) {
        (Method::POST, "api") => {
            let body = axum::body::to_bytes(request.into_body(), MOST_REQUEST_BYTES).await;
            let parsed = body
                .map_err(|cause| cause.to_string())
                .and_then(|body| serde_json::from_slice(&body).map_err(|cause| cause.to_string()));
            let failed = |message: String| Reply::from(json!({ "error": message }));
            let reply = match parsed {
                Ok(request) => tokio::task::spawn_blocking(move || dispatcher.answer(request))
                    .await
                    .unwrap_or_else(|cause| {
                        failed(format!("kalpha has failed within itself: {cause}. Please report that"))
                    }),
                Err(cause) => failed(format!("the request is not understood: {cause}. Load the page again")),
            };
            let parts = [Bytes::from(reply.lead()), Bytes::from_owner(reply.values)];
            let length = parts.iter().map(Bytes::len).sum::<usize>().to_string();
            let body =
                Body::from_stream(futures_util::stream::iter(parts.map(Ok::<_, std::convert::Infallible>)));
            ([(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_LENGTH, &length)], body)
                .into_response()
        }
        (Method::GET, name) => page_file(if name.is_empty() { "index.html" } else { name }),
        _ => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

fn page_file(name: &str) -> Response {
    let Some(&(_, text)) = PAGE_FILES.iter().find(|(own, _)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    ([(header::CONTENT_TYPE, kind)], text).into_response()
}
