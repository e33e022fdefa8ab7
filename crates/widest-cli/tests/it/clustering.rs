//! `widest cluster`, and the other subcommands on its models.

use crate::folder::{Folder, column, numbers};

/// Three groups along `x`, of 4, 3 and 3 rows.
const GROUPS: &str = "name,x,side\na,100.5,l\nb,101.5,l\nc,102.5,l\nd,103.5,r\ne,200.5,r\n\
                      f,201.5,r\ng,202.5,r\nh,300.5,\ni,301.5,l\n=j,302.5,l\n";

#[test]
fn k_means_chooses_by_silhouette_and_reports_in_the_tables_units() {
    let folder = Folder::new();
    folder.write("groups.csv", GROUPS);
    let found =
        folder.json("cluster groups.csv --ignore name --target side --clusters 2-4,6 --keep name");
    assert_eq!((found["rows"].as_u64(), found["clusters"].as_u64()), (Some(10), Some(3)));
    assert_eq!(found["candidates"].as_array().unwrap().len(), 4);
    let written = folder.read("groups.clusters.csv");
    assert_eq!(column(&written, "name")[9], "'=j");
    let clusters = numbers(&written, "cluster");
    for (row, size, centre, side, share) in
        [(0, 4.0, 102.0, "l", 0.75), (4, 3.0, 201.5, "r", 1.0), (9, 3.0, 301.5, "l", 1.0)]
    {
        let own = clusters[row] as usize;
        assert_eq!(found["sizes"][own], size);
        assert!((found["centres"][0]["values"][own].as_f64().unwrap() - centre).abs() < 1e-9);
        assert_eq!(found["majorities"][own], serde_json::json!({"label": side, "share": share}));
    }

    folder.write("new.csv", "x\n299.5\n102\n");
    let predicted = folder.text("predict groups.clusters.widest new.csv --scores");
    assert_eq!(numbers(&predicted, "predicted"), [clusters[9], clusters[0]]);
    let scores = numbers(&predicted, "score");
    assert!(scores[0] < -1e-4 && scores[1].abs() < 1e-20, "{scores:?}");
    let inspected = folder.json("inspect groups.clusters.widest");
    assert_eq!(inspected["centres"], found["centres"]);
    assert!(folder.text("inspect groups.clusters.widest").contains(" 102 "));
}

#[test]
fn a_mixture_chooses_by_bic_and_writes_what_predict_repeats() {
    let folder = Folder::new();
    let found = folder.json(
        "cluster penguins.csv --model mixture --clusters 2,3 --set covariance_type=diag,full \
         --out m.widest --assignments a.csv --report r.html --plots figures",
    );
    let bics = found["candidates"].as_array().unwrap().iter();
    let least = bics.min_by(|a, b| a["bic"].as_f64().partial_cmp(&b["bic"].as_f64()).unwrap());
    assert_eq!(least.unwrap()["parameters"], found["best"]);
    assert!(found["warnings"].to_string().contains("categories"));
    let predicted = folder.text("predict m.widest penguins.csv --probabilities");
    assert_eq!(predicted.replacen("predicted", "cluster", 1), folder.read("a.csv"));
    assert!(folder.read("r.html").contains("body_mass_g"));
    assert_eq!(folder.read("figures/clusters.svg").matches("<circle").count(), 344 + 3);
}

#[test]
fn a_sparse_files_labels_are_no_features() {
    let folder = Folder::new();
    folder.write("rows", "1 1:1\n2 1:0.9\n1 1:0.8\n2 2:1\n1 2:0.9\n2 2:0.8\n");
    assert_eq!(folder.json("cluster rows")["sizes"], serde_json::json!([3.0, 3.0]));
    let predicted = folder.text("predict rows.clusters.widest rows");
    assert_eq!(
        column(&predicted, "predicted"),
        column(&folder.read("rows.clusters.csv"), "cluster")
    );
}

#[test]
fn what_cannot_be_done_with_clusters_is_refused() {
    let folder = Folder::new();
    folder.refuses("cluster penguins.csv --clusters 345", &["345", "344 rows"]);
    folder.refuses("cluster penguins.csv --clusters 0", &["from 1 up"]);
    folder.refuses("cluster penguins.csv --clusters 2-9999999999", &["at most 1000"]);
    folder.refuses("cluster penguins.csv --model svm", &["kmeans or mixture"]);
    folder.refuses("cluster penguins.csv --out a.csv", &["--assignments"]);
    folder.refuses("cluster penguins.csv --assignments penguins.csv", &["also an input"]);
    folder.refuses("train penguins.csv --model kmeans", &["use cluster"]);
    assert_eq!(folder.names(), ["penguins.csv"]);
    let found = folder.json("cluster penguins.csv --clusters 2,400 --out k.widest");
    assert!(found["warnings"].to_string().contains("1 of 2 candidates failed"));
    folder.refuses("predict k.widest penguins.csv --probabilities", &["mixture"]);
    folder.refuses("predict k.widest penguins.csv --threshold 0.5", &["clusters"]);
    folder.refuses("evaluate k.widest penguins.csv", &["clusters"]);
}

#[test]
fn centres_are_shown_as_dates_and_with_their_own_digits() {
    let folder = Folder::new();
    folder.write("far.csv", "x\n0.121\n0.125\n5000.5\n5001.5\n");
    let text = folder.text("cluster far.csv");
    assert!(text.contains(" 0.123 ") && text.contains(" 5001 "), "{text}");
    folder.write("days.csv", "day\n2020-01-01\n2020-01-05\n2024-03-10\n2024-03-20\n");
    let text = folder.text("cluster days.csv");
    assert!(text.contains("2020-01-03") && text.contains("2024-03-15"), "{text}");
}
