//! Checks estimates and comparisons on made-up tables whose truth is known. It prints the tables of
//! docs/tuning.md.
//!
//! `cargo run --release --example honesty [noise|equal|gap|bootstrap]`

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};
use widest::data::{Column, Table};
use widest::evaluate::{Evaluation, Metric};
use widest::learn::{Fold, Split};
use widest::models::linear::Logistic;
use widest::workflow::{Comparison, Contender, Options, Recipe, Resampling, Training};
use widest::{Context, Examples, Features, Learner, Predictor, Result, workflow};

fn main() -> Result<()> {
    let wanted = std::env::args().nth(1);
    for (name, study) in
        ["noise", "equal", "gap", "bootstrap"].iter().zip([noise, equal, gap, bootstrap])
    {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            study()?;
            println!();
        }
    }
    Ok(())
}

/// The default estimate where the labels have nothing to do with the features.
fn noise() -> Result<()> {
    println!(
        "| model | rows | labels | runs | estimate | its interval covers 50% | tuning score |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (model, rows, even, runs) in [
        ("svm", 100, true, 400),
        ("svm", 100, false, 400),
        ("svm", 300, false, 100),
        ("logistic", 2500, false, 400),
        ("auto", 100, true, 200),
    ] {
        let [estimate, covers, tuning] = average(runs, |random, cx| {
            let training = train(&unrelated(rows, even, random)?, model, Resampling::Auto, cx)?;
            let estimate = evaluation(&training).estimate(Metric::Accuracy);
            let covers = estimate.low <= Some(0.5) && estimate.high >= Some(0.5);
            // A blend has no search, and so no tuning score.
            let tuning = training.search.and_then(|search| search.candidates[0].score);
            Ok([estimate.value, Some(covers.into()), tuning].map(|x| x.unwrap_or(f64::NAN)))
        })?;
        let labels = if even { "shuffled halves" } else { "coin flips" };
        println!("| `{model}` | {rows} | {labels} | {runs} | {estimate} | {covers} | {tuning} |");
    }
    Ok(())
}

/// How often `compare` tells apart two models that are equally good.
fn equal() -> Result<()> {
    println!("| models | rows | runs | called different |\n|---|---|---|---|");
    for (rows, runs) in [(200, 1000), (2000, 400)] {
        let [_, called] = compare_views([0.8, 0.8], rows, runs)?;
        println!("| two views, each 80% | {rows} | {runs} | {called} |");
    }
    for (models, runs) in [(["svm", "logistic"], 150), (["perceptron", "logistic"], 400)] {
        let [called] = average(runs, |random, cx| {
            Ok([compare(&unrelated(100, false, random)?, &listed(models)?, cx)?.significant.into()])
        })?;
        println!("| `{}` and `{}`, on noise | 100 | {runs} | {called} |", models[0], models[1]);
    }
    Ok(())
}

/// How often `compare` finds a gap of five points on 2,000 rows.
fn gap() -> Result<()> {
    println!("| models | runs | mean gap | found |\n|---|---|---|---|");
    let models = ["svm:C=4:gamma=0.125:probability=false", "logistic:C=1"];
    let [gap, found] = average(100, |random, cx| {
        let columns = [(); 2].map(|()| Vec::from_iter((0..2000).map(|_| normal(random))));
        let odds = |row: usize| 2.5 * columns[0][row] + 1.14 * (columns[1][row].powi(2) - 1.0);
        let labels = Vec::from_iter(
            (0..2000).map(|row| random.random_bool(1.0 / (1.0 + (-odds(row)).exp()))),
        );
        Ok(lead_of_first(&compare(&table(columns.into(), labels)?, &listed(models)?, cx)?))
    })?;
    println!("| `svm` and `logistic`, on a curved boundary | 100 | {gap} | {found} |");
    for better in [0.95, 0.85, 0.75] {
        let [gap, found] = compare_views([better, better - 0.05], 2000, 300)?;
        let (better, worse) = (100.0 * better, 100.0 * better - 5.0);
        println!("| two views, {better:.0}% and {worse:.0}% | 300 | {gap} | {found} |");
    }
    Ok(())
}

/// The bootstrap's estimates on noise, for a model that memorises and for one that cannot.
fn bootstrap() -> Result<()> {
    println!("| model | apparent | out of bag | .632 | .632+ |\n|---|---|---|---|---|");
    for model in ["svm:C=1000:gamma=4:probability=false", "logistic:C=1"] {
        let [apparent, out_of_bag, plain, plus] = average(50, |random, cx| {
            let training = train(&unrelated(200, true, random)?, model, Resampling::Bootstrap, cx)?;
            let found = evaluation(&training).bootstrap.expect("a bootstrap was asked for");
            Ok([found.apparent, found.out_of_bag, found.point_632, found.point_632_plus])
        })?;
        println!("| `{model}` | {apparent} | {out_of_bag} | {plain} | {plus} |");
    }
    Ok(())
}

/// The mean of each figure over the runs, with its standard error, as percentages.
fn average<const N: usize>(
    runs: u64,
    run: impl Fn(&mut Pcg64, &Context) -> Result<[f64; N]> + Sync,
) -> Result<[String; N]> {
    let seeded = |seed| {
        let cx = Context::new().with_threads(1).with_seed(seed);
        run(&mut Pcg64::seed_from_u64(seed + 1_000_000), &cx)
    };
    let results: Vec<_> = (0..runs).into_par_iter().map(seeded).collect::<Result<_>>()?;
    Ok(std::array::from_fn(|at| {
        let (figures, runs) = (results.iter().map(|result| 100.0 * result[at]), runs as f64);
        let mean = figures.clone().sum::<f64>() / runs;
        let variance = figures.map(|figure| (figure - mean).powi(2)).sum::<f64>() / (runs - 1.0);
        if mean.is_nan() {
            "–".into()
        } else {
            format!("{mean:.1}% ± {:.1}", (variance / runs).sqrt())
        }
    }))
}

fn normal(random: &mut Pcg64) -> f64 {
    Normal::standard().inverse_cdf(random.random_range(f64::EPSILON..1.0))
}

fn table(columns: Vec<Vec<f64>>, labels: Vec<bool>) -> Result<Table> {
    let features = (0..).zip(columns).map(|(at, values)| Column::numbers(format!("x{at}"), values));
    Table::new(features.chain([Column::booleans("class", labels.into_iter().map(Some))]).collect())
}

/// Five normal features, and labels that are `even` halves or else coin flips.
fn unrelated(rows: usize, even: bool, random: &mut Pcg64) -> Result<Table> {
    let columns = (0..5).map(|_| (0..rows).map(|_| normal(random)).collect()).collect();
    let mut labels =
        Vec::from_iter((0..rows).map(|row| if even { row % 2 == 0 } else { random.random() }));
    labels.shuffle(random);
    table(columns, labels)
}

fn train(table: &Table, model: &str, evaluate: Resampling, cx: &Context) -> Result<Training> {
    let mut options = Options::default();
    options.evaluate = evaluate;
    workflow::train(table.into(), &model.parse()?, &options, cx)
}

fn evaluation(training: &Training) -> &Evaluation {
    training.model.summary().evaluation.as_ref().expect("an estimate was asked for")
}

fn listed(models: [&str; 2]) -> Result<Vec<Contender<'static>>> {
    models.iter().map(|model| Ok(model.parse::<Recipe>()?.into())).collect()
}

fn compare(table: &Table, contenders: &[Contender], cx: &Context) -> Result<Comparison> {
    workflow::compare(table.into(), contenders, &Options::default(), cx)
}

/// The first contender's lead in accuracy, and whether it was called really better.
fn lead_of_first(comparison: &Comparison) -> [f64; 2] {
    let won = comparison.models[0].contender == 0;
    let lead = comparison.models[1].test.as_ref().map_or(f64::NAN, |test| test.difference);
    [if won { lead } else { -lead }, (won && comparison.significant).into()]
}

/// Compares two logistic models that each see one column, made to allow the given accuracy. Their
/// mistakes are independent, which is harder on a test than those of models on the same columns.
/// Returns the first's lead, and how often it was found or, between equals, how often any was.
fn compare_views(accuracies: [f64; 2], rows: usize, runs: u64) -> Result<[String; 2]> {
    average(runs, |random, cx| {
        let labels: Vec<bool> = (0..rows).map(|_| random.random()).collect();
        let columns = accuracies.map(|accuracy| {
            let shift = Normal::standard().inverse_cdf(accuracy);
            labels
                .iter()
                .map(|&label| normal(random) + if label { shift } else { -shift })
                .collect()
        });
        let views = [0, 1].map(|column| {
            Contender::outside(format!("view {column}"), move |fold: &Fold, _: &Split| {
                let view = |all: &Features| {
                    Features::dense(
                        Vec::from_iter((0..all.rows()).map(|r| all.row(r).get(column))),
                        1,
                    )
                };
                let data =
                    Examples::new(view(fold.train.features())?, fold.train.target().clone())?;
                Logistic::default().fit(&data, cx)?.predict(&view(&fold.test)?, cx)
            })
        });
        let comparison = compare(&table(columns.into(), labels)?, &views, cx)?;
        let [lead, found] = lead_of_first(&comparison);
        Ok([
            lead,
            if accuracies[0] == accuracies[1] { comparison.significant.into() } else { found },
        ])
    })
}
