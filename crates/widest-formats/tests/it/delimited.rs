//! CSV and its relatives, as people save them.

use widest_formats::{ReadOptions, Reader};

use crate::{assert_refused, content, read};

const CLEAN: &str = "size,town,kind\n1234.5,Zürich,a\n-0.25,São Paulo,b\n,Zürich,a\n";
const CONTENT: &str = "size=[1234.5, -0.25, NaN] town=Zürich|São Paulo|Zürich kind=a|b|a";

#[test]
fn other_ways_to_save_a_table_give_the_same_table() {
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", ").replace("São Paulo", "\"São Paulo\""),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace('\n', "\n\n,,\n  \n"),
        CLEAN.replace("\n,", "\nN/A,"),
        CLEAN.replace("\n,", "\nsize,town,kind\n# a remark\n,"),
        CLEAN.replace("1234.5", "\"$1,234.50\"").replace("-0.25", "(0.25)"),
        CLEAN.replace("1234.5", "123450%").replace("-0.25", "−2.5E-1"),
        semicolons.replace('.', ","),
        semicolons.replace("1234.5", "1.234,5").replace("-0.25", "0,25-"),
        format!("```csv\n{CLEAN}```\n"),
        format!("sep=;\n{semicolons}"),
        format!("\u{feff}{CLEAN}\u{1a}"),
        format!("Survey, spring\nExported,,\n\n{CLEAN}\nSource: the survey\n"),
        format!("{CLEAN}Total,7,\n"),
        CLEAN.replace("kind\n", "kind\nkg,,\n"),
        format!("# size, town, and kind\n{CLEAN}"),
        CLEAN.replace("\n,", "\n\u{feff}size,town,kind\n,"),
        CLEAN.replace("kind\n", "kind\n----,----,----\n") + "\n(3 rows affected)\n",
        CLEAN.replace(',', " | ").replace("kind\n", "kind\n---+---+---\n") + "(3 rows)\n",
        "size     town        kind\n1234.5   Zürich      a\n-0.25 \"São Paulo\" b\nNA Zürich a"
            .into(),
    ];
    for text in texts {
        assert_eq!(read(&text).map(|table| content(&table)).unwrap(), CONTENT, "{text:?}");
    }
}

#[test]
fn encodings_give_the_same_table() {
    let utf16 = [0xfeff].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    let files = [utf16.collect(), encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned()];
    files.iter().for_each(|bytes| assert_eq!(content(&read(bytes).unwrap()), CONTENT));
}

#[test]
fn the_header_is_told_from_data() {
    let numbered = format!("0,1,2,kind\n{}", "5,3,8,a\n2,9,1,b\n".repeat(5));
    let years = format!("2019,2020,kind\n{}", "5,3,a\n2,9,b\n".repeat(5));
    let cases = [
        ("0,0\n1,0\n3,1\n4,1\n", false, 4),
        ("1,2,a\n3,4,b\n", false, 2),
        ("5.1,3.5,setosa\n", false, 1),
        (",,a\n3,4,b\n", false, 2),
        ("|a title\n25, Private, <=50K.\n38, ?, >50K.\n", false, 2),
        ("red,yes\nblue,no\nred,yes\n", false, 3),
        ("1,5;2,5;a\n3,5;4,5;b\n", false, 2),
        ("colour,sold\nred,yes\nblue,no\n", true, 2),
        ("petal length\n1.5\n", true, 1),
        ("\"x\" \"y\"\n\"1\" 0.5 3\n\"2\" 0.7 4\n", true, 2),
        (&numbered, true, 10),
        (&years, true, 10),
    ];
    for (text, header, rows) in cases {
        let table = read(text).unwrap();
        assert_eq!((table.has_header(), table.rows()), (header, rows), "{text:?}");
    }
    let mut options = ReadOptions::default();
    options.header = Some(true);
    assert_eq!(
        content(&Reader::new(options).parse("data", b"7,5\n1,2\n").unwrap()),
        "7=[1.0] 5=[2.0]"
    );
    (options.header, options.separator) = (Some(false), Some(b':'));
    assert_eq!(
        content(&Reader::new(options).parse("data", b"a:b,c\n").unwrap()),
        "column1=a column2=b,c"
    );
}

#[test]
fn names_are_made_unique() {
    let table = read(",x,x,x_3\n0,1,2,3\n").unwrap();
    assert_eq!(content(&table), "column1=[0.0] x=[1.0] x_3_3=[2.0] x_3=[3.0]");
}

#[test]
fn rows_know_their_lines() {
    for end in ["\n", "\r\n", "\r"] {
        let table =
            read("Title\n\nx,y\n1,\"two\nlines\"\n\n\n2,b\n3,c".replace('\n', end)).unwrap();
        assert_eq!([0, 1, 2].map(|row| table.line(row)), [4, 8, 9]);
        assert_eq!(table.notes(), ["skipped 1 title line"]);
    }
}

#[test]
fn tabs_need_no_quoting_but_may_have_it() {
    let bare = read("n\ttext\n1\t\"Hi, he said\n2\tsix\" long\n3\tend\n").unwrap();
    assert_eq!(content(&bare), "n=[1.0, 2.0, 3.0] text=\"Hi, he said|six\" long|end");
    let quoted = read("n\ttext\n1\t\"a\tb\"\n2\tc\n3\td\n").unwrap();
    assert_eq!(content(&quoted), "n=[1.0, 2.0, 3.0] text=a\tb|c|d");
}

#[test]
fn a_backslash_escapes_a_quote_only_where_nothing_else_makes_sense() {
    assert_eq!(
        content(&read("n,text\n1,\"a \\\"b\\\", c\"\n").unwrap()),
        "n=[1.0] text=a \"b\", c"
    );
    assert_eq!(content(&read("n,text\n1,\"C:\\\"\n").unwrap()), "n=[1.0] text=C:\\");
}

#[test]
fn an_ambiguous_number_is_settled_by_another_column_or_by_the_user() {
    let first = |text: &str, decimal| {
        let mut options = ReadOptions::default();
        options.decimal = decimal;
        Reader::new(options).parse("data", text.as_bytes()).unwrap().columns()[0]
            .as_numbers()
            .unwrap()[0]
    };
    assert_eq!(first("a;b\n1,234;0,5\n", None), 1.234);
    assert_eq!(first("a;b\n1,234;0.5\n", None), 1234.0);
    assert_eq!(first("a;b\n1.234;0,5\n", None), 1234.0);
    assert_eq!(first("a;b\n1.234;5\n", None), 1.234);
    assert_eq!(first("a;b\n1.234;5\n", Some(',')), 1234.0);
    assert_eq!(first("a;b\n1,234;5\n", Some('.')), 1234.0);
    assert_eq!(first("a,b\n1.250,5\n2.125,6\n", None), 1.25);
    assert_eq!(first("a;b\n1.250;5\n307;0.5\n", None), 1.25);
    assert_refused("a;b\n1.787;5\n4.789;6\n", "line 2, column 'a': '1.787' can be 1.787 or 1787");
    assert_refused("a\tb\n307\t5\n1.250\t6\n", "line 3, column 'a': '1.250' can be 1.25 or 1250");
    assert_refused("a;b\n7;5\n1,234;5\n", "line 3, column 'a': '1,234' can be 1234 or 1.234");
}

#[test]
fn faults_name_their_line() {
    let cases = [
        ("a,b,c\n1,2,x\n3,4\n5,6,y\n", "data, line 3: this row has 2 cells, but the table has 3"),
        ("a,b,c\n1,2,x\n3,4,y,z\n5,6,y\n", "line 3: this row has 4 cells"),
        ("a,b,c\n1,2\n3,4\n", "line 2: this row has 2 cells"),
        ("a,b\n1,x\n2,y,z\n", "line 3: this row has 3 cells"),
        ("a,b,c\n1,2,x\n3,4,y\n5", "line 4: this row has 1 cell"),
        ("1,2\n3,4,x\n5,6,y\n", "line 1: this row has 2 cells"),
        ("a,b\n1,x\n2,\"y\n3,x\n4,\"y\n5,x\n", "line 3: a quote opens here"),
        ("a,b\n", "has no rows"),
        ("", "has no rows"),
        ("% votes\n@RELATION vote\n", "has no @data line"),
        ("PK\u{3}\u{4}\0\0", "cannot be read as a workbook"),
        ("PAR1\u{15}\0", "cannot be read as Parquet"),
        ("[{\"a\": 1, \"b\": 2}]\n", "is one JSON document"),
    ];
    cases.into_iter().for_each(|(text, expected)| assert_refused(text, expected));
}

fn read_with(text: &str, change: impl Fn(&mut ReadOptions)) -> widest::Result<widest::data::Table> {
    let mut options = ReadOptions::default();
    change(&mut options);
    Reader::new(options).parse("data", text.as_bytes())
}

fn warnings(text: &str) -> String {
    read(text).unwrap().warnings().iter().map(ToString::to_string).collect()
}

#[test]
fn a_header_that_is_one_name_short_leaves_the_first_column_unnamed() {
    let text = "RED,GREEN,BLUE\nSAND,0.0,0.5,0.25\nSAND,1,0.5,0\nSKY,0,0,1\n";
    let expected = "column1=SAND|SAND|SKY RED=[0.0, 1.0, 0.0] GREEN=[0.5, 0.5, 0.0] \
                    BLUE=[0.25, 0.0, 1.0]";
    for header in [None, Some(true)] {
        for text in [text.into(), text.replace(',', "\t"), format!("Colours\n{text}")] {
            let table = read_with(&text, |options| options.header = header).unwrap();
            assert_eq!(content(&table), expected);
            assert!(table.warnings().is_empty());
        }
    }
    // Here it could as well be the last name that is missing.
    assert!(warnings("a,b\n1,2,x\n1,3,y\n4,5,x\n").contains("lacks one name"));
    let too_short = "a,b\nx,1,2,3\nx,4,5,6\ny,7,8,9\n";
    let error = read_with(too_short, |options| options.header = Some(true)).unwrap_err();
    assert!(error.to_string().contains("line 2: this row has 4 cells"), "{error}");
}

#[test]
fn a_space_as_the_separator_takes_any_run_of_blanks() {
    let texts = [
        "a\tb\tc\n1\t2\tx\n3\t\t4\ty\n5\t6\t\tx\n7\t8\ty\n9\t0\tx\n",
        "a\tb\tc\n1\t\t2\tx\n3\t\t4\ty\n5\t\t6\tx\n7\t\t8\ty\n9\t\t0\tx\n",
        "a\tb\tc\n\t1 \t2\tx\t\n3 4\t\"y\"\n5\t6\tx\n7\t8\ty\n9\t0\tx\n",
    ];
    for text in texts {
        assert_refused(text, "--separator space");
        let table = read_with(text, |options| options.separator = Some(b' ')).unwrap();
        let expected = "a=[1.0, 3.0, 5.0, 7.0, 9.0] b=[2.0, 4.0, 6.0, 8.0, 0.0] c=x|y|x|y|x";
        assert_eq!(content(&table), expected);
    }
}

#[test]
fn rows_of_types_under_the_header_are_no_data() {
    let rows = "young\tlow\tnone\nold\tlow\tsoft\nyoung\thigh\tsoft\n";
    let clean = content(&read(format!("age\ttears\tlens\n{rows}")).unwrap());
    for types in [
        "d\td\td\n\t\tclass\n",
        "d\td\td\n\t\t\n",
        "discrete\tstring\tdiscrete\n\tunit=1\tc\n",
        "old young\thigh low\tnone soft\n\t\tclass\n",
        "nominal\tString\tnominal\n",
    ] {
        let text = format!("age\ttears\tlens\n{types}{rows}");
        assert_eq!(content(&read(&text).unwrap()), clean, "{types:?}");
        assert_eq!(warnings(&text), "");
    }
    let first = warnings("y\tx\tname\nd\tc\ts\nclass\t\tmeta\na\t1\tAl\nb\t2\tBo\n");
    assert!(
        first.contains("'y' as the class") && first.contains("'name' as no feature"),
        "{first}"
    );
    assert_eq!(read("p,q,r\nd,c,s\nc,m,w\nd,m,s\nc,c,w\n").unwrap().rows(), 4);
}

#[test]
fn a_second_section_is_read_if_it_has_the_same_header() {
    let section = |title: &str, more: &str| format!("{title}\nx,z,y\n{more}1,2,a\n3,4,b\n");
    let texts = [
        [section("Spring", ""), section("Autumn", "")].join("\n"),
        [section("Spring 2024", ""), section("Autumn 2024", "")].join("\n"),
        [section("Spring,,", ""), section("Autumn,,", "")].join(",,\n"),
        [section("Season:,7", ""), section("Season:,8", "")].concat(),
        [section("Spring", "kg,m,\n"), section("Autumn", "kg,m,\n")].join("Total,4,\n\n"),
    ];
    for text in texts {
        let table = read(&text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        let expected = "x=[1.0, 3.0, 1.0, 3.0] z=[2.0, 4.0, 2.0, 4.0] y=a|b|a|b";
        assert_eq!(content(&table), expected, "{text:?}");
    }
    let first = section("Spring", "5,6,a\n7,8,b\n");
    assert_refused(format!("{first}\nAutumn\nz,x,y\n1,2,a\n"), "line 9: another table starts");
    assert_refused(format!("{first}\np,q,r\n1,2,a\n"), "line 8: another table starts");
    assert_refused(format!("{first}\n1,2\n"), "if a second table starts here");
    let narrow_first = format!("a,b\n{}\np,q,r,s\n{}", "1,2\n".repeat(5), "1,2,3,4\n".repeat(9));
    assert!(warnings(&narrow_first).contains("skipped data up to line 6"));
}

#[test]
fn the_error_of_a_formula_is_a_blank_among_numbers() {
    let text = "x,y\n1,a\n#DIV/0!,#REF!\n3,a\n#VALUE!,b\n";
    assert_eq!(content(&read(text).unwrap()), "x=[1.0, NaN, 3.0, NaN] y=a|#REF!|a|b");
    let warning = warnings(text);
    assert!(warning.contains("in 2 rows") && warning.contains("line 3, '#DIV/0!'"), "{warning}");
}
