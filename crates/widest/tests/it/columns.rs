//! Dates, free text and rare categories.

use widest::Features;
use widest::data::{Column, DateOrder, Role, Roles, Schema, Table};
use widest::prepare::{Pipeline, Preparation, Scale};

/// A column `x` of cells that are separated by `|`, and alternating labels.
fn table(cells: &str) -> Table {
    let x = Column::text("x", cells.split('|').map(Some));
    let y = Column::booleans("y", (0..x.rows()).map(|row| Some(row % 2 == 0)));
    Table::new(vec![x, y]).unwrap()
}

fn fitted(table: &Table, roles: &Roles) -> widest::Result<Pipeline> {
    let encoded = Schema::infer(table, roles)?.encode(table, true)?;
    let mut preparation = Preparation::default();
    preparation.scale = Scale::None;
    preparation.fit(&encoded, &Vec::from_iter(0..table.rows()), None)
}

fn dense(features: &Features) -> Vec<Vec<f64>> {
    let row = |at| Vec::from_iter((0..features.columns()).map(|c| features.row(at).get(c)));
    (0..features.rows()).map(row).collect()
}

fn read(pipeline: &Pipeline, table: &Table) -> Result<Vec<f64>, String> {
    let (features, _) = pipeline.apply(table, false).map_err(|error| error.to_string())?;
    Ok(dense(&features).concat())
}

fn days(table: &Table) -> Result<Vec<f64>, String> {
    read(&fitted(table, &Roles::default()).map_err(|error| error.to_string())?, table)
}

/// 5 March 2024 and 31 December 1999.
const DAYS: [f64; 2] = [19_787.0, 10_956.0];

#[test]
fn every_usual_spelling_of_a_date_is_the_same_number() {
    let spellings = [
        "2024-03-05|1999-12-31",
        "2024/3/5|1999.12.31",
        "20240305|19991231",
        "05/03/2024|31/12/1999",
        "3/5/2024|12/31/1999",
        "5.3.24|31.12.99",
        "5. 3. 2024|31. 12. 1999",
        "03-05-24|12-31-99",
        "24-03-05|99-12-31",
        "5-Mar-24|31-DEC-99",
        "05MAR2024|31dec1999",
        "March 5, 2024|Dec. 31st, 1999",
        "Tuesday, 5th of March 2024|Fri 31 Dec 1999",
        "2024年3月5日|1999年12月31日",
        "2024-03-05T00:00:00Z|1999-12-31 00:00:00.000",
        "2024-03-05 01:30+01:30|1999-12-30T19:00:00-0500",
        "3/5/2024 12:00 AM|12/31/1999 12:00:00 am",
        "Tue Mar  5 00:00:00 UTC 2024|Fri, 31 Dec 1999 02:00:00 +02",
    ];
    for cells in spellings {
        assert_eq!(days(&table(cells)), Ok(DAYS.into()), "{cells}");
    }
    assert_eq!(days(&table("1970-02|Mar 1970|04/1970")), Ok(vec![31.0, 59.0, 90.0]));
    assert_eq!(days(&table("1969-12-31 18:00|1970-01-01 12:00 pm")), Ok(vec![-0.25, 0.5]));
    assert_eq!(days(&table("6:00|18:00:00|9:00 PM")), Ok(vec![0.25, 0.75, 0.875]));
    let blanks = days(&table("1970-01-02|NaT||0000-00-00|-|1970-01-04"));
    assert_eq!(blanks, Ok(vec![1.0, 2.0, 2.0, 2.0, 2.0, 3.0]));
}

#[test]
fn a_date_that_can_be_read_two_ways_is_refused_until_the_order_is_given() {
    let open = table("01/01/2024|05/03/2024");
    let message = days(&open).unwrap_err();
    assert!(message.starts_with("row 1, column 'x': '05/03/2024' can be 2024-03-05 or 2024-05-03"));
    let given = |order| days(&open.clone().with_date_order(Some(order))).map(|days| days[1]);
    assert_eq!(given(DateOrder::DayFirst), Ok(DAYS[0]));
    assert_eq!(given(DateOrder::MonthFirst), Ok(DAYS[0] + 59.0));
    assert!(given(DateOrder::YearFirst).is_err());

    assert!(days(&table("24-03-05|24-03-06|24-04-17")).unwrap_err().contains("--date-order ymd"));
    assert!(days(&table("13/01/2024|01/02/2024|01/13/2024")).unwrap_err().starts_with("row 2"));
    for stray in ["soon", "2024-02-30", "12:30"] {
        let message = days(&table(&format!("2024-01-01|2024-01-02|{stray}|2024-01-04")));
        assert!(message.unwrap_err().starts_with("row 2, column 'x'"), "{stray}");
    }
}

#[test]
fn any_part_of_a_later_table_is_read_as_the_whole_or_refused() {
    let day_first = fitted(&table("05/03/2024|31/12/1999"), &Roles::default()).unwrap();
    assert_eq!(read(&day_first, &table("05/03/2024|2024-03-05")), Ok(vec![DAYS[0]; 2]));
    let other_order = table("03/05/2024|12/31/1999");
    assert!(read(&day_first, &other_order).unwrap_err().contains("as in the training data"));
    let told = other_order.clone().with_date_order(Some(DateOrder::MonthFirst));
    assert_eq!(read(&day_first, &told), Ok(DAYS.into()));

    let iso = fitted(&table("2024-03-05|1999-12-31"), &Roles::default()).unwrap();
    assert_eq!(read(&iso, &other_order), Ok(DAYS.into()));
    assert!(read(&iso, &table("03/05/2024")).unwrap_err().contains("--date-order"));
    assert!(read(&iso, &table("24-03-05")).unwrap_err().contains("--date-order ymd"));
    assert!(read(&iso, &table("45356")).unwrap_err().contains("is not a date"));
}

#[test]
fn codes_and_numbers_are_not_taken_for_dates() {
    for cells in ["45-67-89|40-47-84", "10-20|20-30", "May|June", "1 2 24|1 3 24", "3:1|2:0"] {
        let schema = Schema::infer(&table(cells), &Roles::default()).unwrap();
        assert!(matches!(schema.fields()[0].role, Role::Category { .. }), "{cells}");
    }
    assert_eq!(days(&table("20240305|20241305")), Ok(vec![20_240_305.0, 20_241_305.0]));
    let mut roles = Roles::default();
    roles.numeric = vec!["x".into()];
    let numbers = table("20240305|19991231");
    assert_eq!(read(&fitted(&numbers, &roles).unwrap(), &numbers).unwrap()[0], 20_240_305.0);
}

#[test]
fn words_are_weighed_by_the_training_rows_alone() {
    let mut roles = Roles::default();
    roles.text = vec!["x".into()];
    let texts = table("Red, red fox|the RED hen|fox… zebra zebra|");
    let encoded = Schema::infer(&texts, &roles).unwrap().encode(&texts, true).unwrap();
    let pipeline = Preparation::default().fit(&encoded, &[0, 1], None).unwrap();
    assert_eq!(pipeline.feature_names(), ["x:fox", "x:hen", "x:red", "x:the", "x:zebra"]);
    let rows = dense(&pipeline.transform(&encoded, &[0, 2, 3]).unwrap());
    let fox = 1.5_f64.ln() + 1.0;
    let expected = [fox / fox.hypot(2.0), 0.0, 2.0 / fox.hypot(2.0), 0.0, 0.0];
    assert!(rows[0].iter().zip(expected).all(|(found, right)| (found - right).abs() < 1e-15));
    // Only a held-out row has a zebra, so it does not even count in that row's length.
    assert_eq!(rows[1..], [[1.0, 0.0, 0.0, 0.0, 0.0], [0.0; 5]]);

    let features = |rows: &[usize], weights| {
        let pipeline = Preparation::default().fit(&encoded, rows, weights).unwrap();
        dense(&pipeline.transform(&encoded, &[0, 1, 2]).unwrap()).concat()
    };
    let (weighted, copied) =
        (features(&[0, 1, 2], Some(&[3.0, 1.0, 0.0, 1.0][..])), features(&[0, 0, 0, 1], None));
    assert!(weighted.iter().zip(copied).all(|(a, b)| (a - b).abs() < 1e-15));
}

#[test]
fn the_rarest_categories_are_pooled_and_new_ones_join_them() {
    let mut roles = Roles::default();
    roles.max_categories = Some(3);
    let pipeline = fitted(&table("z|z|z|b|b|c|a|d|"), &roles).unwrap();
    assert_eq!(pipeline.feature_names(), ["x=b", "x=z", "x=(other)", "x=(missing)"]);
    let (features, warnings) = pipeline.apply(&table("Z|C|new|"), false).unwrap();
    let ones = dense(&features).into_iter().map(|row| row.iter().position(|&one| one == 1.0));
    assert_eq!(Vec::from_iter(ones), [1, 2, 2, 3].map(Some));
    assert!(warnings[0].message.contains("in 1 row, and it is treated as one of the rare ones"));
    assert!(pipeline.apply(&table("a|d"), true).is_ok());
    assert!(pipeline.apply(&table("new"), true).is_err());

    let many = Vec::from_iter((0..3000).map(|row| format!("shop{}", row % 1000))).join("|");
    assert_eq!(fitted(&table(&many), &Roles::default()).unwrap().width(), 100);
}

fn warning_of(cells: &str) -> String {
    let schema = Schema::infer(&table(cells), &Roles::default()).unwrap();
    schema.warnings().iter().map(|warning| warning.message.as_str()).collect()
}

#[test]
fn a_month_with_a_short_year_is_its_first_day() {
    assert_eq!(days(&table("Mar-24|Dec-99")).unwrap(), [DAYS[0] - 4.0, DAYS[1] - 30.0]);
    assert_eq!(warning_of("Mar-24|Dec-99"), "");
    assert!(warning_of("Mar-24|Dec-14").contains("the number in 'Mar-24' as a year"));
}

#[test]
fn every_usual_spelling_of_a_duration_is_the_same_days() {
    for cells in [
        "1 days 12:00:00|-1 days +18:00:00|0 days 03:00:00.000000",
        "1 day, 12:00:00|-1 day, 18:00:00|3:00:00",
        "36:00:00|-6:00:00|03:00",
        "P1DT12H0M0S|-PT6H|PT180M",
    ] {
        assert_eq!(days(&table(cells)).unwrap(), [1.5, -0.25, 0.125], "{cells}");
    }
    let of_durations = fitted(&table("36:00|12:00|NaT"), &Roles::default()).unwrap();
    assert_eq!(read(&of_durations, &table("06:00|2 days")).unwrap(), [0.25, 2.0]);
    let of_numbers = fitted(&table("36|12"), &Roles::default()).unwrap();
    assert!(read(&of_numbers, &table("06:00")).unwrap_err().contains("is not a number"));
}

#[test]
fn times_that_are_not_read_are_warned_of() {
    for pattern in ["#-Mar", "2024-W#", "#:30.5", "#/03/2024 14:05 CET"] {
        let cells = Vec::from_iter((10..20).map(|n| pattern.replace('#', &n.to_string())));
        let x = Column::text("x", cells.iter().map(Some));
        let others = table(&["1", "2"].repeat(5).join("|")).columns().to_vec();
        let z = Column::numbers("z", others[0].as_numbers().unwrap());
        let table = Table::new(vec![x, z, others[1].clone()]).unwrap();
        let schema = Schema::infer(&table, &Roles::default()).unwrap();
        assert!(schema.warnings()[0].message.contains("is not read as dates"), "{pattern}");
    }
}
