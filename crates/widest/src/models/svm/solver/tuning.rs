use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub static TIMES: [AtomicU64; 12] = [const { AtomicU64::new(0) }; 12];
pub static COUNTS: [AtomicU64; 12] = [const { AtomicU64::new(0) }; 12];
pub struct Timer(usize, std::time::Instant);
impl Drop for Timer { fn drop(&mut self) { TIMES[self.0].fetch_add(self.1.elapsed().as_nanos() as u64, Relaxed); } }
pub fn timer(i: usize) -> Timer { Timer(i, std::time::Instant::now()) }
pub fn count(i: usize, n: usize) { COUNTS[i].fetch_add(n as u64, Relaxed); }
pub fn tune(name: &str, default: f64) -> f64 {
    static T: std::sync::OnceLock<Vec<(String, f64)>> = std::sync::OnceLock::new();
    T.get_or_init(|| std::env::var("T").unwrap_or_default().split(',').filter_map(|s| s.split_once('=')).map(|(a, b)| (a.into(), b.parse().unwrap())).collect()).iter().find(|t| t.0 == name).map_or(default, |t| t.1)
}
pub fn dump() -> String {
    let t: Vec<_> = ["sel", "blk", "smo", "newt", "apply", "unshr", "refr", "cert", "score"].iter().zip(&TIMES).map(|(n, t)| format!("{n} {}", t.swap(0, Relaxed) / 1_000_000)).collect();
    let c: Vec<_> = ["rounds", "moved", "ws", "smo", "newt"].iter().zip(&COUNTS).map(|(n, t)| format!("{n} {}", t.swap(0, Relaxed))).collect();
    format!("{} | {}", t.join(" "), c.join(" "))
}
