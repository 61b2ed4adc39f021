//! What a coordinator tells each task before its plan.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tonic::codegen::http::{HeaderMap, HeaderValue};

const HEADER: &str = "exchequer-ticket";

#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub query: u128,
    /// For a round of an adaptive run, the query that keeps rows from one round to the next.
    pub keeper: Option<u128>,
    /// If the plan is DataFusion's own, the options to run it with.
    pub baseline: Option<Vec<(String, String)>>,
    /// Bytes per worker.
    pub memory: Option<usize>,
    pub link_gbit: Option<f64>,
    /// In the whole cluster.
    pub streams: usize,
}

impl Ticket {
    pub fn to_headers(&self) -> HeaderMap {
        let json = serde_json::to_string(self).expect("a ticket has no map");
        let text = utf8_percent_encode(&json, NON_ALPHANUMERIC).to_string();
        let mut headers = HeaderMap::new();
        headers.insert(HEADER, HeaderValue::try_from(text).expect("the text is ASCII"));
        headers
    }

    pub fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let json = percent_decode(headers.get(HEADER)?.as_bytes());
        serde_json::from_slice(&json.collect::<Vec<_>>()).ok()
    }
}
