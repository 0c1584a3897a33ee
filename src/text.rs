//! Names as people type them.

/// Text without its letter case, spaces and punctuation, so that `Time (s)` is `time_s`.
pub(crate) fn plain(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
