//! Interactions that arrive by HTTP. Nothing in a body is read before its signature has been checked.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use ed25519_dalek::{Signature, VerifyingKey};
use serde_json::Value;

use super::inbound::{Inbound, tell};
use super::payload::Payload;
use crate::api::ApiError;
use crate::api::extract::read_up_to;
use crate::chat::model::Line;
use crate::time::Timestamp;

const MAX_BODY: usize = 1 << 20;
const MAX_SKEW_SECONDS: u64 = 300;
const WRONG: &str = "the signature does not match: check DISCORD_PUBLIC_KEY";
const STALE: &str = "the timestamp is more than five minutes from this machine's clock";

/// Without a public key, the route refuses everything.
pub fn router(inbound: Inbound) -> Router {
    Router::new().route("/discord/interactions", post(receive)).with_state(inbound)
}

async fn receive(State(inbound): State<Inbound>, request: Request) -> Result<Json<Value>, ApiError> {
    let body = read_signed(request, &inbound).await?;
    let payload: Payload = serde_json::from_slice(&body).map_err(|_| {
        ApiError::new(StatusCode::BAD_REQUEST, "invalid_request", "the body is not an interaction")
    })?;
    // The work is spawned, so that a caller who hangs up does not interrupt a review.
    let work = inbound.handler.clone().spawn(async move { inbound.handle(&payload).await });
    let failed = |_| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the interaction failed");
    let response = work.await.map_err(failed)?;
    Ok(Json(
        response.unwrap_or_else(|| {
            tell(Line::of("This is a repeat, or is not for signoff. It changed nothing."))
        }),
    ))
}

async fn read_signed(request: Request, inbound: &Inbound) -> Result<Vec<u8>, ApiError> {
    let unauthorized = |message: &str| ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message);
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let Some(key) = &inbound.discord.public_key else {
        return Err(unauthorized("HTTP interactions are off: DISCORD_PUBLIC_KEY is not set"));
    };
    let Some((timestamp, signature)) = header("x-signature-timestamp").zip(header("x-signature-ed25519"))
    else {
        return Err(unauthorized("the request is not signed"));
    };
    let body = read_up_to(MAX_BODY, body).await?;
    verify(key, timestamp, signature, &body, inbound.handler.now()).map_err(|error| {
        tracing::warn!(error, "an interaction was refused; Discord sends a few bad ones as a test");
        unauthorized(error)
    })?;
    Ok(body)
}

fn verify(
    key: &VerifyingKey,
    timestamp: &str,
    signature: &str,
    body: &[u8],
    now: Timestamp,
) -> Result<(), &'static str> {
    let signature = hex::decode(signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
    key.verify_strict(&[timestamp.as_bytes(), body].concat(), &signature.ok_or(WRONG)?).map_err(|_| WRONG)?;
    match timestamp.parse::<i64>() {
        Ok(sent) if sent.abs_diff(now.seconds()) <= MAX_SKEW_SECONDS => Ok(()),
        _ => Err(STALE),
    }
}

#[cfg(test)]
mod tests {
    use ed25519_dalek::SigningKey;

    use super::*;

    /// Discord's `discord-interactions` package accepts this, for the key whose seed is 32 bytes of 1.
    const SIGNATURE: &str = "9ef52e0980512fc86504213828935ead2d8ad69632af84e31aae7c0a1593a04f\
                             81779d871c1d68240dce56038c60788e51e59a6c3f14c72a4183c785b1e8b70e";

    #[test]
    fn a_signature_holds_for_five_minutes_either_way() {
        let key = SigningKey::from_bytes(&[1; 32]).verifying_key();
        for (skew, verdict) in
            [(0, Ok(())), (300, Ok(())), (-300, Ok(())), (301, Err(STALE)), (-301, Err(STALE))]
        {
            let now = Timestamp((1_700_000_000 + skew) * 1000);
            assert_eq!(verify(&key, "1700000000", SIGNATURE, br#"{"type":1}"#, now), verdict);
        }
    }
}
