//! `/readyz` and `/metrics`.

use std::convert::Infallible;

use endpointslice_controller::{Figures, Health, Publishing};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

pub async fn serve(listener: TcpListener, publishing: Publishing) {
    while let Ok((stream, _)) = listener.accept().await {
        let publishing = publishing.clone();
        let service = service_fn(move |request: Request<_>| {
            let (status, text) = answer(request.uri().path(), &publishing);
            let mut response = Response::new(text);
            *response.status_mut() = status;
            std::future::ready(Ok::<_, Infallible>(response))
        });
        tokio::spawn(
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn answer(path: &str, publishing: &Publishing) -> (StatusCode, String) {
    match (path, publishing.health()) {
        ("/readyz", Health::Synced) => (StatusCode::OK, "ok\n".into()),
        ("/readyz", health) => (StatusCode::SERVICE_UNAVAILABLE, format!("{health:?}\n")),
        ("/metrics", _) => (StatusCode::OK, metrics(publishing.figures())),
        _ => (StatusCode::NOT_FOUND, String::new()),
    }
}

fn metrics(totals: Figures) -> String {
    let Figures { writes, repairs, retries, refusals, .. } = totals;
    let counters = [("writes", writes), ("repairs", repairs), ("retries", retries), ("refusals", refusals)];
    counters.map(|(name, count)| format!("machinepool_slice_{name}_total {count}\n")).concat()
}
