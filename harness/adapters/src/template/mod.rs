//! Working adapters to start from.
