//! A streaming redactor.
