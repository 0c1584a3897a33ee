//! Writing results as a table, JSON lines or CSV, a whole line at a time.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Jsonl,
    Csv,
}

pub struct Output {
    pub format: Format,
    path: Option<PathBuf>,
    /// Made at the first line, so that a command that fails before then destroys nothing.
    file: Option<File>,
    written: u64,
    has_header: bool,
}

impl Output {
    pub fn new(format: Format, path: Option<PathBuf>) -> Self {
        Self { format, path, file: None, written: 0, has_header: false }
    }

    /// Writes a line at once, whole or not at all.
    pub fn line(&mut self, text: &str) -> Result<()> {
        let line = format!("{text}\n");
        let Some(path) = &self.path else {
            return crate::progress::suspended(|| io::stdout().write_all(line.as_bytes()))
                .context("standard output");
        };
        let name = || path.display().to_string();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(File::create(path).with_context(name)?),
        };
        // On a full disk, take back the part that fitted.
        file.write_all(line.as_bytes())
            .inspect_err(|_| drop(file.set_len(self.written)))
            .with_context(name)?;
        self.written += line.len() as u64;
        Ok(())
    }

    /// Writes one record for programs. As a table it writes nothing: each command has its own.
    pub fn record(&mut self, record: &impl Serialize) -> Result<()> {
        match self.format {
            Format::Table => Ok(()),
            Format::Jsonl => self.line(&serde_json::to_string(record)?),
            Format::Csv => {
                // Through text, so that a 32-bit number keeps its short form.
                let fields: serde_json::Map<_, _> = serde_json::from_str(&serde_json::to_string(record)?)?;
                if !std::mem::replace(&mut self.has_header, true) {
                    self.line(&csv_line(fields.keys())?)?;
                }
                self.line(&csv_line(fields.values().map(cell))?)
            }
        }
    }

    /// Writes aligned columns for people, in Markdown. For programs it writes nothing.
    pub fn table(&mut self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        let mut rows = vec![header.iter().map(|&name| name.to_owned()).collect()]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>();
        rows.iter_mut().flatten().for_each(|cell| *cell = printable(cell).replace('|', "\\|"));
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200);
        let widths: Vec<_> = (0..header.len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        rows.iter().try_for_each(|row| {
            let cells: Vec<_> =
                row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            self.text(&format!("| {} |", cells.join(" | ")))
        })
    }

    /// Writes a line for people. For programs it writes nothing.
    pub fn text(&mut self, text: &str) -> Result<()> {
        if self.format == Format::Table { self.line(text) } else { Ok(()) }
    }
}

/// Text from a file, without the control characters that could drive a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { '\u{FFFD}' } else { letter }).collect()
}

/// Items with commas between them.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A count with commas between its thousands.
pub fn thousands(count: usize) -> String {
    indicatif::HumanCount(count as u64).to_string()
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
        }
        Value::Number(number) => return number.to_string(),
        other => other.to_string(),
    };
    drivernet::as_text(&text)
}

fn csv_line(cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    let mut line = String::from_utf8(writer.into_inner()?)?;
    line.pop();
    Ok(line)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers() {
        let cells = [json!("=cmd()"), json!(-1.5), json!(null), json!(["a", "b"]), json!("x,\"y\"")];
        assert_eq!(csv_line(cells.iter().map(cell)).unwrap(), r#"'=cmd(),-1.5,,a b,"x,""y""""#);
    }
}
