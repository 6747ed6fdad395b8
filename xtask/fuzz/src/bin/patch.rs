//! A patch means the same however it is split, saved or wrapped, and an error points into it. Applied to any bytes, it
//! changes none outside its hunks.
#![no_main]

use libfuzzer_sys::fuzz_target;
use toolyard_fuzz::choices;
use toolyard_patch::{parse_pieces, update_bytes};

const MAX_ERROR_BYTES: usize = 2500;

fuzz_target!(|input: &[u8]| {
    as_patch(input);
    as_file(input);
});

fn as_patch(input: &[u8]) {
    let patch = String::from_utf8_lossy(input);
    let whole = parse_pieces([&*patch]);

    let mut rng = choices(input);
    assert_eq!(parse_pieces(patch.split_inclusive(|_| true)), whole, "by characters");
    assert_eq!(parse_pieces(patch.split_inclusive(|_| rng.u8(..16) == 0)), whole, "in pieces");
    assert_eq!(parse_pieces(["\u{feff}", &patch]), whole, "after a BOM");
    if !patch.contains('\r') {
        assert_eq!(parse_pieces([&*patch.replace('\n', "\r\n")]), whole, "with CRLF");
    }

    match &whole {
        Ok(_) => {
            // A model that is cut off must never have part of its patch applied.
            let cut = patch.floor_char_boundary(rng.usize(..patch.len()));
            let letters: String = patch[..cut].chars().filter(char::is_ascii_alphabetic).collect();
            let has_end = letters.to_lowercase().contains("endpatch") || !patch[..cut].is_ascii();
            assert!(has_end || parse_pieces([&patch[..cut]]).is_err(), "the first {cut} bytes were accepted");
            if patch.starts_with("*** Begin Patch") {
                let wrapped = parse_pieces(["apply_patch <<'EOF'\n", &patch, "\nEOF\n"]);
                assert_eq!(wrapped, whole, "in a here-document");
            }
        }
        Err(error) => {
            let error = error.to_string();
            assert!(error.len() <= MAX_ERROR_BYTES, "the error repeats too much: {error}");
            if let Some(rest) = error.strip_prefix("invalid hunk at line ") {
                let line = rest.split(',').next().and_then(|number| number.parse().ok());
                assert!(line.is_some_and(|line| (1..=patch.lines().count()).contains(&line)), "{error}");
            }
        }
    }

    // A file that has most of the lines which the patch quotes.
    let lines = input.split_inclusive(|&byte| byte == b'\n').filter(|line| b" -".contains(&line[0]));
    let file: Vec<u8> = lines.flat_map(|line| &line[rng.usize(..16).min(1)..]).copied().collect();
    _ = update_bytes(&file, &patch, rng.bool());
}

/// Patches the input with a hunk of its own lines, quoted exactly or loosely.
fn as_file(input: &[u8]) {
    let (file, mut rng) = (File::split(input), choices(input));
    let texts: Vec<_> = file.lines.iter().map(|(line, _)| file.read(line)).collect();
    let (start, spoiling) = (rng.usize(..=texts.len()), rng.usize(..8));
    let (mut hunk, mut marks, mut end) = (String::new(), Vec::new(), start);
    for _ in 0..rng.usize(1..7) {
        let mark = if end == texts.len() { '+' } else { [' ', '-', '+'][rng.usize(..3)] };
        let text = match (mark, spoiling) {
            ('+', _) => format!("{}new", ["", "    ", "\t"][rng.usize(..3)]),
            (_, 0) => texts[end].trim().to_owned(),
            (_, 1) => texts[end].replace('\t', "    "),
            (_, 2) => format!("  {}\u{200b}", texts[end]),
            _ => texts[end].clone(),
        };
        hunk += &format!("{mark}{text}\n");
        marks.push(mark);
        end += usize::from(mark != '+');
    }
    let (quoted, is_exact) = (&texts[start..end], spoiling > 2);
    match update_bytes(input, &format!("*** Begin Patch\n*** Update File: f\n{hunk}*** End Patch\n"), true) {
        Ok((new, diff)) => {
            let mut starts = 0..=texts.len() - quoted.len();
            let is_right = |start| file.became(&new, start, &marks);
            let is_sound = match quoted {
                [] => is_right(texts.len()),
                // Where lines are not UTF-8, a guessed encoding may give another reading.
                _ if is_exact && (str::from_utf8(input).is_ok() || quoted.concat().is_ascii()) => {
                    starts.find(|&start| texts[start..].starts_with(quoted)).is_some_and(is_right)
                }
                _ => starts.any(is_right),
            };
            assert!(is_sound, "{}\nbecame\n{}\nby\n{hunk}", input.escape_ascii(), new.escape_ascii());
            assert_eq!(diff.is_empty(), new == input, "{diff}");
        }
        Err(error) => {
            let causes = ["NUL byte", "starts as UTF-16", "fits two places"];
            let is_fair = causes.iter().any(|cause| error.contains(cause));
            assert!(is_fair || !is_exact, "{}\nrefused\n{hunk}\n{error}", input.escape_ascii());
        }
    }
}

/// The byte order of UTF-16.
type Order = fn(u16) -> [u8; 2];

/// A file, split without the engine's help.
struct File<'a> {
    bom: &'a [u8],
    wide: Option<Order>,
    /// Each without its end, and that end.
    lines: Vec<(&'a [u8], &'a [u8])>,
}

impl<'a> File<'a> {
    fn split(bytes: &'a [u8]) -> Self {
        let (bom, wide): (_, Option<Order>) = match bytes {
            [0xef, 0xbb, 0xbf, ..] => (3, None),
            [0xff, 0xfe, ..] => (2, Some(u16::to_le_bytes)),
            [0xfe, 0xff, ..] => (2, Some(u16::to_be_bytes)),
            _ => (0, None),
        };
        let mut file = Self { bom: &bytes[..bom], wide, lines: Vec::new() };
        let (ends, mut start, mut at) = (file.ends(), bom, bom);
        while at < bytes.len() {
            match ends.iter().find(|end| bytes[at..].starts_with(end)) {
                Some(end) => {
                    file.lines.push((&bytes[start..at], &bytes[at..at + end.len()]));
                    (start, at) = (at + end.len(), at + end.len());
                }
                None => at += if wide.is_some() { 2 } else { 1 },
            }
        }
        file.lines.extend((start < bytes.len()).then(|| (&bytes[start..], &[][..])));
        file
    }

    fn ends(&self) -> [Vec<u8>; 3] {
        ["\r\n", "\n", "\r"].map(|end| self.encode(end))
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        self.wide.map_or_else(|| text.into(), |order| text.encode_utf16().flat_map(order).collect())
    }

    fn read(&self, line: &[u8]) -> String {
        let Some(order) = self.wide else { return String::from_utf8_lossy(line).into() };
        let unit =
            |pair: &[u8]| u16::from_le_bytes(order(u16::from_le_bytes([pair[0], pair[pair.len() - 1]])));
        String::from_utf16_lossy(&line.chunks(2).map(unit).collect::<Vec<_>>())
    }

    /// Whether `new` is this file with a hunk of these marks at `start`, and with nothing else changed.
    fn became(&self, new: &[u8], start: usize, marks: &[char]) -> bool {
        let rest = self.lines.len() - start - marks.iter().filter(|&&mark| mark != '+').count();
        let marks = [&vec![' '; start], marks, &vec![' '; rest]].concat();
        let Some(new) = new.strip_prefix(self.bom) else { return false };
        if self.lines.last().is_none_or(|(_, end)| !end.is_empty()) {
            return self.follows(new, &self.lines, &marks);
        }
        // A file without a last line end stays so.
        let mut ends = self.ends().into_iter().chain(new.is_empty().then(Vec::new));
        ends.any(|end| self.follows(&[new, &end].concat(), &self.lines, &marks))
    }

    fn follows(&self, mut new: &[u8], mut lines: &[(&[u8], &[u8])], marks: &[char]) -> bool {
        for (index, &mark) in marks.iter().enumerate() {
            let (text, end) = if mark == '+' { (&[][..], &[][..]) } else { lines[0] };
            lines = &lines[usize::from(mark != '+')..];
            let rest = match mark {
                '-' => continue,
                '+' => {
                    let pads = [" ", "\t"].map(|pad| self.encode(pad));
                    while let Some(rest) = pads.iter().find_map(|pad| new.strip_prefix(&**pad)) {
                        new = rest;
                    }
                    new.strip_prefix(&*self.encode("new"))
                }
                _ => new.strip_prefix(text).and_then(|rest| rest.strip_prefix(end)),
            };
            let Some(rest) = rest else { return false };
            if end.is_empty() {
                let follows = |rest| self.follows(rest, lines, &marks[index + 1..]);
                return self.ends().iter().filter_map(|end| rest.strip_prefix(&**end)).any(follows);
            }
            // A CR must not join the LF of an empty line that comes to follow it.
            let removed = marks[index + 1..].iter().take_while(|&&mark| mark == '-').count();
            let next = lines.get(removed).filter(|_| marks.get(index + 1 + removed) == Some(&' '));
            let [_, lf, cr] = self.ends();
            let would_join = end == cr && next == Some(&(&[][..], &lf[..]));
            let Some(rest) = (if would_join { rest.strip_prefix(&*lf) } else { Some(rest) }) else { return false };
            new = rest;
        }
        new.is_empty()
    }
}
