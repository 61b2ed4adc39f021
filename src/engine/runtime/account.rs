//! Charges the CPU time of threads to the nodes of a plan.
//!
//! A thread works for one node at a time: the innermost that it is polling. A task that an operator
//! spawns works for that operator's node.

#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use std::any::Any;
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use cpu_time::ThreadTime;
use datafusion::common::Result;
use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::Count;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};

use super::custom::{Batches, Body, Custom, Exec};

thread_local! {
    /// The account that this thread works for, and its clock when that last changed.
    static CURRENT: RefCell<(Option<Account>, Duration)> =
        const { RefCell::new((None, Duration::ZERO)) };
}

/// Takes CPU time of one node.
#[derive(Clone)]
pub(crate) struct Account {
    pub node: usize,
    pub nanos: Count,
}

impl Account {
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(|(account, _)| account.clone())
    }

    /// Makes the engine's tasks inherit accounts. It holds for the whole process, so it is not for
    /// that of an application.
    pub fn follow_tasks() {
        _ = set_join_set_tracer(&Inherit);
    }

    /// Charges `work`, less what other accounts take inside it.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Account>);
        impl Drop for Restore {
            fn drop(&mut self) {
                switch(self.0.take());
            }
        }
        let _outer = Restore(switch(Some(self.clone())));
        work()
    }

    pub async fn future<F: Future>(self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|context| self.during(|| future.as_mut().poll(context))).await
    }

    pub fn operator(self, exec: Exec) -> Exec {
        Custom::exec("Account", exec.properties().clone(), vec![exec], self)
    }
}

/// Settles with the account that the thread has worked for, and gives it.
fn switch(next: Option<Account>) -> Option<Account> {
    let now = ThreadTime::now().as_duration();
    let (last, since) = CURRENT.replace((next, now));
    last.inspect(|last| last.nanos.add(now.saturating_sub(since).as_nanos() as usize))
}

impl Body for Account {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let (mut batches, own) =
            (self.during(|| inputs[0].execute(stream, context))?, self.clone());
        Ok(stream::poll_fn(move |context| own.during(|| batches.poll_next_unpin(context))).boxed())
    }
}

struct Inherit;

type Output = Box<dyn Any + Send>;
type Block = Box<dyn FnOnce() -> Output + Send>;

impl JoinSetTracer for Inherit {
    fn trace_future(&self, future: BoxFuture<'static, Output>) -> BoxFuture<'static, Output> {
        match Account::current() {
            Some(account) => account.future(future).boxed(),
            None => future,
        }
    }

    fn trace_block(&self, block: Block) -> Block {
        match Account::current() {
            Some(account) => Box::new(move || account.during(block)),
            None => block,
        }
    }
}

#[cfg(test)]
mod tests {
    use datafusion::common::runtime::SpawnedTask;

    use super::*;

    const SPELL: Duration = Duration::from_millis(2);

    fn spin() {
        let start = ThreadTime::now();
        while start.elapsed() < SPELL {}
    }

    fn spent(account: &Account) -> Duration {
        Duration::from_nanos(account.nanos.value() as u64)
    }

    #[test]
    fn the_innermost_account_pays_and_nothing_is_charged_twice() {
        let [outer, inner] = [0, 1].map(|node| Account { node, nanos: Count::new() });
        let start = ThreadTime::now();
        outer.during(|| {
            inner.during(|| (spin(), spin()));
            spin();
        });
        assert!(spent(&outer) + spent(&inner) <= start.elapsed());
        assert!(spent(&outer) >= SPELL && spent(&inner) >= 2 * SPELL);
        assert!(Account::current().is_none());
    }

    #[tokio::test]
    async fn a_task_works_for_the_account_that_spawned_it() {
        Account::follow_tasks();
        let account = Account { node: 0, nanos: Count::new() };
        account.during(|| SpawnedTask::spawn(async { spin() })).await.unwrap();
        account.during(|| SpawnedTask::spawn_blocking(spin)).await.unwrap();
        assert!(spent(&account) >= 2 * SPELL);
    }
}
