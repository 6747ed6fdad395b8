//! Finds runs of lines in a file, as exactly as they can be found.

use std::borrow::Cow;
use std::collections::HashMap;

/// How much work a patch may still cause, in units of about one byte read.
///
/// One search is linear, but a patch can hold very many. This keeps their sum in proportion to the input.
pub(crate) struct Budget(usize);

pub(crate) struct Exhausted;

impl Budget {
    pub(crate) fn for_input(bytes: usize) -> Self {
        Self(bytes.saturating_mul(256).saturating_add(1 << 27))
    }

    fn spend(&mut self, units: usize) -> Result<(), Exhausted> {
        self.0 = self.0.checked_sub(units).ok_or(Exhausted)?;
        Ok(())
    }
}

/// What a comparison overlooks. Each includes the ones before it.
#[derive(Clone, Copy)]
pub(crate) enum Tolerance {
    Exact,
    TrailingSpace,
    OuterSpace,
    Punctuation,
}

impl Tolerance {
    const ALL: [Self; 4] = [Self::Exact, Self::TrailingSpace, Self::OuterSpace, Self::Punctuation];

    pub(crate) fn key(self, line: &str) -> Cow<'_, str> {
        let trimmed = || line.trim_start_matches('\u{feff}').trim();
        match self {
            Self::Exact => line.into(),
            Self::TrailingSpace => line.trim_end().into(),
            Self::Punctuation if !line.is_ascii() => trimmed().chars().map(plain).collect(),
            Self::OuterSpace | Self::Punctuation => trimmed().into(),
        }
    }
}

fn plain(character: char) -> char {
    match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        space if space.is_whitespace() && !space.is_ascii() => ' ',
        other => other,
    }
}

/// A file's lines under one tolerance. Equal lines share a number.
#[derive(Default)]
struct Index<'a> {
    numbers: HashMap<Cow<'a, str>, usize>,
    lines: Vec<usize>,
    /// For each number, the lines that have it, ascending.
    places: Vec<Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(lines: &[&'a str], tolerance: Tolerance) -> Self {
        let mut index = Self::default();
        for (place, line) in lines.iter().enumerate() {
            let number = *index.numbers.entry(tolerance.key(line)).or_insert_with(|| {
                index.places.push(Vec::new());
                index.places.len() - 1
            });
            index.places[number].push(place);
            index.lines.push(number);
        }
        index
    }

    /// Knuth-Morris-Pratt, which skips ahead to the pattern's rarest line whenever nothing is matched.
    fn find(&self, pattern: &[usize], from: usize, budget: &mut Budget) -> Result<Option<usize>, Exhausted> {
        let places = pattern.iter().map(|&number| &self.places[number]);
        let Some((offset, rarest)) = places.enumerate().min_by_key(|(_, places)| places.len()) else {
            return Ok(Some(from));
        };
        let advance = |borders: &[usize], mut matched: usize, number: usize| {
            while matched > 0 && pattern[matched] != number {
                matched = borders[matched - 1];
            }
            matched + usize::from(pattern[matched] == number)
        };
        let mut borders = vec![0; pattern.len()];
        for end in 1..pattern.len() {
            borders[end] = advance(&borders, borders[end - 1], pattern[end]);
        }
        let (mut next, mut matched) = (from, 0);
        while matched < pattern.len() {
            budget.spend(8)?;
            if matched == 0 {
                let Some(place) = rarest.get(rarest.partition_point(|&place| place < next + offset)) else {
                    return Ok(None);
                };
                next = place - offset;
            }
            let Some(&number) = self.lines.get(next) else { return Ok(None) };
            matched = advance(&borders, matched, number);
            next += 1;
        }
        Ok(Some(next - matched))
    }
}

/// Searches one file. An index is built when its tolerance is first needed.
pub(crate) struct Finder<'a> {
    lines: &'a [&'a str],
    index_cost: usize,
    indexes: [Option<Index<'a>>; 4],
    budget: &'a mut Budget,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(lines: &'a [&'a str], budget: &'a mut Budget) -> Result<Self, Exhausted> {
        let index_cost = lines.iter().map(|line| line.len() + 32).sum();
        // Splitting the file and joining it again cost about as much.
        budget.spend(index_cost)?;
        Ok(Self { lines, index_cost, indexes: Default::default(), budget })
    }

    /// The first match at or after `from`, under the strictest tolerance that has one.
    pub(crate) fn find(&mut self, wanted: &[&str], from: usize) -> Result<Option<usize>, Exhausted> {
        self.search(wanted, from, Tolerance::Exact)
    }

    /// The first match at or after `from`, under any tolerance.
    pub(crate) fn find_alike(&mut self, wanted: &[&str], from: usize) -> Result<Option<usize>, Exhausted> {
        self.search(wanted, from, Tolerance::Punctuation)
    }

    fn search(
        &mut self,
        wanted: &[&str],
        from: usize,
        strictest: Tolerance,
    ) -> Result<Option<usize>, Exhausted> {
        for (tolerance, slot) in Tolerance::ALL.into_iter().zip(&mut self.indexes).skip(strictest as usize) {
            if slot.is_none() {
                self.budget.spend(self.index_cost)?;
            }
            let index = slot.get_or_insert_with(|| Index::new(self.lines, tolerance));
            let pattern: Option<Vec<_>> =
                wanted.iter().map(|line| index.numbers.get(&*tolerance.key(line)).copied()).collect();
            if let Some(pattern) = pattern
                && let Some(start) = index.find(&pattern, from, self.budget)?
            {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    /// Whether `wanted` stands at `start`, under any tolerance.
    pub(crate) fn is_at(&self, wanted: &[&str], start: usize) -> bool {
        let found = self.lines.get(start..start + wanted.len());
        found.is_some_and(|found| found.iter().zip(wanted).all(|(found, wanted)| alike(found, wanted)))
    }
}

pub(crate) fn alike(one: &str, other: &str) -> bool {
    Tolerance::Punctuation.key(one) == Tolerance::Punctuation.key(other)
}
