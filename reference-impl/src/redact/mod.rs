//! A streaming redactor: bytes in, bytes out, with every secret masked.
//!
//! Compile [`Secrets`] once and share them. Mask a whole text with
//! [`Secrets::mask`], or a stream with a [`Redactor`], a [`Writer`] or an
//! [`AsyncWriter`]. [`EnvFile`] gives the secrets of a `.env` file.
//!
//! ```
//! use scopecheck_reference::redact::{Encoding, Redactor, Secrets};
//!
//! let secrets = Secrets::builder().encodings(Encoding::ALL).build(["open sesame"]);
//! assert_eq!(secrets.mask_str("GET /?pw=open%20sesame"), "GET /?pw=[MASKED]");
//!
//! let mut redactor = Redactor::new(secrets);
//! let mut output = Vec::new();
//! redactor.push(b"say open ses", &mut output);
//! assert_eq!(output, b"say ");
//! redactor.push(b"ame twice", &mut output);
//! redactor.finish(&mut output);
//! assert_eq!(output, b"say [MASKED] twice");
//! ```
//!
//! Each run of bytes that lie in a secret becomes one sentinel, however the
//! secrets overlap and however the stream is cut. Only the possible start of a secret is held
//! back. Time is linear in the stream's length, and memory does not depend on it.

#[cfg(feature = "tokio")]
mod async_writer;
mod automaton;
mod cover;
mod cursor;
mod encoding;
mod env_file;
mod filter;
mod json;
mod ordinary;
mod parts;
mod quoting;
mod secrets;
mod sentinel;
mod setting;
mod stream;
mod table;
mod wrapped;
mod writer;

#[cfg(feature = "tokio")]
pub use async_writer::AsyncWriter;
pub use encoding::{Encoding, UnknownEncoding};
pub use env_file::{EnvEntry, EnvFile};
pub use secrets::{Builder, Secrets};
pub use sentinel::SENTINEL;
pub use stream::Redactor;
pub use writer::Writer;
