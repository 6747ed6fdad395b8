//! Finds the rows that speak of the table and are no part of it: units and totals.

/// In lower case, with a space between each two.
const TOTALS: &str = "total totals subtotal subtotals sum sums summe gesamt gesamtsumme zwischensumme insgesamt \
    somme totale totales totaal suma soma summa razem итого всего 合计 总计 合計 小计 小計 합계";
const UNITS: &str = "unit units - – — % ‰ $ € £ ¥ usd eur gbp jpy cny chf pcs qty mg g kg t lb lbs oz mm cm m km \
    in ft mi m² m2 m³ m3 ml l ms s sec min h hr hrs days years °c °f k hz v a w kw kwh pa kpa bar kb mb gb km/h m/s";

pub(super) struct Aside {
    pub(super) row: usize,
    /// Completes "a row of".
    pub(super) kind: &'static str,
    /// Otherwise it may be data, such as a company that is called Total, and must get its worker.
    pub(super) is_certain: bool,
}

/// In the order of the rows, which all have the same length.
pub(super) fn find(rows: &[Vec<String>]) -> Vec<Aside> {
    let mut found: Vec<_> = units(rows).into_iter().collect();
    let width = rows.first().map_or(0, Vec::len);
    // Of the whole table, and since the last row of totals.
    let (mut whole, mut part) = (Sums::new(width), Sums::new(width));
    for (row, cells) in rows.iter().enumerate().skip(found.len()) {
        let adds_up = whole.are(cells) || part.are(cells);
        let mut words = filled(cells).filter(|cell| !is_number(cell));
        let label = words.next().map(str::to_lowercase);
        let parts = || {
            let parts = label.iter().flat_map(|label| label.split([' ', '-']));
            parts.map(|part| part.trim_matches(|c: char| !c.is_alphabetic())).filter(|part| !part.is_empty())
        };
        let is_labelled = parts().count() <= 3 && parts().any(|part| has(TOTALS, part));
        let is_bare =
            label.is_none() && row + 1 == rows.len() && cells.iter().any(|cell| cell.trim().is_empty());
        if is_labelled || is_bare && adds_up {
            let says_no_more = parts().all(|part| has(TOTALS, part) || has("grand sub", part));
            let is_certain = is_labelled && says_no_more && adds_up && words.next().is_none();
            found.push(Aside { row, kind: "totals", is_certain });
            part = Sums::new(width);
        } else {
            whole.add(cells);
            part.add(cells);
        }
    }
    found
}

/// The first row, if it has no numbers, and has words where all other rows have numbers.
fn units(rows: &[Vec<String>]) -> Option<Aside> {
    let (first, rest) = rows.split_first()?;
    let is_numeric = |column: usize| {
        let mut cells = rest.iter().map(|row| row[column].trim()).filter(|cell| !cell.is_empty()).peekable();
        cells.peek().is_some() && cells.all(is_number)
    };
    let heads_numbers = (0..first.len()).any(|column| !first[column].trim().is_empty() && is_numeric(column));
    let is_unit = |cell: &str| has(UNITS, &cell.trim_matches(['(', ')', '[', ']']).to_lowercase());
    (heads_numbers && !filled(first).any(is_number)).then(|| {
        // A name such as `A` beside a dash is data.
        let is_label = |column: usize| has("unit units", &first[column].trim().to_lowercase());
        let fits = |column: usize| first[column].trim().is_empty() || is_label(column) || is_numeric(column);
        Aside { row: 0, kind: "units", is_certain: filled(first).all(is_unit) && (0..first.len()).all(fits) }
    })
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn filled(cells: &[String]) -> impl Iterator<Item = &str> {
    cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
}

fn is_number(cell: &str) -> bool {
    readings(cell).iter().any(Option::is_some)
}

/// The cell's value if its decimal mark is a point, and if it is a comma.
fn readings(cell: &str) -> [Option<f64>; 2] {
    [',', '.'].map(|grouping| {
        let digits = cell.chars().filter(|&c| c != grouping && !c.is_whitespace() && !"'%$€£¥".contains(c));
        let text: String = digits.map(|c| if c == ',' { '.' } else { c }).collect();
        text.parse().ok().filter(|number: &f64| number.is_finite())
    })
}

/// Each column's sum, in both readings.
struct Sums {
    columns: Vec<[f64; 2]>,
    rows: usize,
}

impl Sums {
    fn new(width: usize) -> Self {
        Self { columns: vec![[0.0; 2]; width], rows: 0 }
    }

    fn add(&mut self, cells: &[String]) {
        self.rows += 1;
        for (sums, cell) in self.columns.iter_mut().zip(cells) {
            sums.iter_mut().zip(readings(cell)).for_each(|(sum, value)| *sum += value.unwrap_or(0.0));
        }
    }

    /// Whether any of the cells is its column's sum. The others may be averages.
    fn are(&self, cells: &[String]) -> bool {
        let is_sum = |(sum, value): (&f64, Option<f64>)| {
            value.is_some_and(|value| value != 0.0 && (value - sum).abs() < 0.005)
        };
        self.rows > 1
            && self.columns.iter().zip(cells).any(|(sums, cell)| sums.iter().zip(readings(cell)).any(is_sum))
    }
}
