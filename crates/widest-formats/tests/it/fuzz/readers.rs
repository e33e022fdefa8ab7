//! The readers of data, and of LIBSVM's model and range files.

use std::path::Path;

use widest::data::{Roles, Schema, Table};
use widest::models::svm::SvmModel;
use widest::prepare::Preparation;
use widest::{Context, Features, Predictor, Result};
use widest_formats::Reader;
use widest_formats::libsvm::{Model, Ranges};

use super::{Outcome, Target, mutate};

fn target(name: &'static str, seeds: &[&str]) -> Target {
    let seeds = seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect();
    Target { name, seeds, quick: 1000, mutate: mutate::bytes }
}

/// Prepares a table as training does, unless its sparse indices are high enough to take long.
fn prepare(table: &Table) -> Result<()> {
    if table.sparse_features().is_some_and(|features| features.columns() > 1 << 12) {
        return Ok(());
    }
    let schema = Schema::infer(table, &Roles::default())?;
    let labelled = schema.labelled(table)?;
    let rows = Vec::from_iter(0..labelled.rows());
    let pipeline = Preparation::default().fit(&schema.encode(&labelled, false)?, &rows, None)?;
    assert_eq!(pipeline.apply(table, false)?.0.rows(), table.rows());
    Ok(())
}

/// Reads each input for training, and for a model of the first seed.
fn tables(name: &'static str, seeds: &[&str]) {
    let reader = Reader::default().with_context(&Context::new().with_threads(1));
    let first = reader.parse("seed", seeds[0].as_bytes()).unwrap();
    let schema = Schema::infer(&first, &Roles::default()).unwrap();
    let for_model = reader.clone().with_schema(&schema);
    target(name, seeds).run(|path| {
        for batch in for_model.batches(path).into_iter().flatten().flatten() {
            _ = schema.encode(&batch, false);
        }
        let table = reader.read(path)?;
        assert!(table.rows() > 0 && (1..table.rows()).all(|r| table.line(r - 1) <= table.line(r)));
        for column in table.columns() {
            assert!(
                (0..table.rows()).all(|row| column.is_missing(row) || !column.cell(row).is_empty())
            );
        }
        let prepared = prepare(&table).err().map(|error| error.to_string());
        Ok(format!("{:?} {}", table.notes(), prepared.unwrap_or_default()))
    });
}

#[test]
fn delimited() {
    tables(
        "delimited",
        &[
            "Title\nx,c,y\n1.5,\"p, q\",a\n,é,b\n-3e+02,\"r\ns\",a\n4,r,b\nTotal,7,\n",
            "1,5;10%;0\r\n2,5;20%;1\r\n1.000,5;5%;1\r\n",
            "ham\t\"Hi, he said\t2024-01-05\nspam\tsix\" long\t2024-03-07\nham\tok\tNA\n",
            "d,m,y\n-1 days +02:00:00,Mar-14,4.1\n26:00:05.5,Dec-99,4.10\nP1DT2H,NaT,071\n",
            "\"x\" \"y\"\n\"1\" 0.5 3\n\"2\"   0.7 4\n",
            "sep=;\n# remark\nx;c;y\nkg;;\n1;\"a \\\" b\";a\n2;c;b\n3;c;b\n\nSource: a survey\n",
            " x | c | y\n---+---+---\n 1 | p | a\n 2 | q | b\n(2 rows)\n",
            "x\tc\ty\nc\td\td\n\tmeta\tclass\n1\tp\ta\n#DIV/0!\tq\tb\n3\tp\tb\n",
            "One\nx,y\np,1,a\np,2,b\n",
            "One\nx,c,y\nkg,,\n1,p,a\n2,q,b\n\nTwo\nx,c,y\nkg,,\n3,p,a\n",
        ],
    );
}

#[test]
fn sparse() {
    tables(
        "sparse",
        &[
            "+1 1:0.5 3:2\n-1 qid:3 2:1e3 0:1 # remark\n-1\n",
            "1:1 2:3\n2:1\n",
            "a 1:1\r\nb 7:2\r\n",
        ],
    );
}

#[test]
fn arff() {
    let header = "% remark\n@relation r\n@attribute x real\n@ATTRIBUTE 'a b' {'p, q',r}\n\
                  @attribute s string\n@attribute y{a,b}\n@data\n";
    let rows =
        ["1.5,'p, q',\"it\\'s\",a\n?,r,t,b % remark\n3 r u a\n", "{0 2,3 b}\n{}\n{1 r, 2 't'}\n"];
    let dated = "@relation r\n@attribute t date \"EEE yy/MM/dd'T'hh:mm:ss.SSS a Z\"\n\
                 @attribute d date yyyyDDD\n@attribute y {NA,4.1,4.10}\n@data\n\
                 'Wed 01/07/04T12:08:56.235 PM -0700',2024061,NA%remark\n\
                 'Thu 99/12/31T01:00:00.0 AM UTC',1999365,4.10\n?,?,4.1\n";
    tables("arff", &[&format!("{header}{}", rows[0]), &format!("{header}{}", rows[1]), dated]);
}

#[test]
fn json_lines() {
    let objects = r#"{"x": 1.5, "c": {"d": "p\"", "e": true}, "y": "a"}
{"x": NaN, "l": [1, 2], "y": "b"}
{"c": null, "x": -3e2, "y": "a"}
"#;
    let quoted = r#"{"x": "1,5", "c": "071", "y": "NA"}
{"x": "$2", "c": "71", "y": "1.0"}
"#;
    tables("json_lines", &[objects, quoted, "[1, \"p\", 0]\n[null, \"q\", 1]\n"]);
}

#[test]
fn libsvm_model() {
    let seeds = [
        "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 3\nrho 0.1 -0.2 0.3\n\
         label 1 2 3\nprobA -1 -2 -3\nprobB 0 0.1 0.2\nnr_sv 1 1 1\nSV\n1 1 1:1 \n-1 1 2:1 \n-1 -1 1:2 3:1 \n",
        "svm_type epsilon_svr\nkernel_type polynomial\ndegree 3\ngamma 1\ncoef0 1\nnr_class 2\n\
         total_sv 2\nrho 0.5\nprobA 0.3\nSV\n1 1:1 \n-1 2:1 \n",
        "svm_type one_class\nkernel_type sigmoid\ngamma 1\ncoef0 0\nnr_class 2\ntotal_sv 1\nrho 1\n\
         prob_density_marks 1 2 3 4 5 6 7 8 9 10\nSV\n1 1:1 \n",
        "svm_type nu_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\nnr_sv 1 1\n\
         SV\n1 1:1 \n-1 2:1 \n",
        "svm_type c_svc\nkernel_type precomputed\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\n\
         nr_sv 1 1\nSV\n1 0:1 \n-1 0:2 \n",
    ];
    let cx = Context::new().with_threads(1);
    let rows = Features::sparse(vec![0, 2, 2], vec![1, 3], vec![0.5, 2.0], 4).unwrap();
    target("libsvm_model", &seeds).run(|path: &Path| -> Outcome {
        let model = Model::read(path)?;
        model.write(&mut std::io::sink()).unwrap();
        let predicted = SvmModel::from_parts(model.parts)?.predict(&rows, &cx);
        Ok(predicted.err().map(|error| error.to_string()).unwrap_or_default())
    });
}

#[test]
fn libsvm_ranges() {
    let seeds = ["x\n-1 1\n1 0 5\n3 -2.5 1e3\n", "y\n0 1\n-3 7\nx\n0 1\n2 1 2\n"];
    target("libsvm_ranges", &seeds).run(|path| {
        let ranges = Ranges::read(path)?;
        ranges.write(&mut std::io::sink()).unwrap();
        Ok(format!("{:?}", ranges.labels.map(drop)))
    });
}
