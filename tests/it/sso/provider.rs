//! A stand-in for an OpenID provider. It checks the client's side of the code flow, and can be made to lie.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use parking_lot::{Mutex, MutexGuard};
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair,
    RsaPublicKeyComponents,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use url::{Url, form_urlencoded};

pub const CLIENT_ID: &str = "signoff-console";
/// It has characters that the client must encode.
pub const SECRET: &str = "hush+hush:100%";
const BASIC_CREDENTIALS: &str = "signoff-console:hush%2Bhush%3A100%25";

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub struct Provider {
    pub issuer: String,
    state: Arc<Mutex<Behaviour>>,
}

pub struct Behaviour {
    pub is_down: bool,
    /// These replace fields of the discovery document, of the ID token's header, and of its claims.
    pub metadata: Value,
    pub header: Value,
    pub claims: Value,
    pub user_info: Value,
    /// Whether to sign with a key that is not published.
    pub forges: bool,
    /// The query of each authorization request, by the code that it got.
    pub codes: HashMap<String, Fields>,
    pub curve_key: EcdsaKeyPair,
}

pub fn new_curve_key() -> EcdsaKeyPair {
    let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
    let der = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
    EcdsaKeyPair::from_pkcs8(algorithm, der.as_ref(), &random).unwrap()
}

fn rsa_key(is_published: bool) -> RsaKeyPair {
    let der: &[u8] = match is_published {
        true => include_bytes!("../teams/standin/first-test-key.der"),
        false => include_bytes!("../teams/standin/second-test-key.der"),
    };
    RsaKeyPair::from_pkcs8(der).unwrap()
}

/// A field that `changes` sets to null is left out.
pub fn merged(mut base: Value, changes: &Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    base
}

fn fields(text: &str) -> Fields {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

impl Provider {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let behaviour = Behaviour {
            is_down: false,
            metadata: Value::Null,
            header: Value::Null,
            claims: Value::Null,
            user_info: Value::Null,
            forges: false,
            codes: HashMap::new(),
            curve_key: new_curve_key(),
        };
        let issuer = format!("http://{}/realm", listener.local_addr().unwrap());
        let provider = Self { issuer, state: Arc::new(Mutex::new(behaviour)) };
        let routes = Router::new()
            .route("/realm/.well-known/openid-configuration", get(discovery))
            .route("/realm/authorize", get(authorize))
            .route("/realm/token", post(token))
            .route("/realm/keys", get(keys))
            .route("/realm/me", get(user_info))
            .with_state(provider.clone());
        tokio::spawn(async move { axum::serve(listener, routes).await });
        provider
    }

    pub fn behaviour(&self) -> MutexGuard<'_, Behaviour> {
        self.state.lock()
    }

    fn id_token(&self, nonce: &str) -> String {
        let (state, now) = (self.behaviour(), jiff::Timestamp::now().as_second());
        let header = merged(json!({"alg": "RS256", "kid": "rsa"}), &state.header);
        let claims =
            json!({"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": nonce});
        let claims = merged(claims, &state.claims);
        let message = [&header, &claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let (random, mut signature) = (SystemRandom::new(), Vec::new());
        if header["alg"] == "ES256" {
            let stranger = new_curve_key();
            let key = if state.forges { &stranger } else { &state.curve_key };
            signature.extend_from_slice(key.sign(&random, message.as_bytes()).unwrap().as_ref());
        } else if header["alg"] != "none" {
            let key = rsa_key(!state.forges);
            signature.resize(key.public().modulus_len(), 0);
            key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).unwrap();
        }
        format!("{message}.{}", BASE64.encode(signature))
    }
}

async fn discovery(State(provider): State<Provider>) -> Response {
    let (issuer, state) = (&provider.issuer, provider.behaviour());
    let document = json!({
        "issuer": issuer,
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "jwks_uri": format!("{issuer}/keys"),
        "userinfo_endpoint": format!("{issuer}/me"),
    });
    let status = if state.is_down { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
    (status, Json(merged(document, &state.metadata))).into_response()
}

async fn authorize(State(provider): State<Provider>, RawQuery(query): RawQuery) -> Redirect {
    let asked = fields(&query.unwrap());
    let named =
        ["response_type", "client_id", "code_challenge_method", "scope"].map(|name| asked[name].as_str());
    assert_eq!(named, ["code", CLIENT_ID, "S256", "openid email"]);
    let code = format!("code-{}", uuid::Uuid::new_v4());
    let back = Url::parse_with_params(&asked["redirect_uri"], [("code", &code), ("state", &asked["state"])]);
    provider.behaviour().codes.insert(code, asked);
    Redirect::to(back.unwrap().as_str())
}

async fn token(
    State(provider): State<Provider>,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let (sent, refuse) = (fields(&body), |status, code: &str| (status, Json(json!({"error": code}))));
    let basic = format!("Basic {}", BASE64_STANDARD.encode(BASIC_CREDENTIALS));
    let is_client = match provider.behaviour().metadata["token_endpoint_auth_methods_supported"].is_null() {
        true => headers.get("Authorization").is_some_and(|given| *given == basic),
        false => sent.get("client_secret").is_some_and(|given| given == SECRET),
    };
    if !is_client {
        return refuse(StatusCode::UNAUTHORIZED, "invalid_client");
    }
    let asked = provider.behaviour().codes.remove(&sent["code"]).filter(|asked| {
        sent["grant_type"] == "authorization_code"
            && sent["redirect_uri"] == asked["redirect_uri"]
            && BASE64.encode(Sha256::digest(&sent["code_verifier"])) == asked["code_challenge"]
    });
    let Some(asked) = asked else { return refuse(StatusCode::BAD_REQUEST, "invalid_grant") };
    (StatusCode::OK, Json(json!({"id_token": provider.id_token(&asked["nonce"]), "access_token": "access"})))
}

async fn keys(State(provider): State<Provider>) -> Json<Value> {
    let rsa = RsaPublicKeyComponents::<Vec<u8>>::from(rsa_key(true).public());
    let point = provider.behaviour().curve_key.public_key().as_ref().to_vec();
    let (x, y) = (BASE64.encode(&point[1..33]), BASE64.encode(&point[33..]));
    Json(json!({"keys": [
        {"kid": "other", "kty": "OKP", "crv": "Ed25519", "x": x},
        {"kid": "rsa", "kty": "RSA", "use": "sig", "n": BASE64.encode(rsa.n), "e": BASE64.encode(rsa.e)},
        {"kid": "curve", "kty": "EC", "crv": "P-256", "x": x, "y": y},
    ]}))
}

async fn user_info(State(provider): State<Provider>, headers: HeaderMap) -> Json<Value> {
    assert_eq!(headers["Authorization"], "Bearer access");
    let state = provider.behaviour();
    Json(merged(json!({"sub": state.claims["sub"]}), &state.user_info))
}
