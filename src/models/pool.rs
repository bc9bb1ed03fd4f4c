//! One single-threaded copy of a model for each core, which is the fastest way to run int8.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex};

/// What all workers of one model may hold together.
const MEMORY_BUDGET: u64 = 1 << 30;

pub struct Pool<W> {
    size: usize,
    /// A slot for each worker that is not busy, empty until its worker is first needed.
    idle: Mutex<Vec<Option<W>>>,
    returned: Condvar,
    start: Box<dyn Fn() -> Result<W> + Send + Sync>,
}

impl<W: Send> Pool<W> {
    /// Starts one worker at once, so that a model that cannot run fails here.
    pub fn new(bytes_per_worker: u64, start: impl Fn() -> Result<W> + Send + Sync + 'static) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let size = cores.min((MEMORY_BUDGET / bytes_per_worker.max(1)).max(1) as usize);
        let idle = (1..size).map(|_| None).chain([Some(start()?)]).collect();
        Ok(Self { size, idle: Mutex::new(idle), returned: Condvar::new(), start: Box::new(start) })
    }

    /// Works on every item, on as many cores as there are, and keeps the items' order.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&mut W, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let next = AtomicUsize::new(0);
        let share = || -> Result<Vec<(usize, R)>> {
            let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let claimed = claims.map_while(|index| Some((index, items.get(index)?)));
            claimed.map(|(index, item)| Ok((index, self.with_worker(|worker| work(worker, item))?))).collect()
        };
        let mut results = std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.size.min(items.len())).map(|_| scope.spawn(share)).collect();
            let mut results = share()?;
            for other in others {
                results.extend(other.join().map_err(|_| anyhow!("a model's worker crashed"))??);
            }
            anyhow::Ok(results)
        })?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// A worker is held for one item only, so a query gets its turn during a long indexing run.
    pub fn with_worker<R>(&self, work: impl FnOnce(&mut W) -> Result<R>) -> Result<R> {
        let mut idle = self.idle.lock();
        self.returned.wait_while(&mut idle, |idle| idle.is_empty());
        let slot = idle.pop();
        drop(idle);
        let mut lease = Lease { pool: self, worker: slot.flatten() };
        match &mut lease.worker {
            Some(worker) => work(worker),
            empty => work(empty.insert((self.start)()?)),
        }
    }
}

struct Lease<'a, W> {
    pool: &'a Pool<W>,
    worker: Option<W>,
}

impl<W> Drop for Lease<'_, W> {
    fn drop(&mut self) {
        self.pool.idle.lock().push(self.worker.take());
        self.pool.returned.notify_one();
        std::thread::yield_now();
    }
}
