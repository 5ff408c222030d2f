//! Which scope the running code is in, and how a scope follows work that is handed on.

use std::{sync::Arc, thread};

use tokio::{runtime::Handle, sync::oneshot, task};

use crate::{Result, Runtime, error::Doing, scope::Scope};

tokio::task_local! {
    // Set only while a future is being polled, so a pooled thread keeps nothing.
    static BOUND: Option<Arc<Scope>>;
}

/// A way to hand work on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hop {
    /// A new task.
    Task,
    /// A new thread.
    Thread,
    /// A thread of the blocking pool.
    Pool,
}

impl Runtime {
    /// Does `work` somewhere else, in the current scope, and waits for it.
    ///
    /// Work that is handed to `tokio::spawn` directly has no scope.
    ///
    /// ```
    /// use scopecheck_reference::{Conversation, Hop, Launch, Opening, Runtime, names};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let runtime = Runtime::new(Launch::new(folder.path(), "main", std::env::vars()))?;
    /// let chat = runtime.begin("main", Opening::Chat(Conversation::new("ops", "ana")))?;
    /// let there = runtime.clone();
    /// let read = async move { there.session(names::USER) };
    /// let user = chat.enter(runtime.hop(Hop::Thread, read)).await?;
    /// assert_eq!(user.as_deref(), Some("ana"));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn hop<T: Send + 'static>(
        &self,
        hop: Hop,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let work = bind(self.parts().carry(hop), work);
        let handle = Handle::current();
        match hop {
            Hop::Task => task::spawn(work).await.doing("finish a task"),
            Hop::Pool => task::spawn_blocking(move || handle.block_on(work))
                .await
                .doing("finish on the pool"),
            Hop::Thread => {
                let (sender, receiver) = oneshot::channel();
                let thread = thread::Builder::new()
                    .spawn(move || drop(sender.send(handle.block_on(work))))
                    .doing("start a thread")?;
                let output = receiver.await.doing("finish on a thread");
                // Sending was the thread's last act, and a panic is already in `output`.
                let _ = thread.join();
                output
            }
        }
    }
}

pub(crate) fn bind<F: Future>(
    scope: Option<Arc<Scope>>,
    work: F,
) -> impl Future<Output = F::Output> {
    BOUND.scope(scope, work)
}

pub(crate) fn bound() -> Option<Arc<Scope>> {
    BOUND.try_with(Clone::clone).ok().flatten()
}
