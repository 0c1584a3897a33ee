//! The report and annotated video.
