//! Secrets that nobody can guess.

/// Of `N` random bytes.
pub fn hex<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    ::hex::encode(bytes)
}
