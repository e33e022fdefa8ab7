//! Races, time limits and checkpoints.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::folder::Folder;

/// A folder with `disc.csv`: points that are inside a disc or outside, with a blurred edge.
fn with_disc(rows: usize) -> Folder {
    let line = |row: usize| {
        let [x, y, blur] = [0.819_17, 0.671_04, 0.549_70].map(|step| row as f64 * step % 1.0 - 0.5);
        let side = if x.hypot(y) < 0.35 + 0.1 * blur { "in" } else { "out" };
        format!("{x:.4},{y:.4},{side}\n")
    };
    let folder = Folder::new();
    folder.write("disc.csv", format!("x,y,class\n{}", (0..rows).map(line).collect::<String>()));
    folder
}

/// Without what differs from run to run.
fn timeless(mut json: Value) -> Value {
    match &mut json {
        Value::Object(fields) => {
            fields.retain(|key, _| key != "seconds" && key != "resumed");
            fields.values_mut().for_each(|value| *value = timeless(value.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|value| *value = timeless(value.take())),
        _ => {}
    }
    json
}

#[test]
fn a_large_table_is_raced_and_every_output_says_so() {
    let folder = with_disc(5000);
    let text = folder.text("train disc.csv --report page.html --checkpoint scores --verbose");
    for words in ["svm is tuned by a race", "by accuracy in a race", "The race", "3,200"] {
        assert!(text.contains(words), "{text}");
    }
    let page = folder.read("page.html");
    assert!(page.contains("dropped out of the race") && page.contains("The race"));

    let json = folder.json("train disc.csv --report page.html --checkpoint scores");
    let (search, rounds) = (&json["search"], json["search"]["rounds"].as_array().unwrap());
    assert_eq!((&search["strategy"], &rounds[0]["candidates"]), (&"race".into(), &36.into()));
    assert_eq!(search["candidates"][0]["round"], rounds.len() - 1);
    assert_eq!(search["candidates"][0]["parameters"], json["best"]);
    let tried = rounds.iter().map(|round| round["candidates"].as_u64().unwrap());
    assert_eq!(search["resumed"], tried.sum::<u64>());
}

#[test]
fn a_search_killed_at_random_moments_resumes_to_the_same_result() {
    let folder = with_disc(600);
    for (name, job) in [
        ("grid", "train disc.csv --folds 3"),
        ("race", "train disc.csv --search race --evaluate holdout --cost in=3"),
        ("both", "compare disc.csv --model svm,logistic --search race --folds 2"),
    ] {
        let whole = folder.json(&format!("{job} --out whole.widest"));
        let job = format!("{job} --out resumed.widest --checkpoint {name}");
        let size = || folder.path(name).metadata().map_or(0, |file| file.len());
        let mut kills = 0;
        for attempt in 0..6 {
            let mut command = Command::new(env!("CARGO_BIN_EXE_widest"));
            command.current_dir(folder.path("")).args(job.split_whitespace());
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            // The moments follow the file's growth, so that they fall inside the search anywhere.
            let wanted = size() + attempt * 7919 % 400;
            while size() < wanted && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(attempt * 104_729 % 1500));
            child.kill().unwrap();
            kills += usize::from(child.wait().unwrap().code().is_none());
        }
        let kept = folder.read(name);
        assert!(kills >= 2 && kept.lines().count() > 1, "{job}: {kills} kills");
        assert_eq!(timeless(folder.json(&job)), timeless(whole), "{job}");
        let model = |name| std::fs::read(folder.path(name)).unwrap();
        assert!(model("whole.widest") == model("resumed.widest"), "{job}");
        // Work that was done twice would be in the file twice.
        let all = folder.read(name);
        let mut pieces = Vec::from_iter(all.lines().filter_map(|l| l[9..].split(',').next()));
        pieces.sort_unstable();
        assert!(pieces.windows(2).all(|pair| pair[0] != pair[1]), "{job}");
        assert!(all.starts_with(&kept[..=kept.rfind('\n').unwrap()]), "{job}");
    }
}

#[test]
fn a_time_limit_that_has_passed_still_gives_a_model_and_says_what_it_lacks() {
    let folder = with_disc(3000);
    let json = folder.json("train disc.csv --time-limit 1e-9 --report page.html --cost in=2");
    let warnings = json["warnings"].as_array().unwrap();
    let said = Vec::from_iter(warnings.iter().filter(|warning| warning["kind"] == "time_limit"));
    let lacks = ["untuned", "400 of 3000 rows", "a model of 400 rows", "logistic", "importances"];
    assert_eq!(said.len(), lacks.len(), "{said:?}");
    for (warning, words) in said.iter().zip(lacks) {
        assert!(warning["message"].as_str().unwrap().contains(words), "{warning}");
    }
    assert!(json["search"].is_null() && json["rule"]["threshold"].is_number());
    assert_eq!(json["evaluation"]["rows"], 600);
    assert_eq!(folder.text("predict disc.widest disc.csv").lines().count(), 3001);

    let ranked = folder.json("compare disc.csv --model svm,logistic --time-limit 1e-9 -o m.widest");
    assert_eq!(ranked["models"][0]["name"], "svm");
    assert!(ranked["warnings"].to_string().contains("the model learnt from 400 of 3000 rows"));
}

#[test]
fn a_time_limit_that_is_not_reached_changes_nothing() {
    let folder = with_disc(600);
    for job in ["--evaluate holdout", "--set C=1 --set gamma=1,2 --folds 2 --repeats 9"] {
        let [free, limited] = ["", "--time-limit 1e6"]
            .map(|limit| folder.json(&format!("train disc.csv {job} {limit}")));
        assert_eq!(timeless(free), timeless(limited), "{job}");
    }
}

#[test]
fn unusable_search_options_are_refused() {
    let folder = with_disc(100);
    folder.refuses("train disc.csv --search fast", &["auto, grid or race"]);
    for limit in ["0", "-5", "nan", "soon"] {
        folder.refuses(&format!("train disc.csv --time-limit {limit}"), &["seconds above 0"]);
    }
    folder.refuses("train disc.csv --checkpoint disc.csv", &["also an input"]);
    folder.refuses("train disc.csv --checkpoint disc.widest", &["two outputs"]);
    folder.refuses("train disc.csv --checkpoint penguins.csv", &["some other file"]);
    let job = "train disc.csv --model logistic --checkpoint scores";
    folder.text(job);
    folder.write("other.csv", folder.read("disc.csv").replacen(",in", ",out", 1));
    folder.refuses(&job.replace("disc", "other"), &["scores", "other data"]);
    for change in ["--seed 1", "--scale range", "--set C=1,2", "--cost in=2", "--evaluate holdout"]
    {
        folder.refuses(&format!("{job} {change}"), &["other settings", "remove it"]);
    }
    folder.text(&format!("{job} --threads 1 --time-limit 1000 --report page.html"));
}
