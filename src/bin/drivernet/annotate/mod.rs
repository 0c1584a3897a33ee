//! Video with the findings drawn on it.
