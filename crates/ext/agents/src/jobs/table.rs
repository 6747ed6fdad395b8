//! Reads a CSV file as spreadsheets save it. Errors are for the model, and follow the file's name.

use std::collections::{HashMap, HashSet};

use csv::StringRecord;
use toolyard_extension_api::{TruncationPolicy, cut_middle};
use toolyard_text::{NotText, revealed, with_line_feeds};

use super::JobLimits;
use super::asides::{self, Aside};
use super::layout::{self, fold};

/// Added as a last row. The parser forgives a quote that is never closed, which would swallow this row too.
const END: &str = "\0";

/// With which old programs end a file.
const DOS_END: char = '\u{1a}';

/// How many lines a note names.
const MAX_NAMED: usize = 10;

pub(super) struct Table {
    pub(super) columns: Vec<String>,
    /// Each has a cell for every column.
    pub(super) rows: Vec<Vec<String>>,
    /// Whether it was not plain UTF-8. The program that saved it then reads UTF-8 only after a byte-order mark.
    pub(super) needs_bom: bool,
    /// What was left out or named in reading.
    pub(super) notes: Vec<String>,
}

impl Table {
    /// `wanted` holds the folded column names that the call uses.
    pub(super) fn read(bytes: &[u8], wanted: &HashSet<String>, limits: &JobLimits) -> Result<Self, String> {
        let advice = "save it as \"CSV UTF-8\"";
        let decoded = toolyard_text::decode(bytes).map_err(|fault| match fault {
            NotText::Binary => format!("it is not text, and may be a workbook; {advice}"),
            fault => fault.to_string(),
        })?;
        if decoded.text.contains(END) {
            return Err(format!(
                "it holds a NUL byte, so it is damaged, a workbook, or UTF-16 without a byte-order mark; {advice}"
            ));
        }
        let text = format!("{}\n{END}", with_line_feeds(decoded.text.trim_end_matches(DOS_END)));
        let (declared, text) = layout::declared_separator(&text);
        let empty = "it is empty; it needs a header and at least one row";
        let layout = layout::find(text.trim_end_matches(END), declared, wanted).ok_or(empty)?;
        if let Some(rival) = layout.rival {
            let [one, other] = [layout.separator, rival].map(char::from);
            return Err(format!(
                "its cells may be separated by {one:?} or by {other:?}; use one of its columns as {{column}} in \
                 `instruction`, or add a first line such as `sep={one}`"
            ));
        }

        let most = limits.max_rows.saturating_add(2);
        let mut records = layout::records(text, layout.separator).skip(layout.titles).take(most);
        let header = records.next().ok_or(empty)?;
        let mut records: Vec<_> = records.collect();
        let last = records.pop().unwrap_or_else(|| header.clone());
        if !last.iter().eq([END]) {
            return Err(if last.as_slice().ends_with(END) {
                let line = line(text, &last);
                format!(
                    "the row at line {line} opens a quote that is never closed; close it, or write it as \"\""
                )
            } else {
                format!("it has more than the limit of {} rows; split it", limits.max_rows)
            });
        }
        let header_line = line(text, &header);
        if header.len() > limits.max_columns {
            return Err(format!("it has more than the limit of {} columns", limits.max_columns));
        }
        if layout.titles > 0 && !layout.confirmed {
            return Err(format!(
                "its header may be its first row, or line {header_line} ({}); \
                 use one of its columns as {{column}} in `instruction`, or remove what is above the header",
                list(&header)
            ));
        }
        if records.is_empty() {
            return Err(format!("it has a header ({}) but no rows", list(&header)));
        }
        for record in &records {
            check_row(record, &header, header_line)
                .map_err(|fault| format!("line {} {fault}", line(text, record)))?;
        }

        let mut table = Self::of(&header, &records, decoded.text.as_bytes() != bytes)?;
        table.notes.extend(decoded.guessed.map(|encoding| {
            format!(
                "The file is not UTF-8, and was read as {encoding}. If its letters come out wrong, {advice}."
            )
        }));
        if layout.titles > 0 {
            table.notes.push(format!("The header is at line {header_line}; what is above it was left out."));
        }
        table.set_aside(|row| line(text, &records[row]));
        Ok(table)
    }

    /// Leaves out the rows that are surely units or totals, and names those that may be.
    fn set_aside(&mut self, line_of: impl Fn(usize) -> usize) {
        let (certain, doubtful): (Vec<_>, Vec<_>) =
            asides::find(&self.rows).into_iter().partition(|aside| aside.is_certain);
        let describe = |asides: &[Aside]| {
            let named = asides.iter().take(MAX_NAMED).map(|aside| {
                let cells =
                    self.rows[aside.row].iter().map(String::as_str).filter(|cell| !cell.trim().is_empty());
                format!("a row of {} at line {} ({})", aside.kind, line_of(aside.row), list(cells.take(3)))
            });
            let more = (asides.len() > MAX_NAMED).then(|| format!("{} more", asides.len() - MAX_NAMED));
            named.chain(more).collect::<Vec<_>>().join("; ")
        };
        let notes = [("Left out:", &certain), ("Treated as data, though it may be", &doubtful)];
        let notes = notes.into_iter().filter(|(_, asides)| !asides.is_empty());
        let notes: Vec<_> = notes.map(|(fate, asides)| format!("{fate} {}.", describe(asides))).collect();
        self.notes.extend(notes);
        for aside in certain.iter().rev() {
            self.rows.remove(aside.row);
        }
    }

    fn of(header: &StringRecord, records: &[StringRecord], needs_bom: bool) -> Result<Self, String> {
        // In `a, b, c` the spaces belong to the separator. Elsewhere they are data.
        let mut later = header.iter().skip(1).filter(|name| !name.is_empty()).peekable();
        let spaced = later.peek().is_some() && later.all(|name| name.starts_with(' '));
        let mut table = Self { columns: vec![], rows: vec![vec![]; records.len()], needs_bom, notes: vec![] };
        let mut seen = HashMap::new();
        for (index, name) in header.iter().enumerate() {
            let cells = records.iter().map(|record| record.get(index).unwrap_or_default());
            let (mut name, number) = (name.trim().to_owned(), index + 1);
            if name.is_empty() {
                if cells.clone().all(|cell| cell.trim().is_empty()) {
                    continue;
                }
                name = format!("column_{number}");
                table.notes.push(format!("Column {number} has no name, and is called `{name}`."));
            }
            if let Some(first) = seen.insert(name.clone(), number) {
                return Err(format!(
                    "columns {first} and {number} are both named {}; rename one",
                    list([&*name])
                ));
            }
            table.columns.push(name);
            for (row, cell) in table.rows.iter_mut().zip(cells) {
                row.push(if spaced { cell.trim() } else { cell }.to_owned());
            }
        }
        Ok(table)
    }

    /// The column of exactly this name, or else the only one that looks the same but for letter case.
    pub(super) fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name.trim()).or_else(|| {
            let name = fold(name);
            let mut alike = self.columns.iter().enumerate().filter(|(_, column)| fold(column) == name);
            alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
        })
    }

    pub(super) fn no_column(&self, name: &str) -> String {
        let alike: Vec<_> = self.columns.iter().filter(|column| fold(column) == fold(name)).collect();
        if !alike.is_empty() {
            let alike = list(alike.into_iter().map(String::as_str));
            return format!("{} may be any of its columns {alike}", list([name]));
        }
        format!(
            "it has no column {}; its columns are {}",
            list([name]),
            list(self.columns.iter().map(|c| &**c))
        )
    }
}

fn check_row(record: &StringRecord, header: &StringRecord, header_line: usize) -> Result<(), String> {
    if record.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
        return Err(format!(
            "has {} cells, but the header at line {header_line} has {} ({}); \
             put quotes around a cell that holds the separator, or add the missing column",
            record.len(),
            header.len(),
            list(header)
        ));
    }
    if header.len() > 1 && record.iter().eq(header) {
        return Err("repeats the header; remove it".into());
    }
    Ok(())
}

/// The line at which a record starts. The parser's own position is before any blank lines.
fn line(text: &str, record: &StringRecord) -> usize {
    let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
    line + text.bytes().skip(byte).take_while(|&byte| byte == b'\n').count()
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{}`", revealed(name.trim()))).collect();
    cut_middle(&names.join(", "), TruncationPolicy::Bytes(1_000)).into_owned()
}
