//! JSON Schemas, generated from the types.
