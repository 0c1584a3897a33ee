//! The one CSV reader. It takes tables as spreadsheets save them and as people type them.

use std::path::Path;

use crate::error::BadRow;
use crate::text::plain;
use crate::{Error, Result, file};

const MAX_BYTES: u64 = 1 << 30;
/// Titles and notes may come before the header, up to this many rows of them.
const MAX_PREAMBLE: usize = 100;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// A text file with a header that is known to have some columns.
pub(crate) struct Table {
    text: String,
    separator: u8,
    /// How many records come before the first row, the header included.
    skipped: usize,
    columns: Vec<String>,
}

/// A row that is not blank.
pub(crate) struct Row<'a> {
    table: &'a Table,
    record: csv::StringRecord,
    /// Counted from 1.
    pub line: u64,
}

/// A cell that a spreadsheet will show as it is, and not run as a formula, even if it trims spaces or
/// takes another character for the separator.
pub fn as_text(text: &str) -> String {
    let is_formula = |part: &str| {
        let start = part.trim_start_matches(|letter: char| {
            letter.is_whitespace() || letter.is_control() || letter == '"'
        });
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let parts = text.split_inclusive([';', '\t', '|', '\n', '\r']);
    parts.flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Reading valid text from memory cannot fail.
    reader.into_records().map_while(std::result::Result::ok)
}

impl Table {
    /// Reads a file whose header has a column from each of the `required` sets.
    pub(crate) fn open(path: &Path, required: &[&[&str]]) -> Result<Self> {
        Self::from_text(&file::read_text(path, "a CSV table", MAX_BYTES)?, required)
    }

    pub(crate) fn from_text(text: &str, required: &[&[&str]]) -> Result<Self> {
        // The reader counts lines by their line feeds, and miscounts blank ones unless they have a cell.
        let text: String = text
            .replace("\r\n", "\n")
            .split(['\n', '\r'])
            .flat_map(|line| [if line.is_empty() { " " } else { line }, "\n"])
            .collect();
        let missing = |columns: &[String]| {
            required
                .iter()
                .filter(|names| !names.iter().any(|name| columns.contains(&plain(name))))
                .map(|names| names.join(" or "))
                .collect::<Vec<_>>()
        };
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let headers = records(&text, separator)
                .take(MAX_PREAMBLE)
                .map(|record| record.iter().map(plain).collect::<Vec<_>>());
            headers.zip(1..).map(move |(columns, skipped)| (separator, skipped, columns))
        });
        let (separator, skipped, columns) = candidates
            .min_by_key(|(_, skipped, columns)| (missing(columns).len(), *skipped))
            .unwrap_or_default();
        match missing(&columns).as_slice() {
            [] => Ok(Self { text, separator, skipped, columns }),
            names if names.len() == required.len() => Err(Error::WrongKind {
                expected: "a CSV table",
                found: format!(
                    "{} with no header that names {}",
                    file::describe(text.as_bytes()),
                    names.join(", and ")
                ),
            }),
            names => Err(Error::Invalid(format!(
                "its header, on line {skipped}, has no column named {}",
                names.join(", and none named ")
            ))),
        }
    }

    /// The index of a column, if the header has it.
    pub(crate) fn column(&self, name: &str) -> Result<Option<usize>> {
        let wanted = plain(name);
        let mut found = (0..self.columns.len()).filter(|&index| self.columns[index] == wanted);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Error::Invalid(format!("its header has two columns named {name}"))),
            (index, None) => Ok(index),
        }
    }

    /// The header's own words for the columns that are none of these.
    pub(crate) fn other_columns(&self, known: &[&str]) -> Vec<String> {
        let header = records(&self.text, self.separator).nth(self.skipped - 1).unwrap_or_default();
        let is_other =
            |name: &&str| !name.is_empty() && known.iter().all(|known| plain(known) != plain(name));
        header.iter().map(str::trim).filter(is_other).map(str::to_owned).collect()
    }

    /// The first column with the first of these names that the header has.
    pub(crate) fn first_column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.columns.iter().position(|column| *column == plain(name)))
    }

    pub(crate) fn width(&self) -> usize {
        self.columns.len()
    }

    /// A column's name, as [`plain`] leaves it.
    pub(crate) fn name(&self, column: usize) -> &str {
        &self.columns[column]
    }

    /// The rows below the header, without blank ones and repeats of the header.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let is_row = |record: &csv::StringRecord| {
            let repeats_header = record.iter().map(plain).eq(self.columns.iter().map(String::as_str));
            !repeats_header && record.iter().any(|cell| !cell.trim().is_empty())
        };
        let rows = records(&self.text, self.separator).skip(self.skipped).filter(is_row);
        rows.map(|record| Row { table: self, line: record.position().map_or(0, csv::Position::line), record })
    }

    /// The rows of a log, without the row of units that loggers put below the header.
    pub(crate) fn timed_rows(&self, time: Option<usize>) -> impl Iterator<Item = Row<'_>> {
        let is_units = move |row: &Row| {
            ["s", "sec", "seconds", ""].contains(&plain(row.text(time).unwrap_or_default()).as_str())
                && row.record.iter().all(|cell| cell.trim().parse::<f64>().is_err())
        };
        self.rows().enumerate().filter(move |(index, row)| *index > 0 || !is_units(row)).map(|(_, row)| row)
    }
}

impl Row<'_> {
    /// A cell without the spaces around it; `None` if it is empty or there is no such column.
    pub(crate) fn text(&self, column: Option<usize>) -> Option<&str> {
        let cell = self.record.get(column?)?.trim();
        // After a space, the reader takes quotes for part of the text.
        Some(cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell))
            .filter(|cell| !cell.is_empty())
    }

    /// A finite number, with a decimal point or a decimal comma.
    pub(crate) fn number(
        &self,
        column: Option<usize>,
        name: &str,
    ) -> std::result::Result<Option<f64>, String> {
        let Some(text) = self.text(column) else { return Ok(None) };
        if let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
            return Ok(Some(number));
        }
        let could_be_thousands = text
            .split_once(',')
            .is_some_and(|(whole, rest)| rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0'));
        if could_be_thousands && self.table.separator != b';' {
            return Err(format!(
                "{name} is {text:?}, whose comma could mark decimals or thousands; use a point for decimals"
            ));
        }
        let number = text.replacen(',', ".", 1).parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Some).ok_or_else(|| format!("{name} is {text:?}, which is not a number"))
    }

    /// Fails if there are more cells than columns, as an unquoted separator causes.
    pub(crate) fn check_width(&self) -> std::result::Result<(), String> {
        match (self.table.columns.len()..self.record.len()).find_map(|column| self.text(Some(column))) {
            Some(cell) => Err(format!(
                "{cell:?} is past the last column; put quotes around a value with {:?} in it",
                char::from(self.table.separator)
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn fault(&self, cause: impl Into<String>) -> BadRow {
        BadRow { line: self.line, cause: cause.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(u64, String, f64)> {
        let table = Table::from_text(text, &[&["name"], &["time_s"]]).unwrap();
        let (name, time) = (table.column("name").unwrap(), table.column("time_s").unwrap());
        table
            .rows()
            .map(|row| {
                (row.line, row.text(name).unwrap().to_owned(), row.number(time, "time_s").unwrap().unwrap())
            })
            .collect()
    }

    #[test]
    fn tables_as_people_save_them_read_alike() {
        for (text, line) in [
            ("name,time_s\nAnn B,1.5\n", 2),
            ("sep=;\r\nStudy, day 2\r\n\r\n\r\nTime (s);NAME;\r\n;;\r\n1,5; Ann B ;\r\n\r\n", 7),
            ("name\ttime_s\r\r\"Ann B\"\t\"1,5\"", 3),
            ("name, time_s\nname, time_s\n \"Ann B\", 15e-1\n", 3),
        ] {
            assert_eq!(read(text), [(line, "Ann B".to_owned(), 1.5)], "{text:?}");
        }
    }

    #[test]
    fn no_part_of_a_cell_can_be_taken_for_a_formula() {
        for (cell, safe) in [
            ("=1+1", "'=1+1"),
            (" =2+2", "' =2+2"),
            ("a;=3+3", "a;'=3+3"),
            ("a\t @x|\"-1\n＋2", "a\t' @x|'\"-1\n'＋2"),
            ("left-hand a=b; c", "left-hand a=b; c"),
        ] {
            assert_eq!(as_text(cell), safe);
        }
    }

    #[test]
    fn what_is_ambiguous_or_missing_is_named() {
        let table = Table::from_text("a,b,b\n\"1,234\",2,3,4", &[&["a"]]).unwrap();
        let row = table.rows().next().unwrap();
        assert!(row.number(Some(0), "a").unwrap_err().contains("decimals or thousands"));
        assert!(row.check_width().unwrap_err().contains("past the last column"));
        assert!(table.column("b").unwrap_err().to_string().contains("two columns"));
        assert!(
            Table::from_text("a;c\n1;2", &[&["a"], &["b"]])
                .err()
                .unwrap()
                .to_string()
                .contains("no column named b")
        );
    }
}
