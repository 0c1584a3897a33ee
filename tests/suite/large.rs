//! The large model.
