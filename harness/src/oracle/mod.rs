//! Judges one redactor or `.env` case, for a fuzz target of your own.
