//! The figures of a clustering.

use widest::workflow::{ClusterCandidate, ClusterSummary, Map};

use super::palette::{BLUE, INK, series, solid};
use super::plot::{Axis, Mark, Plot};
use super::svg::Stroke;
use super::{Figure, HALF};

/// More bars than this would be too thin to label.
const MAX_BARS: usize = 30;

pub(crate) fn cluster_map(map: &Map, names: &[String]) -> Figure {
    let caption = match map.projected {
        true => "A flat shadow of many features: clusters that overlap here may still be apart.",
        false => "In the table's own units, with blanks filled in.",
    };
    Figure { name: "clusters", caption: caption.into(), ..super::map(map, names, true) }
}

pub(crate) fn cluster_sizes(summary: &ClusterSummary) -> Option<Figure> {
    let ClusterSummary { data, clusters, .. } = summary;
    (2..=MAX_BARS).contains(clusters).then(|| {
        let largest = data.class_counts.iter().max().map_or(1.0, |&rows| rows as f64);
        let (x, y) =
            (Axis::slots("cluster", &data.classes), Axis::exactly("rows", [0.0, 1.05 * largest]));
        let mut plot = Plot::new("Sizes", [HALF, 240.0], x, y, &[]);
        for (at, &rows) in data.class_counts.iter().enumerate() {
            let corners = [[at as f64 - 0.34, 0.0], [at as f64 + 0.34, rows as f64]];
            plot.rectangle(corners, &solid(series(at)));
        }
        plot.finish("sizes", "The rows that each cluster was assigned.")
    })
}

/// The best score at each number of clusters.
pub(crate) fn cluster_choice(summary: &ClusterSummary) -> Option<Figure> {
    let (label, sign, caption) = match summary.criterion == "bic" {
        true => ("BIC", 1.0, "Lower is better. It weighs the likelihood against the parameters."),
        false => {
            ("silhouette", -1.0, "Higher is better. Near 0, the clusters run into each other.")
        }
    };
    let point = |candidate: &ClusterCandidate| {
        Some([candidate.clusters as f64, candidate.bic.or(candidate.silhouette)?])
    };
    let mut points: Vec<_> = summary.candidates.iter().filter_map(point).collect();
    points.sort_by(|a, b| a[0].total_cmp(&b[0]).then((sign * a[1]).total_cmp(&(sign * b[1]))));
    points.dedup_by_key(|point| point[0]);
    if points.len() < 2 {
        return None;
    }
    let name = "number of clusters";
    let counts = points.iter().map(|point| point[0]);
    let x = match points.len() <= MAX_BARS / 2 {
        true => Axis::slots(name, counts.map(|count| count.to_string())),
        false => Axis::around(name, counts),
    };
    let chosen = points.iter().position(|point| point[0] == summary.clusters as f64)?;
    if points.len() <= MAX_BARS / 2 {
        points.iter_mut().enumerate().for_each(|(slot, point)| point[0] = slot as f64);
    }
    let y = Axis::around(label, points.iter().map(|point| point[1]));
    let legend = [(Mark::Dot { fill: "none".into(), outline: Some(INK) }, "chosen".into())];
    let mut plot = Plot::new("Choosing the number of clusters", [HALF, 216.0], x, y, &legend);
    plot.line(points.iter().copied(), &Stroke::solid(solid(BLUE), 2.0));
    points.iter().for_each(|&point| plot.dot(point, 4.0, &solid(BLUE), Some("#fff")));
    plot.dot(points[chosen], 8.0, "none", Some(INK));
    Some(plot.finish("choice", caption))
}
