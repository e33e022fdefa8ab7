use crate::folder::{Folder, accuracy, agreement, column};

#[test]
fn models_are_ranked_and_the_winner_is_saved() {
    let folder = Folder::new();
    let line = "compare penguins.csv --target sex --folds 3 --set C=1e-6,1 \
                --model logistic,svm:gamma=0.1,0.2,perceptron --model svm:kernel=linear";
    let result = folder.json(&format!("{line} --out best.widest --held-out held.csv"));
    let (models, held) = (result["models"].as_array().unwrap(), folder.read("held.csv"));
    let mut names: Vec<_> = models.iter().map(|model| model["name"].as_str().unwrap()).collect();
    for (model, name) in models.iter().zip(&names) {
        assert_eq!(agreement(&column(&held, "truth"), &column(&held, name)), accuracy(model));
    }
    assert!(models.is_sorted_by(|a, b| accuracy(a) >= accuracy(b)));
    assert_eq!(folder.json("inspect best.widest")["evaluation"], models[0]["evaluation"]);
    assert!(result["warnings"].to_string().contains("slightly optimistic"));
    names.sort_unstable();
    let grid = "C=0.000001,1";
    let expected =
        ["logistic:", "svm:gamma=0.1,0.2:", "svm:kernel=linear:"].map(|n| n.to_owned() + grid);
    assert_eq!(names, [&expected[0], "perceptron", &expected[1], &expected[2]]);

    let text = folder.text(line).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains(result["verdict"].as_str().unwrap()), "{text}");
}

#[test]
fn scoring_the_predictions_repeats_the_evaluation() {
    let folder = Folder::with_model();
    let evaluated = folder.json("evaluate sex.widest penguins.csv --held-out held.csv");
    folder.text("predict sex.widest penguins.csv --probabilities --keep sex --out all.csv");
    for line in ["held.csv --truth truth", "all.csv --truth sex"] {
        let scored = folder.json(&format!("score {line} --predicted predicted --score p"));
        assert_eq!(scored["evaluation"]["metrics"], evaluated["evaluation"]["metrics"]);
    }
}

#[test]
fn two_systems_get_a_paired_test() {
    let folder = Folder::new();
    let rows = ["1,1,0\n".repeat(5), "0,0,0\n".repeat(6), "1,1,1\n".repeat(2)].concat();
    folder.write("both.csv", format!("truth,new,old\n{rows}"));
    let line = "score both.csv --truth truth --predicted new --predicted old";
    let result = folder.json(&format!("{line} --report report.html"));
    assert!((result["tests"][0]["p_value"].as_f64().unwrap() - 0.0625).abs() < 1e-12);
    assert_eq!(accuracy(&result["models"][1]), 8.0 / 13.0);
    assert!(
        folder.text(line).contains("McNemar") && folder.read("report.html").contains("McNemar")
    );
}
