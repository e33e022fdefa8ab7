//! Predicts for many fitted candidates together, so that each kernel value is computed once.

use super::decision::ScoreDecoder;
use super::fit::KernelData;
use super::formulation::{PairFit, Penalties};
use crate::compute::random::scramble;
use crate::kernel::{Expansion, Terms};
use crate::learn::{Outcome, PairScores};
use crate::{Context, Features, Matrix, Prediction, Result};

/// One candidate on one split.
pub(super) struct CandidateFit<'a> {
    pub(super) penalties: &'a Penalties<'a>,
    pub(super) fits: Vec<((usize, usize), &'a PairFit)>,
}

/// Each candidate's predictions of the `test` rows, and of the data's `train` rows if given. With
/// `wants_pair_scores`, those that ask for probabilities are uncalibrated, and give their scores.
pub(super) fn outcomes(
    kernel_data: &KernelData,
    fitted: Vec<Result<CandidateFit>>,
    test: (&Features, &[usize]),
    train: Option<&[usize]>,
    wants_pair_scores: bool,
    cx: &Context,
) -> Result<Vec<Result<Outcome>>> {
    let bounded = kernel_data.source.kernel.is_radial();
    let is_single =
        |fitted: &CandidateFit| bounded && fitted.fits.iter().all(|(_, fit)| fit.single);
    // Fits that `f32` serves are evaluated apart from the rest. They have the small values of C,
    // and so the most support vectors.
    let mut predictions = Vec::new();
    for single in [false, true] {
        let members: Vec<&CandidateFit> =
            fitted.iter().flatten().filter(|fitted| is_single(fitted) == single).collect();
        let columns: Vec<_> = members.iter().flat_map(|fitted| &fitted.fits).collect();
        let expansion = Expansion::new(
            &kernel_data.source,
            &terms(kernel_data, &columns),
            columns.len(),
            single,
        );
        let predict = |features, rows| {
            predict(kernel_data, &expansion, &members, (features, rows), wants_pair_scores, cx)
        };
        let trains = train.map(|rows| predict(kernel_data.data.features(), rows)).transpose()?;
        predictions
            .push((predict(test.0, test.1)?.into_iter(), trains.unwrap_or_default().into_iter()));
    }
    let outcome = |fitted: Result<CandidateFit>| {
        let fitted = fitted?;
        let (tests, trains) = &mut predictions[usize::from(is_single(&fitted))];
        let fits: Vec<_> = fitted.fits.iter().map(|(_, fit)| *fit).collect();
        let warnings = kernel_data.warnings(fitted.penalties.machine, &fits);
        let (test, pair_scores) = tests.next().unwrap_or_default();
        Ok(Outcome {
            test,
            train: trains.next().map(|(train, _)| train),
            warnings,
            pair_scores,
            validation: None,
        })
    };
    Ok(fitted.into_iter().map(outcome).collect())
}

/// A prediction for each member, whose pairs are the expansion's columns in turn.
fn predict(
    kernel_data: &KernelData,
    expansion: &Expansion,
    members: &[&CandidateFit],
    (features, rows): (&Features, &[usize]),
    wants_pair_scores: bool,
    cx: &Context,
) -> Result<Vec<(Prediction, Option<PairScores>)>> {
    if members.is_empty() {
        return Ok(Vec::new());
    }
    expansion.check_rows(features)?;
    let decoder = |CandidateFit { penalties, fits }: &&CandidateFit| {
        let formulation = penalties.machine.formulation;
        ScoreDecoder {
            formulation,
            class_count: kernel_data.classes.len(),
            present: penalties.present.clone(),
            intercepts: fits.iter().map(|(_, fit)| fit.intercept).collect(),
            sigmoids: fits
                .iter()
                .filter_map(|(_, fit)| fit.calibration)
                .filter(|_| formulation.classifies())
                .collect(),
            density_marks: Vec::new(),
            break_ties: penalties.machine.settings.flag("break_ties"),
            zero_is_second: false,
        }
    };
    let decoders: Vec<ScoreDecoder> = members.iter().map(decoder).collect();
    let gives_scores = |member: &CandidateFit| {
        let machine = member.penalties.machine;
        wants_pair_scores
            && machine.formulation.classifies()
            && machine.settings.flag("probability")
    };
    let decide = |sums: Matrix| {
        let mut end = 0;
        let each = decoders.iter().zip(members).map(|(decoder, member)| {
            let first = end;
            end += decoder.intercepts.len();
            let scores = gives_scores(member).then(|| decoder.pair_scores(&sums, first));
            (decoder.decide(&sums, first), scores.unwrap_or_default())
        });
        each.collect::<Vec<_>>().into_iter()
    };
    let mut blocks = expansion.map_blocks(features, rows, cx, decide)?;
    let join = |(decoder, member): (&ScoreDecoder, &&CandidateFit)| {
        let (predictions, scores): (Vec<_>, Vec<Vec<f64>>) =
            blocks.iter_mut().filter_map(Iterator::next).unzip();
        let pair_scores = gives_scores(member).then(|| PairScores {
            classes: decoder.present.clone(),
            class_weights: member.penalties.calibration_weights(),
            values: scores.concat(),
        });
        (decoder.join(predictions), pair_scores)
    };
    Ok(decoders.iter().zip(members).map(join).collect())
}

/// The kernel sums of many fits, one for each of `columns`, grouped by the class of their rows.
fn terms(kernel_data: &KernelData, columns: &[&((usize, usize), &PairFit)]) -> Vec<Terms> {
    // Two classes are summed together and in mixed order, which keeps partial sums small.
    let together = kernel_data.classes.len() <= 2;
    let mut places = vec![usize::MAX; kernel_data.data.rows()];
    let of_class = |class: usize| {
        let involves = |&column: &usize| {
            together || columns[column].0.0 == class || columns[column].0.1 == class
        };
        let targets: Vec<usize> = (0..columns.len()).filter(involves).collect();
        let terms_in_class = |column: usize| {
            let &(pair, fit) = columns[column];
            let cut = fit
                .terms
                .partition_point(|term| (term.0 as usize) < kernel_data.classes[pair.0].len());
            let terms = if together {
                &fit.terms[..]
            } else if pair.0 == class {
                &fit.terms[..cut]
            } else {
                &fit.terms[cut..]
            };
            terms.iter().map(move |&(position, coefficient)| {
                (kernel_data.row_at(pair, position), coefficient)
            })
        };
        let all = targets.iter().flat_map(|&column| terms_in_class(column)).map(|term| term.0);
        let mut rows: Vec<usize> =
            all.filter(|&row| std::mem::replace(&mut places[row], 0) == usize::MAX).collect();
        rows.sort_unstable_by_key(|&row| scramble(row as u64));
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        let mut coefficients = Matrix::zeros(targets.len(), rows.len());
        for (output, &column) in targets.iter().enumerate() {
            terms_in_class(column).for_each(|(row, coefficient)| {
                coefficients.row_mut(output)[places[row]] = coefficient
            });
        }
        Terms { rows, coefficients, targets }
    };
    (0..if together { 1 } else { kernel_data.classes.len() }).map(of_class).collect()
}
