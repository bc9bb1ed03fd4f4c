//! Servers that hold one model. A request goes to the least busy, and to another if that one fails.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::endpoint::{Endpoint, Failure};
use super::identity::{PROBE, is_same_direction};
use crate::net;
use crate::notice::Notifier;

/// For each request that a server has at once, since it may take them in turn.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Once one server has answered the probe, the others have this long. A slower one is probed when it is first used.
const PROBE_GRACE: Duration = Duration::from_secs(1);
/// A server that stays down is then tried about every half minute.
const MOST_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Someone is waiting, and keywords can answer meanwhile. It does not queue behind passages.
    Query,
    /// Rate limits are by the minute, and a long run meets them again and again.
    Passages,
}

/// A server will not take these texts as they are, and says why.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub struct Pool {
    endpoints: Vec<Endpoint>,
    /// How many requests each server is given at once.
    requests: usize,
    members: Mutex<Vec<Member>>,
    changed: Notify,
    /// The first server to answer the probe, and its vector.
    reference: OnceLock<(usize, Vec<f32>)>,
    has_met_other_model: AtomicBool,
    notifier: Notifier,
}

/// What is known of one server.
#[derive(Default)]
struct Member {
    in_flight: usize,
    has_answered: bool,
    setback: Option<Setback>,
}

struct Setback {
    failure: Failure,
    /// How often it has been tried again since.
    retries: u32,
    rests_until: Instant,
}

/// A request's place at a server, which is given back however the request ends.
struct Slot<'a>(&'a Pool, usize);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.members()[self.1].in_flight -= 1;
        self.0.changed.notify_waiters();
    }
}

impl Purpose {
    /// How often a server is asked again, and the longest wait before that.
    fn patience(self) -> (u32, Duration) {
        match self {
            Self::Query => (2, Duration::from_secs(5)),
            Self::Passages => (5, Duration::from_secs(120)),
        }
    }

    fn waits_for(self, setback: &Setback, now: Instant) -> bool {
        let (retries, longest_wait) = self.patience();
        setback.retries < retries
            && setback.rests_until <= now + longest_wait
            && (self == Self::Passages || matches!(setback.failure, Failure::Busy(..)))
    }
}

impl Pool {
    /// Refuses servers that differ in their model. One that is down is left for later.
    pub async fn connect(endpoints: Vec<Endpoint>, requests: usize, notifier: Notifier) -> Result<Self> {
        let members = Mutex::new(endpoints.iter().map(|_| Member::default()).collect());
        let pool = Self {
            endpoints,
            requests,
            members,
            changed: Notify::new(),
            reference: OnceLock::new(),
            has_met_other_model: AtomicBool::default(),
            notifier,
        };
        pool.verify_all().await?;
        if pool.reference.get().is_none() {
            pool.embed(&[], Purpose::Query).await?;
        }
        Ok(pool)
    }

    /// Its model's vector for the probe.
    pub fn reference(&self) -> &[f32] {
        self.reference.get().map_or(&[], |(_, vector)| vector)
    }

    pub fn has_met_other_model(&self) -> bool {
        self.has_met_other_model.load(Ordering::Relaxed)
    }

    pub fn servers(&self) -> usize {
        self.endpoints.len()
    }

    /// How many requests can be in flight.
    pub fn capacity(&self) -> usize {
        self.requests * self.servers()
    }

    pub async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>> {
        let mut last_error = String::new();
        // A server's own count starts again at each success, which would not end a request that fails alone.
        for _ in 0..(purpose.patience().0 as usize + 1) * self.servers() {
            let slot = self.next_slot(purpose).await?;
            match self.ask(slot.1, texts).await {
                Ok(vectors) => return Ok(vectors),
                Err(failure) => {
                    last_error = self.describe(slot.1, &failure);
                    self.set_back(slot.1, failure)?;
                }
            }
        }
        bail!(last_error)
    }

    async fn verify_all(&self) -> Result<()> {
        let mut probes: FuturesUnordered<_> =
            (0..self.servers()).map(|server| async move { (server, self.ask(server, &[]).await) }).collect();
        let mut deadline = Instant::now() + 2 * TIMEOUT;
        while let Ok(Some((server, outcome))) = timeout_at(deadline, probes.next()).await {
            match outcome {
                Ok(_) => deadline = deadline.min(Instant::now() + PROBE_GRACE),
                Err(failure) => self.set_back(server, failure)?,
            }
        }
        Ok(())
    }

    /// The probe goes with every request, since a server may be given another model between any two.
    async fn ask(&self, server: usize, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        let (endpoint, probe) = (&self.endpoints[server], [PROBE.to_owned()]);
        let timeout = TIMEOUT * texts.len().clamp(1, self.requests) as u32;
        let mut vectors = match endpoint.embed(&[texts, &probe].concat(), timeout).await {
            Err(failure) if texts.is_empty() => return Err(failure.of_least_request()),
            // It may take one text at a time, or refuse everything.
            Err(Failure::Refused(_)) if texts.len() == 1 => {
                let alone = endpoint.embed(&probe, timeout).await.map_err(Failure::of_least_request)?;
                [endpoint.embed(texts, timeout).await?, alone].concat()
            }
            outcome => outcome?,
        };
        self.compare(server, vectors.pop().unwrap_or_default())?;
        if vectors.iter().any(|vector| vector.len() != self.reference().len()) {
            return Err(Failure::Final("its vectors differ in width".into()));
        }
        let member = &mut self.members()[server];
        member.has_answered = true;
        // A request that was on its way does not cut short a wait that the server has asked for since.
        member.setback.take_if(|setback| setback.rests_until <= Instant::now());
        Ok(vectors)
    }

    fn compare(&self, server: usize, vector: Vec<f32>) -> Result<(), Failure> {
        let (first, reference) = self.reference.get_or_init(|| (server, vector.clone()));
        if is_same_direction(reference, &vector) {
            return Ok(());
        }
        self.has_met_other_model.store(true, Ordering::Relaxed);
        let other = if *first == server { "it did before" } else { &self.endpoints[*first].shown };
        Err(Failure::Final(format!("it holds another model than {other}, and their vectors cannot be mixed")))
    }

    /// Rests a server that has failed. A failure that no wait would mend is the caller's too.
    fn set_back(&self, server: usize, failure: Failure) -> Result<()> {
        let (message, now) = (self.describe(server, &failure), Instant::now());
        let asked = match failure {
            Failure::Final(_) => bail!(message),
            Failure::Refused(_) => bail!(Refusal(message)),
            Failure::Busy(_, asked) => asked,
            Failure::Down(_) => None,
        };
        if self.servers() > 1 && matches!(failure, Failure::Down(_)) {
            self.notifier
                .warn(format!("{} does not answer; trying the other servers", self.endpoints[server].shown));
        }
        let member = &mut self.members()[server];
        // Requests that were in flight together fail together, which counts once.
        let (retries, earliest) = member.setback.as_ref().map_or((0, now), |earlier| {
            (earlier.retries + u32::from(earlier.rests_until <= now), earlier.rests_until)
        });
        let wait = asked.unwrap_or_else(|| net::backoff(retries.min(MOST_DOUBLINGS)));
        let rests_until = earliest.max(now + wait.min(Duration::from_secs(24 * 3600)));
        member.setback = Some(Setback { failure, retries, rests_until });
        Ok(())
    }

    /// Waits for room at a server, unless none is worth waiting for.
    async fn next_slot(&self, purpose: Purpose) -> Result<Slot<'_>> {
        loop {
            let (changed, now) = (self.changed.notified(), Instant::now());
            let wakes_at = {
                let mut members = self.members();
                // A server that has failed gets one request, until that succeeds.
                let has_room = |member: &Member| match &member.setback {
                    Some(setback) => {
                        setback.rests_until <= now && (member.in_flight == 0 || purpose == Purpose::Query)
                    }
                    None => member.in_flight < self.requests || purpose == Purpose::Query,
                };
                let free = members.iter_mut().enumerate().filter(|(_, member)| has_room(member));
                let load =
                    |member: &Member| (member.setback.is_some(), !member.has_answered, member.in_flight);
                if let Some((server, member)) = free.min_by_key(|(_, member)| load(member)) {
                    member.in_flight += 1;
                    return Ok(Slot(self, server));
                }
                let is_hopeless = |member: &&Member| {
                    // One whose rest is over is being tried by another request.
                    let is_resting = |setback: &&Setback| setback.rests_until > now;
                    member
                        .setback
                        .as_ref()
                        .filter(is_resting)
                        .is_some_and(|setback| !purpose.waits_for(setback, now))
                };
                let setbacks = members.iter().filter_map(|member| member.setback.as_ref());
                if members.iter().filter(is_hopeless).count() == members.len() {
                    let causes =
                        setbacks.enumerate().map(|(server, setback)| self.describe(server, &setback.failure));
                    return Err(anyhow!(causes.collect::<Vec<_>>().join("; ")));
                }
                setbacks.map(|setback| setback.rests_until).filter(|&end| end > now).min()
            };
            let _ = timeout_at(wakes_at.unwrap_or(now + TIMEOUT), changed).await;
        }
    }

    fn describe(&self, server: usize, failure: &Failure) -> String {
        format!("cannot embed at {}: {}", self.endpoints[server].shown, failure.cause())
    }

    fn members(&self) -> MutexGuard<'_, Vec<Member>> {
        self.members.lock()
    }
}
