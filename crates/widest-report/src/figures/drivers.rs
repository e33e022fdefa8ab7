//! How each of the main columns moves a model's answer.

use widest::workflow::{Driver, Unit};

use super::bars::bars;
use super::palette::{BLUE, FAINT, RED, solid, tint};
use super::plot::{Axis, Plot};
use super::svg::Stroke;
use super::{Figure, THIRD};
use crate::findings::{direction, unit_in_words};
use crate::phrases::{capitalised, shorten};

const HEIGHT: f64 = 170.0;

/// A curve for numbers, and bars for anything else. All the `drivers` share one scale of effects.
pub(crate) fn driver(
    driver: &Driver,
    drivers: &[Driver],
    unit: Unit,
    class: &str,
) -> Option<Figure> {
    let curve = Some(&driver.curve).filter(|curve| curve.len() > 1)?;
    let effects = drivers.iter().flat_map(|one| &one.curve).map(|effect| effect.contribution);
    let label = format!("{} of {}", unit_in_words(unit), shorten(class, 16));
    let scale = Axis::around(&label, effects.chain([0.0]));
    let title = shorten(&driver.column, 36);
    let points = Vec::from_iter(curve.iter().filter_map(|e| Some([e.value?, e.contribution])));
    let zero = Stroke::solid(FAINT, 1.0);
    let mut caption =
        direction(driver, Some(class)).map_or(String::new(), |text| format!("{text}."));
    let plot = if points.len() > 2 {
        let x = Axis::around("", points.iter().map(|point| point[0]));
        let mut plot = Plot::new(&title, [THIRD, HEIGHT], x, scale, &[]);
        plot.line([[f64::MIN, 0.0], [f64::MAX, 0.0]], &zero);
        plot.line(points.iter().copied(), &Stroke::solid(solid(BLUE), 2.0));
        points.iter().for_each(|&point| plot.dot(point, 3.0, &solid(BLUE), Some("#fff")));
        if let Some(blank) = curve.iter().find(|effect| effect.value.is_none()) {
            caption += &format!(" A blank adds {:.2}.", blank.contribution).replace('-', "−");
        }
        plot
    } else {
        let names = curve.iter().map(|effect| shorten(&effect.label, 24));
        let mut plot = Plot::new(
            &title,
            [THIRD, HEIGHT - 20.0],
            scale,
            Axis::slots("", names).reversed(),
            &[],
        );
        for (row, effect) in curve.iter().enumerate() {
            let colour = if effect.contribution < 0.0 { RED } else { BLUE };
            let y = row as f64;
            plot.rectangle([[0.0, y - 0.3], [effect.contribution, y + 0.3]], &tint(colour, 0.8));
        }
        plot.line([[0.0, -0.5], [0.0, curve.len() as f64]], &zero);
        plot
    };
    // A category keeps its own letter case.
    let caption = if points.len() > 2 { capitalised(&caption) } else { caption };
    Some(plot.finish("driver", caption))
}

/// For drivers without a direction.
pub(crate) fn driver_sizes(drivers: &[Driver], unit: Unit) -> Option<Figure> {
    let rows = Vec::from_iter(drivers.iter().map(|one| (one.column.as_str(), one.importance, 0.0)));
    let label = format!("mean effect on the {} of the predicted class", unit_in_words(unit));
    (!rows.is_empty()).then(|| bars("Main drivers", &label, &rows, BLUE).finish("drivers", ""))
}
