//! Imputing, encoding, scaling and lifts.

use widest::Features;
use widest::data::{Column, Encoded, Table};
use widest::learn::Split;
use widest::prepare::{Lift, Pipeline, Preparation, Scale};

use crate::schema::{infer, table};

const SCALES: [Scale; 4] = [Scale::Auto, Scale::Standard, Scale::Range, Scale::None];

fn scaled(scale: Scale) -> Preparation {
    let mut preparation = Preparation::default();
    preparation.scale = scale;
    preparation
}

fn encode(table: &Table) -> Encoded {
    infer(table).encode(table, true).unwrap()
}

fn fit(table: &Table, scale: Scale) -> Pipeline {
    scaled(scale).fit(&encode(table), &Vec::from_iter(0..table.rows()), None).unwrap()
}

fn column(features: &Features, at: usize) -> Vec<f64> {
    (0..features.rows()).map(|row| features.row(row).get(at)).collect()
}

fn values(features: &Features) -> Vec<f64> {
    let row = |row| (0..features.columns()).map(move |at| features.row(row).get(at));
    (0..features.rows()).flat_map(row).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12);
    assert!(close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn sparse(rows: &[Vec<(u32, f64)>]) -> Table {
    let (mut starts, mut indices, mut values) = (vec![0], vec![], vec![]);
    for row in rows {
        indices.extend(row.iter().map(|entry| entry.0));
        values.extend(row.iter().map(|entry| entry.1));
        starts.push(values.len());
    }
    let width = indices.iter().max().map_or(1, |&last| last as usize + 1);
    let labels = Column::integers("label", (0..rows.len() as i64).map(|row| Some(row % 2)));
    Table::sparse(Features::sparse(starts, indices, values, width).unwrap(), Some(labels)).unwrap()
}

#[test]
fn each_scale_treats_numbers_and_indicators_as_documented() {
    let table = table(&[("x", "0|2||10"), ("b", "1|0|1|"), ("c", "p|q||p"), ("y", "a|b|a|b")]);
    let features = |scale| fit(&table, scale).apply(&table, true).unwrap().0;
    let pipeline = fit(&table, Scale::Auto);
    assert_eq!(pipeline.feature_names(), ["x", "b", "c=p", "c=q", "c=(missing)"]);
    assert_eq!(pipeline.imputed(), ["x", "b"]);
    let filled = [0.0, 2.0, 2.0, 10.0];
    assert_close(&column(&features(Scale::None), 0), &filled);
    assert_close(&column(&features(Scale::Auto), 0), &filled.map(|x| (x - 3.5) / 14.75f64.sqrt()));
    assert_close(&column(&features(Scale::Range), 0), &[-1.0, -0.6, -0.6, 1.0]);
    for scale in [Scale::Auto, Scale::Range, Scale::None] {
        assert_eq!(column(&features(scale), 1), [1.0, 0.0, 1.0, 1.0]);
        assert_eq!(column(&features(scale), 4), [0.0, 0.0, 1.0, 0.0]);
    }
    assert_close(&column(&features(Scale::Standard), 2), &[1.0, -1.0, -1.0, 1.0]);
}

#[test]
fn scaling_survives_offsets_extremes_and_constant_folds() {
    for cells in ["1000000000|1000000002", "-1e300|1e300", "1e-300|3e-300"] {
        let table = table(&[("x", cells), ("y", "a|b")]);
        assert_close(
            &values(&fit(&table, Scale::Auto).apply(&table, true).unwrap().0),
            &[-1.0, 1.0],
        );
    }
    let data = encode(&table(&[("x", "0.1|0.1|0.1|2.1"), ("y", "a|b|a|b")]));
    let split = Split::new(vec![0, 1, 2], vec![3]);
    let (train, test) = Preparation::default().split(&data, &split, None).unwrap();
    assert_eq!((values(&train), values(&test)), (vec![0.0; 3], vec![2.0]));
}

#[test]
fn held_out_rows_do_not_shape_the_preparation() {
    let split = Split::new(vec![0, 1, 2, 3], vec![4, 5]);
    for scale in SCALES {
        let [one, other] = ["1|2||8||5", "1|2||8||-900"].map(|x| {
            let data = encode(&table(&[("x", x), ("y", "a|b|a|b|a|b")]));
            let (train, test) = scaled(scale).split(&data, &split, None).unwrap();
            let whole = scaled(scale).fit(&data, &split.train, None).unwrap();
            assert_eq!(whole.transform(&data, &split.test).unwrap(), test);
            (train, test.row(0).get(0))
        });
        assert_eq!(one, other);
    }
}

#[test]
fn a_weight_counts_as_repeats_of_its_row() {
    let data = encode(&table(&[("x", "1|2|4|9||70"), ("b", "0|1|1|0||1"), ("y", "a|b|a|b|a|b")]));
    let (all, weights) = ([0, 1, 2, 3, 4, 5], [3.0, 1.0, 1.0, 1.0, 2.0, 0.0]);
    for scale in SCALES {
        let weighted = scaled(scale).fit(&data, &all, Some(&weights)).unwrap();
        let repeated = scaled(scale).fit(&data, &[0, 0, 0, 1, 2, 3, 4, 4], None).unwrap();
        let [a, b] = [weighted, repeated].map(|p| values(&p.transform(&data, &all).unwrap()));
        assert_close(&a, &b);
    }
}

#[test]
fn sparse_numbers_are_divided_and_never_centred() {
    let rows: Vec<_> = (1..=100).map(|at| vec![(at, if at == 1 { -8.0 } else { 0.5 })]).collect();
    let table = sparse(&rows);
    let expected =
        [(Scale::Auto, 0.5), (Scale::Range, 1.0), (Scale::Standard, 1.0 / 0.0099f64.sqrt())];
    for (scale, second) in expected {
        let (features, _) = fit(&table, scale).apply(&table, true).unwrap();
        assert!(features.is_sparse());
        assert_eq!(values(&features).iter().filter(|&&value| value != 0.0).count(), 100);
        assert_close(
            &[features.row(0).get(0), features.row(1).get(1)],
            &[-second.max(1.0), second],
        );
    }
}

#[test]
fn content_and_not_the_format_decides_the_features() {
    for (rows, width) in [(6, 3), (80, 80)] {
        let value = |row: usize, at: usize| if row % width == at { 2.0 + row as f64 } else { 0.0 };
        let entries = |row| (0..width).map(|at| (at as u32 + 1, value(row, at))).collect();
        let as_sparse = sparse(&Vec::from_iter((0..rows).map(entries)));
        let numbers = |at| Column::numbers("", Vec::from_iter((0..rows).map(|row| value(row, at))));
        let columns = (0..width).map(numbers).chain(as_sparse.columns().iter().cloned());
        let as_columns = Table::unnamed(columns.collect()).unwrap();
        let [a, b] =
            [as_sparse, as_columns].map(|t| fit(&t, Scale::Auto).apply(&t, true).unwrap().0);
        assert_eq!((a.is_sparse(), &a), (width == 80, &b));
    }
}

#[test]
fn many_categories_give_sparse_rows_with_their_numbers_centred() {
    let table = Table::new(vec![
        Column::text("town", (0..600).map(|row| Some(format!("t{}", row % 200)))),
        Column::numbers("x", Vec::from_iter((0..600).map(|row| f64::from(row % 2 * 4)))),
        Column::integers("y", (0..600).map(|row| Some(row % 3))),
    ]);
    let table = table.unwrap();
    let (features, _) = fit(&table, Scale::Auto).apply(&table, true).unwrap();
    assert_eq!((features.is_sparse(), features.columns()), (true, 101));
    assert_close(&column(&features, 100)[..2], &[-1.0, 1.0]);
}

#[test]
fn independence_of_the_rows_is_claimed_only_when_true() {
    let y = ("y", "a|b|a|b");
    let cases = [
        (table(&[("x", "1|2|4|8"), y]), [true, true, true, false]),
        (table(&[("x", "1|2||8"), y]), [true; 4]),
        (table(&[("c", "p|q|r|"), ("b", "0|1|1|1"), y]), [false, true, false, false]),
        (
            sparse(&[0.5, 0.2, 0.3, 0.9].map(|x| vec![((x * 100.0) as u32, x)])),
            [false, true, true, false],
        ),
        (
            sparse(&[5.0, 2.0, 3.0, 9.0].map(|x| vec![((x * 10.0) as u32, x)])),
            [true, true, true, false],
        ),
    ];
    for (table, expected) in cases {
        let data = encode(&table);
        for (scale, expected) in SCALES.into_iter().zip(expected) {
            let [a, b] = [[0, 1], [1, 3]].map(|rows| {
                scaled(scale)
                    .fit(&data, &rows, None)
                    .unwrap()
                    .transform(&data, &[0, 1, 2, 3])
                    .unwrap()
            });
            assert_eq!((scaled(scale).depends_on_rows(&data), a != b), (expected, expected));
        }
    }
}

#[test]
fn later_columns_match_by_name_and_new_categories_are_counted() {
    let pipeline =
        fit(&table(&[("colour", "red|blue"), ("size cm", "3|5"), ("y", "a|b")]), Scale::None);
    let later = table(&[("Size_CM", "7|8|9"), ("extra", "1|2|3"), ("colour", "BLUE|green|red")]);
    let (features, warnings) = pipeline.apply(&later, false).unwrap();
    assert_eq!(values(&features), [0.0, 7.0, 0.5, 8.0, 1.0, 9.0]);
    assert!(warnings[0].message.contains("in 1 row") && warnings[0].message.contains("'green'"));
    let error = |table: &Table, strict| pipeline.apply(table, strict).unwrap_err().to_string();
    assert!(error(&later, true).starts_with("row 1, column 'colour': 'green'"));
    assert!(error(&table(&[("colour", "red")]), false).contains("lacks the column 'size cm'"));
    assert!(
        error(&table(&[("colour", "red"), ("size cm", "big")]), false).contains("not a number")
    );

    let unnamed = |table: Table| Table::unnamed(table.columns().to_vec()).unwrap();
    let by_position = unnamed(table(&[("a", "red"), ("b", "4")]));
    assert_eq!(values(&pipeline.apply(&by_position, true).unwrap().0), [1.0, 4.0]);
    assert!(error(&unnamed(table(&[("a", "red")])), false).contains("has 1 column"));
}

#[test]
fn categories_that_look_like_numbers_still_match() {
    let pipeline = fit(&table(&[("grade", "01|2|A|B"), ("y", "a|b|a|b")]), Scale::Auto);
    let (features, warnings) = pipeline.apply(&table(&[("grade", "2.0|1")]), false).unwrap();
    assert_eq!((values(&features), warnings), (vec![0., 1., 0., 0., 1., 0., 0., 0.], vec![]));
}

#[test]
fn an_index_means_one_feature_in_every_sparse_file() {
    let apply = |train: &[Vec<(u32, f64)>], test: &[Vec<(u32, f64)>]| {
        let (features, warnings) =
            fit(&sparse(train), Scale::None).apply(&sparse(test), false).unwrap();
        (values(&features), warnings.len())
    };
    let from_zero = [vec![(0, 2.0), (1, 1.0)], vec![(1, 3.0)]];
    assert_eq!(apply(&from_zero, &[vec![(1, 1.0)]]), (vec![0.0, 1.0], 0));
    assert_eq!(apply(&from_zero, &[vec![]]), (vec![0.0, 0.0], 0));
    let wider = [vec![(0, 5.0), (1, 1.0), (2_000_000_000, 7.0)]];
    assert_eq!(apply(&[vec![(1, 1.0)], vec![]], &wider), (vec![1.0, 5.0, 7.0], 1));
}

#[test]
fn mixing_rows_moves_one_input_alone() {
    let table = table(&[("x", "1|2|4"), ("c", "p|q|r"), ("y", "a|b|a")]);
    let pipeline = fit(&table, Scale::None);
    let mixed = encode(&table).mixed(&[0, 1], pipeline.schema().inputs()[1].1.clone(), &[2, 0]);
    let features = pipeline.transform(&mixed.unwrap(), &[0, 1]).unwrap();
    assert_eq!(values(&features), [1.0, 0.0, 0.0, 1.0, 2.0, 1.0, 0.0, 0.0]);
}

#[test]
fn lifts_give_the_named_terms() {
    let features = Features::dense(vec![2.0, 3.0], 2).unwrap();
    let cubic = [2.0, 3.0, 4.0, 6.0, 9.0, 8.0, 12.0, 18.0, 27.0];
    assert_eq!(values(&features.lifted(Lift::Polynomial(3)).unwrap()), cubic);
    assert_eq!(values(&features.lifted(Lift::SquaredNorm).unwrap()), [2.0, 3.0, 13.0]);
    let names = Lift::Polynomial(3).names(&["a".into(), "b".into()]).join(" ");
    assert_eq!(names, "a b a^2 a*b b^2 a^3 a^2*b a*b^2 b^3");
}

#[test]
fn sparse_lifts_equal_dense_ones_for_every_pattern_of_zeros() {
    let lifts = (1..=4).map(Lift::Polynomial).chain([Lift::SquaredNorm]);
    for (lift, pattern) in lifts.flat_map(|lift| (0..32).map(move |pattern| (lift, pattern))) {
        let indices: Vec<u32> = (0..5).filter(|at| pattern >> at & 1 == 1).collect();
        let primes = Vec::from_iter(indices.iter().map(|&at| [2., 3., 5., 7., 11.][at as usize]));
        let sparse = Features::sparse(vec![0, indices.len()], indices, primes, 5).unwrap();
        let dense = Features::dense(values(&sparse), 5).unwrap();
        assert_eq!(values(&sparse.lifted(lift).unwrap()), values(&dense.lifted(lift).unwrap()));
    }
}

#[test]
fn lifts_past_the_limits_are_refused() {
    let error = |rows: usize, columns, value, degree| {
        let features = Features::dense(vec![value; rows * columns], columns).unwrap();
        features.lifted(Lift::Polynomial(degree)).unwrap_err().to_string()
    };
    assert!(error(1, 100_000, 1.0, 30).contains("limit of 1048576 columns"));
    assert!(error(2000, 100, 1.0, 3).contains("the limit is 268435456"));
    assert!(error(1, 1, 1e200, 2).contains("overflows"));
    assert!(["poly0", "poly33", "cube"].iter().all(|text| text.parse::<Lift>().is_err()));
}

fn raw(table: &Table) -> Pipeline {
    let mut preparation = Preparation::default();
    preparation.raw = true;
    preparation.fit(&encode(table), &[0], None).unwrap()
}

#[test]
fn raw_features_keep_numbers_and_blanks_and_code_categories() {
    let columns = [("c", "r|q||p"), ("x", "0|2||10"), ("two", "u|v|v|u"), ("y", "a|b|a|b")];
    let (train, later) = (table(&columns), table(&[("c", "z|p"), ("x", "7|"), ("two", "w|v")]));
    let pipeline = raw(&train);
    assert_eq!(pipeline.feature_names(), ["c", "x", "two"]);
    let categories = format!("{:?}", pipeline.categories());
    assert_eq!(categories, r#"[(0, ["p", "q", "r"]), (2, ["u", "v"])]"#);
    let [train, later] = [train, later].map(|table| pipeline.apply(&table, false).unwrap().0);
    assert_eq!(train.categories(), [0, 2]);
    let shown = |features| format!("{:?}", values(features)).replace(".0", "");
    assert_eq!(shown(&train), "[2, 0, 0, 1, 2, 1, NaN, NaN, 1, 0, 10, 0]");
    assert_eq!(shown(&later), "[3, 7, 2, 0, NaN, 1]");
}

#[test]
fn wide_raw_features_stay_sparse() {
    let number = |at: usize| {
        let values = (0..100).map(|row| if row == at { 2.5 + at as f64 } else { 0.0 });
        Column::numbers(format!("x{at}"), Vec::from_iter(values))
    };
    let mut columns = Vec::from_iter((0..100).map(number));
    columns.push(Column::text("c", (0..100).map(|row| [Some("p"), Some("q"), None][row % 3])));
    columns.push(Column::booleans("y", (0..100).map(|row| Some(row % 2 == 0))));
    let table = Table::new(columns).unwrap();
    let features = raw(&table).apply(&table, true).unwrap().0;
    assert!(features.is_sparse() && features.categories() == [100]);
    assert_eq!(features.row(7).get(7), 9.5);
    assert_eq!(format!("{:?}", &column(&features, 100)[..3]), "[0.0, 1.0, NaN]");
}

#[test]
fn raw_features_refuse_infinity_and_codes_that_are_not_whole() {
    assert!(Features::raw(vec![f64::NAN, f64::INFINITY], 1).is_err());
    for (code, column) in [(0.5, 0), (-1.0, 0), (1e9, 0), (1.0, 1)] {
        assert!(Features::raw(vec![code], 1).unwrap().with_categories([column]).is_err());
    }
}
