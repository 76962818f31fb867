//! Asks the API server who a caller is, and whether they may get a path.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};
use tokio::time::{Interval, MissedTickBehavior};

use crate::api::{Api, Error, JsonCollection, RetryLog, Verb, within};
use crate::program::connect::{Connection, Pings, Session};

/// As in kube-controller-manager.
const VERDICT_LIFE: Duration = Duration::from_secs(10);
/// Well within a scrape's usual 10 s.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);
/// While the API server is away, a yes holds this long, since the metrics are what tells of that.
const OUTAGE_GRACE: Duration = Duration::from_secs(600);
/// Strangers wait in line, so that they cannot flood the API server through us. Each holds a connection, of which there
/// are few enough that the line takes under 3 s.
const REVIEW_SPACING: Duration = Duration::from_millis(10);
const MOST_CALLERS: usize = 256;

/// A status and its cause.
type Denial = (StatusCode, &'static str);

#[derive(Clone, Debug)]
pub struct Delegation {
    /// Without one, our own credentials are used.
    pub authentication_kubeconfig: Option<PathBuf>,
    pub authorization_kubeconfig: Option<PathBuf>,
    /// One that ends in `*` stands for all that begin so.
    pub open_paths: Vec<String>,
}

pub struct Guard {
    authenticator: Api,
    authorizer: Api,
    open_paths: Vec<String>,
    verdicts: Mutex<Verdicts>,
    line: tokio::sync::Mutex<Interval>,
    retry_log: Mutex<RetryLog>,
}

/// A token and a path.
type Caller = (String, String);

/// The latest verdicts. Denials are kept apart, so that no number of them pushes out a caller who is allowed.
#[derive(Default)]
struct Verdicts {
    allowed: HashMap<Caller, Instant>,
    /// By hash, since anyone can send long tokens.
    denied: HashMap<u64, (Instant, Denial)>,
    hasher: RandomState,
}

impl Verdicts {
    fn fresh(&self, caller: &Caller) -> Option<Result<(), Denial>> {
        if self.allowed_at(caller).is_some_and(|at| at.elapsed() < VERDICT_LIFE) {
            return Some(Ok(()));
        }
        let &(at, denial) = self.denied.get(&self.hasher.hash_one(caller))?;
        (at.elapsed() < VERDICT_LIFE).then_some(Err(denial))
    }

    fn allowed_at(&self, caller: &Caller) -> Option<Instant> {
        self.allowed.get(caller).copied()
    }

    fn record(&mut self, caller: Caller, verdict: Result<(), Denial>) {
        self.allowed.remove(&caller);
        match verdict {
            Ok(()) => {
                if self.allowed.len() >= MOST_CALLERS {
                    self.allowed.clear();
                }
                self.allowed.insert(caller, Instant::now());
            }
            Err(denial) => {
                if self.denied.len() >= MOST_CALLERS {
                    self.denied.clear();
                }
                self.denied.insert(self.hasher.hash_one(&caller), (Instant::now(), denial));
            }
        }
    }
}

impl Guard {
    pub async fn new(settings: &Delegation, own: &Api) -> anyhow::Result<Self> {
        let connect = async |kubeconfig: &Option<PathBuf>| {
            if kubeconfig.is_none() {
                return anyhow::Ok(own.clone());
            }
            let connection = Connection { kubeconfig: kubeconfig.clone(), ..Connection::default() };
            Ok(Api::new(Session::new(&connection, Pings::default(), None).await?))
        };
        let mut line = tokio::time::interval(REVIEW_SPACING);
        line.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            authenticator: connect(&settings.authentication_kubeconfig).await?,
            authorizer: connect(&settings.authorization_kubeconfig).await?,
            open_paths: settings.open_paths.clone(),
            verdicts: Mutex::default(),
            line: line.into(),
            retry_log: Mutex::default(),
        })
    }

    /// Whether a route needs no token.
    pub fn is_open(&self, path: &str) -> bool {
        let opens =
            |open: &String| open.strip_suffix('*').map_or(open == path, |prefix| path.starts_with(prefix));
        self.open_paths.iter().any(opens)
    }

    pub async fn admit(&self, path: &str, headers: &HeaderMap) -> Result<(), Denial> {
        if self.is_open(path) {
            return Ok(());
        }
        let credentials =
            headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let token = bearer.ok_or((StatusCode::UNAUTHORIZED, "send a bearer token"))?.1.trim();
        let caller = (token.to_owned(), path.to_owned());
        if let Some(verdict) = self.verdicts().fresh(&caller) {
            return verdict;
        }
        let last_allowed = self.verdicts().allowed_at(&caller);
        if last_allowed.is_none() {
            let mut line = self.line.lock().await;
            // The same caller may have been ahead in the line.
            if let Some(verdict) = self.verdicts().fresh(&caller) {
                return verdict;
            }
            line.tick().await;
        }
        let verdict = match within(REVIEW_TIMEOUT, self.review(token, path)).await {
            Ok(verdict) => verdict,
            Err(error)
                if !error.is_permission_denied()
                    && last_allowed.is_some_and(|at| at.elapsed() < OUTAGE_GRACE) =>
            {
                return Ok(());
            }
            Err(error) => {
                let mut log = self.retry_log.lock().unwrap_or_else(PoisonError::into_inner);
                log.report(
                    &self.authenticator,
                    "reviews for --secure-port, which need system:auth-delegator",
                    &error,
                );
                return Err((StatusCode::SERVICE_UNAVAILABLE, "the API server did not review the token"));
            }
        };
        self.verdicts().record(caller, verdict);
        verdict
    }

    fn verdicts(&self) -> MutexGuard<'_, Verdicts> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn review(&self, token: &str, path: &str) -> Result<Result<(), Denial>, Error> {
        let identity =
            create(&self.authenticator, "authentication", "tokenreviews", json!({ "token": token })).await?;
        if identity["authenticated"] != true {
            return Ok(Err((StatusCode::UNAUTHORIZED, "the token is not valid")));
        }
        let user = &identity["user"];
        let question = json!({
            "user": user["username"],
            "uid": user["uid"],
            "groups": user["groups"],
            "extra": user["extra"],
            "nonResourceAttributes": { "path": path, "verb": "get" },
        });
        let answer = create(&self.authorizer, "authorization", "subjectaccessreviews", question).await?;
        Ok(if answer["allowed"] == true {
            Ok(())
        } else {
            Err((StatusCode::FORBIDDEN, "RBAC does not let you get this path"))
        })
    }
}

/// Creates a review, and returns its status.
async fn create(api: &Api, group: &str, resource: &'static str, spec: Value) -> Result<Value, Error> {
    let call = JsonCollection::new(&format!("{group}.k8s.io/v1"), resource, None).call(Verb::Create, &[]);
    let review: Value =
        serde_json::from_slice(&api.fetch(&call.with_body(json!({ "spec": spec }).to_string())).await?)?;
    Ok(review["status"].clone())
}
