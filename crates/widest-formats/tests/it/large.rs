//! Files of many blocks, read whole and in batches, and files past the limits.

use std::io::Write;

use widest::data::{Roles, Schema, Table};
use widest::{Context, Result};
use widest_formats::Reader;

use crate::{assert_refused, content, read};

const ROWS: usize = 36_000;

fn batches(reader: &Reader, text: impl AsRef<[u8]>) -> Result<Vec<Table>> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_ref()).unwrap();
    reader.batches(file.path())?.collect()
}

/// Each row's line and cells.
fn rows(table: &Table) -> impl Iterator<Item = (usize, Vec<String>)> {
    let cells = |row| table.columns().iter().map(|column| column.cell(row).into()).collect();
    (0..table.rows()).map(move |row| (table.line(row), cells(row)))
}

#[test]
fn rows_survive_the_joints_between_blocks() {
    let (mut text, mut expected, mut line) = (b"x,note,code\r\n".to_vec(), Vec::new(), 2);
    for row in 0..ROWS {
        let note = match row % 3 {
            0 => format!("{}, \"{row}\"\r\nend", "some\r\nlines ".repeat(row % 17)),
            _ if row == ROWS - 2 => "Grüße aus Zürich, für die Bäckerei".into(),
            _ => "plain".into(),
        };
        // The codes turn out not to be numbers long after the first blocks.
        let code = if row == ROWS - 1 { "x7".into() } else { format!("{:02}", row % 40) };
        let x = format!("{:.3}", row as f64 / 8.0);
        let gap = if row % 5 == 0 { "\r\n" } else { "" };
        let written = format!("{x},\"{}\",{code}\r\n{gap}", note.replace('"', "\"\""));
        text.extend_from_slice(&encoding_rs::WINDOWS_1252.encode(&written).0);
        expected.push((line, vec![x, note, code]));
        line += written.matches('\n').count();
    }
    text.extend(b"\r\nSource: a survey\r\n");
    for threads in [1, 3] {
        let reader = Reader::default().with_context(&Context::new().with_threads(threads));
        assert!(rows(&reader.parse("data", &text).unwrap()).eq(expected.iter().cloned()));
    }
    let parts = batches(&Reader::default(), &text).unwrap();
    assert!(parts.len() > 1 && parts.iter().flat_map(rows).eq(expected));
}

#[test]
fn a_late_change_of_encoding_is_refused() {
    let text = format!("x,town\n{}", format!("1,Zürich{}\n", " ".repeat(60)).repeat(ROWS));
    assert_refused([text.as_bytes(), b"2,Z\xfcrich\n"].concat(), "line 36002: this is not UTF-8");
}

#[test]
fn every_format_gives_its_rows_in_batches() {
    let pad = " ".repeat(40);
    type Line = fn(usize) -> String;
    let forms: [(&str, Line); 3] = [
        ("@relation r\n@attribute x real\n@data\n", |row| format!("{{0 {row}}}")),
        ("", |row| format!("{{\"x\": {row}}}")),
        ("", |row| format!("{row} 1:1")),
    ];
    for (header, row) in forms {
        let lines = (0..ROWS).map(|at| format!("{}{pad}\n", row(at)));
        let parts =
            batches(&Reader::default(), header.to_owned() + &lines.collect::<String>()).unwrap();
        let first = 1 + header.lines().count();
        let expected = (0..ROWS).map(|at| (first + at, vec![at.to_string()]));
        assert!(parts.len() > 1 && parts.iter().flat_map(rows).eq(expected), "{}", row(0));
    }
}

#[test]
fn numbers_have_the_nearest_value_and_keep_their_spelling() {
    let mut state = 7u64;
    let mut texts = [
        "-0",
        "0.0",
        "-0.00",
        "1.",
        ".5",
        "+1",
        "007",
        "1e5",
        "1E+05",
        "0.0e+00",
        "0.5e+01",
        "1e-00",
        "1e+100",
        "NaN",
        "n/a",
        "9007199254740993",
    ]
    .map(String::from)
    .to_vec();
    for at in 0..6000 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let value = (state as i64) as f64 * 10f64.powi(at % 41 - 38);
        let digits = (state >> 40) as usize % 24;
        let scientific = format!("{value:.digits$e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap();
        texts.push(match at % 3 {
            0 => format!("{value:.digits$}"),
            1 => format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap()),
            _ => value.to_string(),
        });
    }
    let table = read(format!("x\n{}\n", texts.join("\n"))).unwrap();
    let column = &table.columns()[0];
    for (row, (text, value)) in texts.iter().zip(column.as_numbers().unwrap()).enumerate() {
        assert_eq!(
            format!("{value:?}"),
            format!("{:?}", text.parse().unwrap_or(f64::NAN)),
            "{text}"
        );
        assert_eq!(column.cell(row), **text);
    }
}

#[test]
fn a_late_decimal_comma_settles_a_whole_file_and_stops_a_stream() {
    let text = format!("a|b\n{}2.000|0,5\n", format!("1.234|5{}\n", " ".repeat(40)).repeat(ROWS));
    assert_eq!(read(&text).unwrap().columns()[0].as_numbers().unwrap()[0], 1234.0);
    let message = batches(&Reader::default(), text).unwrap_err().to_string();
    assert!(message.contains("line 2, column 'a': '1.234' can be 1.234 or 1234"), "{message}");
}

#[test]
fn a_schema_settles_what_a_few_rows_leave_open() {
    let for_model = |training: &str, text: &str| {
        let schema = Schema::infer(&read(training).unwrap(), &Roles::default()).unwrap();
        content(&Reader::default().with_schema(&schema).parse("data", text.as_bytes()).unwrap())
    };
    let words = "colour,shape,y\nred,round,a\nblue,flat,b\nred,flat,a\n";
    assert_eq!(for_model(words, "red,flat\nblue,round\n"), "column1=red|blue column2=flat|round");
    assert_eq!(for_model(words, "From,Bern\nShape,colour\nflat,red\n"), "Shape=flat colour=red");
    let years = &format!("2019,2020,2021,y\n{}", "5,3,1,a\n2,9,4,b\n1,1,7,a\n2,2,2,b\n".repeat(3));
    assert_eq!(for_model(years, "2021,2019,2020\n1,2,3\n"), "2021=[1.0] 2019=[2.0] 2020=[3.0]");
    let commas = "x;z;y\n1.234;0,5;a\n2.500;7;b\n";
    assert_eq!(for_model(commas, "x;z\n1.234;2\n"), "x=[1234.0] z=[2.0]");
    assert_eq!(for_model(commas, "x,z\n1.234,2.5\n"), "x=[1.234] z=[2.5]");
    let numbers = "x,z,y\n1,5,a\n2,7,b\n";
    assert_eq!(for_model(numbers, "x;z;order\n1;2;1,234\n"), "x=[1.0] z=[2.0] order=1,234");
    assert_eq!(for_model(numbers, "3,\n"), "column1=[3.0] column2=[NaN]");
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_refused("1,".repeat(1 << 20) + "a\n", "has 1048577 columns, and the limit is 1048576");
    assert_refused(
        format!("x,y\n1,a\n2,{}\n", "b".repeat(65 << 20)),
        "line 3: this row is longer than the limit of 64 MiB",
    );
    let keys = (0..8000).map(|at| format!("{{\"k{at}\": 1}}\n"));
    assert_refused(keys.collect::<String>(), "expands to 8000 rows of 8000 columns");

    let packed = zstd::encode_all(format!("#{}\n", " ".repeat(1 << 20)).as_bytes(), 1).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&packed.repeat(300)).unwrap();
    let error = widest_formats::libsvm::Ranges::read(file.path()).unwrap_err();
    assert!(error.to_string().contains("expands to more than 1000 times"), "{error}");
}

#[test]
fn a_target_with_thousands_of_values_is_refused() {
    let classes = |prefix: &str, count: usize, categorical: bool| {
        let rows = (0..3 * count).map(|row| format!("{},{prefix}{}\n", row % 7, row % count));
        let mut roles = Roles::default();
        roles.categorical.extend(categorical.then(|| "y".into()));
        let schema = Schema::infer(&read(format!("x,y\n{}", rows.collect::<String>()))?, &roles)?;
        Ok::<_, widest::Error>(schema.classes().names().len())
    };
    assert_eq!(classes("", 1024, false).unwrap(), 1024);
    assert_eq!(classes("", 1025, true).unwrap(), 1025);
    assert!(classes("", 1025, false).unwrap_err().to_string().contains("limit of 1024"));
    assert!(classes("c", 4097, false).unwrap_err().to_string().contains("limit of 4096"));
}
