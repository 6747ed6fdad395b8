//! Carries the difference between a hunk's indentation and the file's over to the lines that the hunk adds.

use std::borrow::Cow;
use std::collections::HashSet;

use toolyard_text::{is_padding, plain};

use crate::lines::Text;
use crate::matching::{Budget, Exhausted};
use crate::syntax::{Hunk, Mark};

/// The columns that a tab may stand for, and the steps that code is indented by. The widest comes first.
const WIDTHS: [usize; 4] = [8, 4, 3, 2];
/// How many lines on each side of a hunk show the file's step.
const NEARBY: usize = 16;
/// What a byte of added indentation costs. Many short lines under a very deep one would otherwise fill the memory.
const GROWTH_COST: usize = 32;

/// The lines that a hunk adds, as they must be at `start`, each with a line feed. `None` if no one rule says how that is.
pub(crate) fn carry_over(
    hunk: &Hunk,
    file: &Text<'_>,
    start: usize,
    budget: &mut Budget,
) -> Result<Option<String>, Exhausted> {
    let rule = match hunk.anchors.last() {
        _ if hunk.added().all(|line| line.trim().is_empty()) => Some(Rule::Keep),
        Some(anchor) if !hunk.at_end && hunk.expected().next().is_none() => {
            below_anchor(hunk, anchor, file, start)
        }
        _ => of_match(hunk, file, start),
    };
    let Some(rule) = rule else { return Ok(None) };
    let mut added = String::new();
    for line in hunk.added() {
        let Some(moved) = rule.line(line) else { return Ok(None) };
        budget.spend(moved.len().saturating_sub(line.len()).saturating_mul(GROWTH_COST))?;
        added.extend([&*moved, "\n"]);
    }
    Ok(Some(added))
}

enum Rule {
    Keep,
    /// One start of the indentation gives way to another.
    Swap {
        from: String,
        to: String,
    },
    /// Tabs for spaces or the reverse, after a move by `shift` columns.
    Convert {
        width: usize,
        shift: isize,
        tabs: bool,
    },
}

/// A line's indentation in the hunk, and in the file.
type Pair = (String, String);

impl Rule {
    fn line<'h>(&self, line: &'h str) -> Option<Cow<'h, str>> {
        if matches!(self, Self::Keep) || line.trim().is_empty() {
            return Some(line.into());
        }
        let indent = leading(line);
        Some((self.indent(&plain(indent))? + &line[indent.len()..]).into())
    }

    fn indent(&self, indent: &str) -> Option<String> {
        match *self {
            Self::Keep => Some(indent.into()),
            Self::Swap { ref from, ref to } => Some(to.clone() + indent.strip_prefix(from)?),
            Self::Convert { width, shift, tabs } => {
                let columns = columns(indent, width).checked_add_signed(shift)?;
                let count = if tabs { columns / width } else { 0 };
                Some("\t".repeat(count) + &" ".repeat(columns - count * width))
            }
        }
    }

    fn explains(&self, pairs: &[Pair]) -> bool {
        pairs.iter().all(|(written, real)| self.indent(written).as_ref() == Some(real))
    }
}

fn of_match(hunk: &Hunk, file: &Text<'_>, start: usize) -> Option<Rule> {
    let (lines, mut seen) = (|| hunk.expected().zip(file.from(start)), HashSet::new());
    let pairs = lines().filter_map(|(written, real)| Some((indent(written)?, indent(real)?)));
    let pairs: Vec<_> = pairs.filter(|pair| seen.insert(pair.clone())).collect();
    if Rule::Keep.explains(&pairs) {
        let mut indents = lines().map(|(written, real)| (leading(written), leading(real)));
        let has_odd_spaces = indents.any(|(written, real)| !written.is_ascii() && written != real);
        return Some(if has_odd_spaces { swap("", "") } else { Rule::Keep });
    }
    let rule = explain(hunk, &pairs, file, start)?;
    // Context that lacks its mark is one space short too, and then the added lines are right as they are.
    let may_lack_marks = matches!(&rule, Rule::Swap { from, to } if from.is_empty() && to == " ")
        && hunk.lines.iter().all(|(mark, _)| mark != Mark::Remove);
    let levels: HashSet<_> = pairs.iter().map(|(written, _)| written).collect();
    (!may_lack_marks || hunk.added().filter_map(indent).all(|level| levels.contains(&level))).then_some(rule)
}

/// Models often leave out an anchor's indentation alone, so the lines around must bear out a move.
fn below_anchor(hunk: &Hunk, anchor: &str, file: &Text<'_>, start: usize) -> Option<Rule> {
    let real = indent(file.get(start.checked_sub(1)?));
    let Some((written, real)) = indent(anchor).zip(real).filter(|(written, real)| written != real) else {
        return Some(Rule::Keep);
    };
    let Some(first) = hunk.added().find_map(indent) else { return Some(Rule::Keep) };
    let below = file.from(start).take(NEARBY).find_map(indent);
    if below.as_ref() == Some(&first) {
        return Some(Rule::Keep);
    }
    let is_within = first.starts_with(&real);
    let moved = explain(hunk, &[(written, real)], file, start);
    moved.filter(|rule| below.is_some() && rule.indent(&first) == below).or(is_within.then_some(Rule::Keep))
}

fn explain(hunk: &Hunk, pairs: &[Pair], file: &Text<'_>, start: usize) -> Option<Rule> {
    let (written, real) = pairs.first()?;
    let is_whole = |rule: &Rule| {
        let Rule::Swap { from, .. } = rule else { return false };
        rule.explains(pairs) && hunk.added().filter_map(indent).all(|indent| indent.starts_with(from))
    };
    let swapped = Some(swap(written, real)).filter(is_whole);
    let in_hunk = || hunk.lines.iter().filter_map(|(_, line)| indent(line));
    let tabs = pairs.iter().any(|(_, real)| real.contains('\t'));
    let is_same_style = tabs == in_hunk().any(|indent| indent.contains('\t'));
    let nearby = || file.from(start.saturating_sub(NEARBY)).take(2 * NEARBY).filter_map(indent);
    // One level says nothing of the others if the hunk may be at the same depth, in steps of another width.
    let is_rescaled = step(in_hunk()).zip(step(nearby())).is_some_and(|(own, files)| {
        own != files && pairs.iter().all(|(written, real)| written.len() * files == real.len() * own)
    });
    if is_same_style && !tabs && is_rescaled && in_hunk().any(|level| level != *written) {
        return None;
    }
    if (is_same_style && swapped.is_some()) || pairs.iter().all(|(_, real)| real.is_empty()) {
        return swapped;
    }
    let shift = |width| columns(real, width).cast_signed() - columns(written, width).cast_signed();
    let convert = |width| Rule::Convert { width, shift: shift(width), tabs };
    let fitting: Vec<_> = WIDTHS.into_iter().filter(|&width| convert(width).explains(pairs)).collect();
    // Lines of one level fit any width. Then a tab is one step of the side that has spaces.
    let step = if tabs { step(in_hunk()) } else { step(nearby()) };
    let unshifted = fitting.iter().copied().find(|&width| shift(width) == 0);
    let width = match fitting[..] {
        [only] => Some(only),
        _ if unshifted == Some(4) => unshifted,
        _ => step.filter(|step| fitting.contains(step)).or(unshifted),
    };
    width.map(convert).or(swapped)
}

/// The smallest swap that turns `written` into `real`.
fn swap(written: &str, real: &str) -> Rule {
    let shared =
        written.bytes().rev().zip(real.bytes().rev()).take_while(|(one, other)| one == other).count();
    Rule::Swap { from: written[..written.len() - shared].into(), to: real[..real.len() - shared].into() }
}

/// The widest step that all indentations of spaces are multiples of.
fn step(indents: impl Iterator<Item = String>) -> Option<usize> {
    let spaces = indents.filter(|indent| !indent.is_empty() && !indent.contains('\t'));
    let widths: HashSet<_> = spaces.map(|indent| indent.len()).collect();
    WIDTHS.into_iter().find(|step| !widths.is_empty() && widths.iter().all(|width| width % step == 0))
}

fn columns(indent: &str, width: usize) -> usize {
    indent.bytes().fold(0, |column, byte| column + if byte == b'\t' { width - column % width } else { 1 })
}

/// A line's indentation in tabs and plain spaces. A blank line has none.
fn indent(line: &str) -> Option<String> {
    let text = line.trim_start_matches(is_padding);
    (!text.is_empty()).then(|| plain(&line[..line.len() - text.len()]).into_owned())
}

fn leading(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}
