//! The two ends of a request for rows between processes. Both pace the answer to their link, and
//! the sender charges its work to the exchange that asks.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use http_body_util::{BodyStream, StreamBody};
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::server::NamedService;
use tonic::transport::Channel;

use super::link::{Lane, Link, carry};
use crate::engine::runtime::account::Account;
use crate::engine::runtime::query::Query;

/// The id of the exchange that asks.
const NODE: &str = "exchequer-node";
/// Present if the answer passes through links.
const PACED: &str = "exchequer-paced";

type Answer<E> = BoxFuture<'static, Result<Response<Body>, E>>;

#[derive(Clone)]
pub(super) struct Receiver {
    pub channel: Channel,
    pub link: Option<Arc<Link>>,
}

impl Service<Request<Body>> for Receiver {
    type Response = Response<Body>;
    type Error = tonic::transport::Error;
    type Future = Answer<Self::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let link = self.link.clone().filter(|_| request.uri().path().ends_with("/ExecuteTask"));
        if link.is_some() {
            request.headers_mut().insert(PACED, 1.into());
        }
        if let Some(account) = Account::current() {
            request.headers_mut().insert(NODE, account.node.into());
        }
        let answer = self.channel.call(request);
        async move { Ok(paced(answer.await?, link, |link| &link.receiving)) }.boxed()
    }
}

/// Finds a worker's part of the query that a request belongs to.
pub(super) type Find = dyn Fn(&HeaderMap) -> Option<(Arc<Query>, Option<Arc<Link>>)> + Send + Sync;

#[derive(Clone)]
pub(super) struct Sender<S> {
    pub service: S,
    pub find: Arc<Find>,
}

impl<S: NamedService> NamedService for Sender<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<Request<Body>> for Sender<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>,
    S::Future: Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Answer<Infallible>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let headers = request.headers();
        let node = headers.get(NODE).and_then(|node| node.to_str().ok()?.parse().ok());
        let is_paced = headers.contains_key(PACED);
        let (query, link) =
            (is_paced || node.is_some()).then(|| (self.find)(headers)).flatten().unzip();
        let answer = self.service.call(request);
        Box::pin(async move {
            let answer = match query.as_ref().zip(node) {
                Some((query, node)) => query.meter.account(node).future(answer).await,
                None => answer.await,
            };
            Ok(paced(answer?, link.flatten().filter(|_| is_paced), |link| &link.sending))
        })
    }
}

fn paced(
    answer: Response<Body>,
    link: Option<Arc<Link>>,
    lane: fn(&Link) -> &Lane,
) -> Response<Body> {
    let Some(link) = link else { return answer };
    answer.map(|body| {
        Body::new(StreamBody::new(BodyStream::new(body).and_then(move |frame| {
            let link = link.clone();
            async move {
                carry(&[lane(&link)], frame.data_ref().map_or(0, |data| data.len())).await;
                Ok(frame)
            }
        })))
    })
}
