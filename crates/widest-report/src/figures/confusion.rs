//! The confusion matrix.

use super::palette::{BLUE, RED, text_on, tint};
use super::plot::{Axis, Plot};
use super::svg::{TextStyle, text_width};
use super::{FULL, Figure, HALF};
use crate::phrases::amount;

/// With more classes than this, only those with the most mistakes are drawn.
const MAX_CLASSES: usize = 40;

pub(crate) fn confusion(matrix: &[Vec<f64>], classes: &[String]) -> Option<Figure> {
    if matrix.is_empty() {
        return None;
    }
    let shown = most_confused(matrix);
    let count = shown.len() as f64;
    let names = || shown.iter().map(|&class| &classes[class]);
    let size = if count > 12.0 {
        [FULL, 22.0 * count]
    } else {
        [HALF, (38.0 * count).clamp(240.0, 340.0)]
    };
    let (x, y) = (Axis::slots("predicted", names()), Axis::slots("true class", names()).reversed());
    let mut plot = Plot::new("Confusion matrix", size, x, y, &[]);
    plot.rectangle([[-0.5, -0.5], [count, count]], "#f7f8fa");
    let room = plot.area[0] / count - 3.0;
    let roomy = count <= 4.0;
    for (y, &truth) in shown.iter().enumerate() {
        let total: f64 = matrix[truth].iter().sum();
        for (x, &predicted) in shown.iter().enumerate() {
            let (weight, [x, y]) = (matrix[truth][predicted], [x as f64, y as f64]);
            if weight == 0.0 && count > 12.0 {
                continue;
            }
            let share = if weight > 0.0 { weight / total } else { 0.0 };
            // Mistakes are mostly small shares, which a linear colour scale would leave invisible.
            let (colour, strength) = if x == y { (BLUE, share) } else { (RED, share.sqrt()) };
            if weight > 0.0 {
                plot.cell([x, y], &tint(colour, strength.max(0.1)));
            }
            let text = amount(weight);
            let size =
                (12.0 * room / text_width(&text)).min(if roomy { 17.0 } else { 11.0 }).floor();
            let style = TextStyle { size, colour: text_on(strength), ..TextStyle::CENTRED };
            let [x, y] = plot.at([x, y]);
            if roomy && weight > 0.0 {
                plot.svg.text([x, y - 7.0], &text, TextStyle { bold: true, ..style });
                let percent = format!("{:.1}%", 100.0 * share);
                plot.svg.text([x, y + 11.0], &percent, TextStyle { size: 11.0, ..style });
            } else {
                plot.svg.text([x, y], &text, style);
            }
        }
    }
    let mut caption =
        "Blue is right and red is wrong, shaded by the share of the true class.".to_owned();
    if shown.len() < matrix.len() {
        caption += &format!(" These {count} of {} classes have the most mistakes.", matrix.len());
    }
    Some(plot.finish("confusion", caption))
}

/// The classes to draw, in order.
fn most_confused(matrix: &[Vec<f64>]) -> Vec<usize> {
    let mut classes: Vec<_> = (0..matrix.len()).collect();
    let involved = |class: usize| -> f64 {
        let others = (0..matrix.len()).filter(|&other| other != class);
        others.map(|other| matrix[class][other] + matrix[other][class]).sum()
    };
    let mistakes: Vec<_> = classes.iter().map(|&class| involved(class)).collect();
    classes.sort_by(|&a, &b| mistakes[b].total_cmp(&mistakes[a]));
    classes.truncate(MAX_CLASSES);
    classes.sort_unstable();
    classes
}
