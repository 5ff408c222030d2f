//! A tokio writer that masks what passes through it.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::io::AsyncWrite;

use super::{Secrets, writer::Outbox};

/// [`Writer`](super::Writer), for tokio.
///
/// Shutting it down ends the stream and releases what was held back. Dropping it does not.
///
/// ```
/// use scopecheck_reference::redact::{AsyncWriter, Secrets};
/// use tokio::io::AsyncWriteExt;
///
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// let mut log = AsyncWriter::new(Vec::new(), Secrets::new(["hunter2"]));
/// log.write_all(b"hunt").await?;
/// log.write_all(b"er2 went hunt").await?;
/// log.shutdown().await?;
/// assert_eq!(log.into_inner(), b"[MASKED] went hunt");
/// # Ok::<(), std::io::Error>(())
/// # }).unwrap();
/// ```
#[derive(Debug)]
pub struct AsyncWriter<W> {
    inner: W,
    outbox: Outbox,
}

impl<W: AsyncWrite + Unpin> AsyncWriter<W> {
    /// Wraps `inner`. Use `Box::pin` on a writer that is not `Unpin`.
    pub fn new(inner: W, secrets: Secrets) -> Self {
        Self {
            inner,
            outbox: Outbox::new(secrets),
        }
    }

    /// See [`Redactor::add_secret`](super::Redactor::add_secret).
    pub fn add_secret(&mut self, secret: impl AsRef<[u8]>) {
        self.outbox.redactor.add_secret(secret);
    }

    /// The wrapped writer.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// Returns the wrapped writer. Shut down first, or what was held back is lost.
    pub fn into_inner(self) -> W {
        self.inner
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outbox.check()?;
        while let Some(unsent) = self.outbox.unsent() {
            let outcome = ready!(Pin::new(&mut self.inner).poll_write(cx, unsent));
            self.outbox.record(outcome)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for AsyncWriter<W> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        input: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(cx))?;
        let taken = self.outbox.take(input);
        if let Poll::Ready(Err(error)) = self.poll_send(cx) {
            self.outbox.late_error = Some(error);
        }
        Poll::Ready(Ok(taken))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outbox.close();
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
