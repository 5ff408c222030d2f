//! A `.env` reader.
