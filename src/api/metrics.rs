//! `GET /metrics`, for Prometheus. Gauges are read from the database, so every replica reports the same.

use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use bigdecimal::ToPrimitive;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::extract::Caller;
use super::{ApiError, App};
use crate::principal::Role;
use crate::relay::{Relay, RelayError, label_value};
use crate::store::Backlog;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn scrape(State(app): State<App>, caller: Caller) -> Result<impl IntoResponse, ApiError> {
    caller.require(&[Role::Monitor, Role::Auditor])?;
    let mut registry = Registry::with_prefix("signoff");
    of_database(&mut registry, &app.relay).await?;
    of_budgets(&mut registry, &app.relay).await?;
    of_streams(&mut registry, &app).await?;
    of_process(&mut registry, &app);
    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

async fn of_database(registry: &mut Registry, relay: &Relay) -> Result<(), RelayError> {
    let head = relay.history.head().await?;
    let pending = relay.requests.backlog().await?;
    let owed = relay.outbox.backlogs().await?;
    let age = |backlog: Backlog| backlog.oldest.map_or(0, |oldest| (relay.now() - oldest).0.max(0) / 1000);
    for (name, help, value) in [
        ("stored_requests", "Requests ever made", head.number),
        ("history_events", "Events in the history", head.seq),
        ("pending_requests", "Requests that wait for people", pending.count),
        ("pending_oldest_age_seconds", "How long the oldest pending request has waited", age(pending)),
        ("outbox_unreadable", "Messages that this version cannot read, and skips", owed.unreadable.count),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }

    let (depths, ages) = (Family::<_, Gauge>::default(), Family::<_, Gauge>::default());
    for (kind, backlog) in [("chat", owed.chat), ("webhook", owed.webhooks)] {
        depths.get_or_create(&[("kind", kind)]).set(backlog.count);
        ages.get_or_create(&[("kind", kind)]).set(age(backlog));
    }
    registry.register("outbox_depth", "Messages still to be sent", depths);
    registry.register("outbox_oldest_age_seconds", "How long the oldest of them has waited", ages);
    Ok(())
}

async fn of_budgets(registry: &mut Registry, relay: &Relay) -> Result<(), RelayError> {
    let [used, max] = [(); 2].map(|()| Family::<_, Gauge<f64, AtomicU64>>::default());
    for budget in relay.requests.budget_use().await? {
        let labels = [("rule", label_value(&budget.rule)), ("budget", label_value(&budget.budget))];
        used.get_or_create(&labels).set(budget.used.0.to_f64().unwrap_or(f64::MAX));
        max.get_or_create(&labels).set(budget.max.0.to_f64().unwrap_or(f64::MAX));
    }
    registry.register("budget_used", "What the window of a budget without `per` holds now", used);
    registry.register("budget_max", "The most that it may hold", max);
    Ok(())
}

async fn of_streams(registry: &mut Registry, app: &App) -> Result<(), RelayError> {
    let [unsent, ages, failing] = [(); 3].map(|()| Family::<_, Gauge>::default());
    for name in app.streams.iter() {
        let status = app.relay.stream_status(name).await?;
        let labels = [("stream", name.clone())];
        unsent.get_or_create(&labels).set(status.unsent);
        ages.get_or_create(&labels).set(status.oldest_age.0 / 1000);
        failing.get_or_create(&labels).set(i64::from(status.failure.is_some()));
    }
    registry.register("stream_unsent_events", "Events that the receiver has yet to accept", unsent);
    registry.register("stream_oldest_age_seconds", "How long ago the oldest of them happened", ages);
    registry.register("stream_failing", "1 if the last attempt to send them failed", failing);
    Ok(())
}

fn of_process(registry: &mut Registry, app: &App) {
    let metrics = app.relay.metrics.clone();
    registry.register(
        "time_to_decide_seconds",
        "From a request to the review that ends it",
        metrics.time_to_decide,
    );
    registry.register(
        "refused_presses",
        "Presses and other reviews that did not count",
        metrics.refused_reviews,
    );
    registry.register("reload_failures", "Reloads that kept the old rules", metrics.failed_reloads);
    registry.register(
        "last_reload_failed",
        "1 if the last reload kept the old rules",
        metrics.last_reload_failed,
    );

    for (name, help, counts) in [
        ("budget_approvals", "Requests that a rule approved within its budgets", metrics.budget_approvals),
        ("budget_overruns", "Requests that a budget sent to people", metrics.budget_overruns),
        ("grants_given", "Grants that reviewers gave", metrics.grants_given),
        ("grant_uses", "Requests that a grant approved", metrics.grant_uses),
    ] {
        registry.register(name, help, counts);
    }

    for platform in app.chat.platforms() {
        let errors = Family::<_, Counter>::default();
        for kind in platform.errors().list() {
            errors
                .get_or_create(&[("method", kind.method.to_owned()), ("error", kind.error)])
                .inc_by(kind.count);
        }
        let info = platform.info();
        registry.register(
            format!("{}_errors", info.name),
            format!("Calls to {} that failed", info.title),
            errors,
        );
    }
    registry.register("waiters", "Long polls that are waiting", ConstGauge::new(app.relay.waiters.count()));
    let ages = Family::<_, Gauge>::default();
    for (worker, age) in app.relay.database.heartbeats().ages() {
        ages.get_or_create(&[("worker", worker.to_string())]).set(age.as_secs() as i64);
    }
    registry.register("worker_stalled_seconds", "Time since the worker last finished a round", ages);
    let writes = ConstGauge::new(app.relay.database.writes_in_progress() as i64);
    registry.register("writes_in_progress", "Changes that wait for their turn, or for their commit", writes);
    let is_writable = i64::from(!app.relay.database.last_write_failed());
    registry.register("database_writable", "0 if the last write failed", ConstGauge::new(is_writable));
}
