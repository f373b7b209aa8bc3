//! The browser's view: a JSON API over `actions`, and the page that uses it.

mod api;
mod assets;
mod changes;
mod events;
mod guard;
mod reply;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use self::guard::Keys;
use crate::actions::Target;

use crate::error::{Code, Error, Result};
use crate::runtime;

const MAX_BODY_BYTES: usize = 64 << 10;

pub struct Dashboard {
    listener: TcpListener,
    app: Arc<App>,
}

/// What every request shares.
struct App {
    target: Target,
    keys: Keys,

    /// Each change shares it while it lasts.
    changing: RwLock<()>,

    cancel: CancellationToken,
}

impl Dashboard {
    /// Port 0 is any that is free.
    pub async fn listen(target: &Target, port: u16, cancel: CancellationToken) -> Result<Self> {
        target.each()?.iter().try_for_each(|each| each.open().map(drop))?;
        let bind = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
            Ok((listener.local_addr()?.port(), listener))
        };
        let (port, listener) = bind.await.map_err(|cause: std::io::Error| {
            let hint = "choose another with --port, or leave that out to take any free one";
            Error::new(Code::Io, format!("cannot listen on port {port}: {cause}"), hint)
        })?;
        let (target, keys) = (target.clone(), Keys::new(port));
        let app = App { target, keys, changing: RwLock::default(), cancel };
        Ok(Self { listener, app: Arc::new(app) })
    }

    /// It holds the token.
    pub fn url(&self) -> String {
        self.app.keys.url()
    }

    /// Until it is cancelled. That ends the gates of any change under way, which then finishes saving.
    pub async fn serve(self) {
        let routes = api::routes()
            .merge(changes::routes())
            .merge(events::routes())
            .merge(assets::routes())
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(self.app.clone());
        // Wrapped whole, so that the guard sees a request before any route is looked up.
        let guarded = Router::new()
            .fallback_service(routes)
            .layer(middleware::from_fn_with_state(self.app.clone(), guard::admit))
            .layer(middleware::map_response(reply::finish));
        self.app.cancel.run_until_cancelled(axum::serve(self.listener, guarded).into_future()).await;
        // Never given back, so that no change can begin while the process ends.
        std::mem::forget(self.app.changing.write().await);
    }
}

impl App {
    /// `name` is a request's choice of loop. A dashboard that was started for one loop shows no other.
    fn target(&self, name: Option<String>) -> Result<Target> {
        match (&self.target.name, name) {
            (Some(own), Some(other)) if *own != other => Err(Error::new(
                Code::Usage,
                format!("this dashboard shows only the loop `{own}`"),
                "start `nightloop serve` without --loop to see them all",
            )),
            (own, name) => Ok(self.target.named(name.or_else(|| own.clone()))),
        }
    }
}

/// Runs an action on a thread of its own, as actions block and cannot move between threads. It runs
/// to its end even if nobody waits for it any more.
async fn apart<T: Send + 'static>(action: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let thread = tokio::task::spawn_blocking(move || runtime::block_on(action()));
    thread.await.map_err(|cause| {
        let hint = "the terminal that runs `serve` may say more";
        Error::new(Code::Io, format!("the request could not be carried out: {cause}"), hint)
    })?
}
