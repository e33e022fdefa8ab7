//! What drives a model, and one row's reasons.

use widest::workflow::{Contribution, Explanation, Unit};

use super::sheet::Sheet;
use super::{counted, label};
use crate::findings::unit_in_words;
use crate::page::layout::{Table, numbers, words};
use crate::phrases::{count, shorten};

const MOST_DRIVERS: usize = 15;

/// The reasons that are shown for one row.
pub const MOST_REASONS: usize = 12;

fn method(explanation: &Explanation) -> &'static str {
    if explanation.exact { "exact Shapley values" } else { "sampled Shapley values" }
}

fn signed(value: f64) -> String {
    format!("{value:+.3}").replace('-', "−")
}

/// What drives the answers for the explained rows, which may be a sample of so many.
pub fn drivers(explanation: &Explanation, all_rows: usize, width: usize) -> String {
    let mut sheet = Sheet::new(width);
    let class = explanation.positive.as_deref().map(label);
    let rows = match explanation.answers.len() {
        rows if rows < all_rows => format!("{} of the {} rows", count(rows), count(all_rows)),
        rows => counted(rows, "row", "rows"),
    };
    let shown = explanation.drivers.iter().take(MOST_DRIVERS).map(|driver| {
        let mut row = vec![label(&driver.column), format!("{:.3}", driver.importance)];
        let sides = [&driver.raises, &driver.lowers].into_iter().filter(|_| class.is_some());
        row.extend(sides.map(|side| shorten(side.as_deref().unwrap_or_default(), 30)));
        row
    });
    let mut headings = vec![words("column"), numbers("mean effect")];
    headings
        .extend(class.iter().flat_map(|class| [words(&format!("for {class}")), words("against")]));
    let subject = class.as_deref().unwrap_or("each row's predicted class");
    let mut caption = format!(
        "A column's effect is how far it moves the {} of {subject} from the typical, by {}. It is \
         what the model goes by, and need not be a cause.",
        unit_in_words(explanation.unit),
        method(explanation)
    );
    if class.is_none() {
        caption += " For directions, name a class with --positive.";
    }
    sheet.table(
        &Table::new(&format!("What drives the model, over {rows}"), headings, shown)
            .captioned(&caption),
    );
    sheet.finish()
}

/// Why the one explained row, which may have a `number`, got its answer.
pub fn reasons(
    explanation: &Explanation,
    number: Option<usize>,
    main: &[Contribution],
    width: usize,
) -> String {
    let mut sheet = Sheet::new(width);
    let (base, answer) = (explanation.base[0], explanation.answers[0]);
    let total = |name: &str, value: f64| {
        let probability = format!("a probability of {:.1}%", 100.0 / (1.0 + (-value).exp()));
        let note = if explanation.unit == Unit::LogOdds { probability } else { String::new() };
        vec![name.into(), note, signed(value)]
    };
    let mut rows = vec![total("(a typical row)", base)];
    rows.extend(
        main.iter()
            .map(|one| vec![label(&one.column), shorten(&one.value, 40), signed(one.contribution)]),
    );
    let others = explanation.columns.len() - main.len();
    let rest = answer - base - main.iter().map(|one| one.contribution).sum::<f64>();
    rows.extend(
        (others > 0)
            .then(|| vec![format!("({} more)", count(others)), String::new(), signed(rest)]),
    );
    rows.push(total("(this row)", answer));
    let (unit, class) = (unit_in_words(explanation.unit), label(&explanation.explained[0]));
    let row = number.map_or("The row".into(), |number| format!("Row {}", count(number)));
    let title = format!("{row}: the {unit} of {class}");
    let caption = format!("These are {}, and add up to the last line.", method(explanation));
    sheet.table(
        &Table::new(&title, [words("column"), words("value"), numbers(unit)], rows)
            .captioned(&caption),
    );
    sheet.finish()
}
