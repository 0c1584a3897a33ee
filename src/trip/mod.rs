//! Trips, and the events on them.
