//! Messages to and from a recipe's helpers inside the runtime, such as a chat plugin.
//!
//! A helper reports with `POST /reports`, and waits for its next order with `GET /orders/NAME`.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Notify;

use super::{Bell, lock};

/// Every report so far, in order, and the orders that have not been fetched.
pub(crate) struct Mail<E>(Arc<Shared<E>>);

struct Shared<E> {
    reports: Mutex<Vec<E>>,
    orders: Mutex<HashMap<String, VecDeque<Value>>>,
    ordered: Notify,
    bell: Arc<Bell>,
}

impl<E> Clone for Mail<E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<E: DeserializeOwned + Send + 'static> Mail<E> {
    pub(super) fn new(bell: Arc<Bell>) -> Self {
        Self(Arc::new(Shared {
            reports: Mutex::default(),
            orders: Mutex::default(),
            ordered: Notify::new(),
            bell,
        }))
    }

    pub(super) fn routes(&self) -> Router {
        let receive = async |State(mail): State<Self>, Json(report)| mail.report(report);
        Router::new()
            .route("/reports", post(receive))
            .route("/orders/{helper}", get(Self::next_order))
            .with_state(self.clone())
    }

    /// Leaves an order for the helper of that name.
    pub(crate) fn order(&self, helper: &str, order: Value) {
        let mut orders = lock(&self.0.orders);
        orders.entry(helper.into()).or_default().push_back(order);
        self.0.ordered.notify_waiters();
    }

    pub(crate) fn report(&self, report: E) {
        lock(&self.0.reports).push(report);
        self.0.bell.ring();
    }

    /// The place of the next report.
    pub(crate) fn cursor(&self) -> usize {
        lock(&self.0.reports).len()
    }

    /// What `pick` takes from each report from `cursor` on.
    pub(crate) fn since<T>(&self, cursor: usize, pick: impl FnMut(&E) -> Option<T>) -> Vec<T> {
        let reports = lock(&self.0.reports);
        reports.iter().skip(cursor).filter_map(pick).collect()
    }

    /// Whether any report from `cursor` on is `wanted`.
    pub(crate) fn has(&self, cursor: usize, wanted: impl FnMut(&E) -> bool) -> bool {
        lock(&self.0.reports).iter().skip(cursor).any(wanted)
    }

    async fn next_order(State(mail): State<Self>, Path(helper): Path<String>) -> Json<Value> {
        loop {
            let ordered = mail.0.ordered.notified();
            let next = lock(&mail.0.orders)
                .get_mut(&helper)
                .and_then(VecDeque::pop_front);
            match next {
                Some(order) => return Json(order),
                None => ordered.await,
            }
        }
    }
}
