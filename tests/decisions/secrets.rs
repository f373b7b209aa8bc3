//! Which variables are withheld, and that their values never get through a log.

use nightloop::model::secrets::{Mask, is_withheld};
use proptest::prelude::*;

use crate::{seeded, words};

fn mask(name: &str, value: &str) -> Mask {
    Mask::new([(name.to_owned(), value.to_owned())])
}

#[test]
fn a_variable_is_withheld_for_its_name_or_for_a_credential_in_its_value() {
    for name in words("API_KEY npm_authToken MY_SECRET PGPASSWORD db.pass") {
        assert!(is_withheld(&name, "x"), "{name}");
    }
    for name in words("PATH KEYBOARD AUTHOR TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0 COREPACK_INTEGRITY_KEYS") {
        assert!(!is_withheld(&name, "x"), "{name}");
    }
    for (name, value, withheld) in [
        ("DB", "postgres://me:hunter22@db/app", true),
        ("DB", "postgres://me:@db/app", false),
        ("DB", "https://host:80/a@b", false),
        ("HEADER", "Authorization: Bearer abcdefgh", true),
        ("HEADER", "Accept: text/html", false),
        ("https_proxy", "http://me:hunter22@proxy", false),
    ] {
        assert_eq!(is_withheld(name, value), withheld, "{value}");
    }
}

#[test]
fn a_secret_is_masked_in_each_form_that_a_log_may_have_it() {
    for (name, value, shown) in [
        ("API_KEY", "abcdef", "abcdef"),
        ("API_KEY", "/abcdef", "/abcdef"),
        ("SECRET_FILE", "abcdef", "abcdef"),
        ("API_KEY", "abc\"def", "abc\\\"def"),
        ("SSH_KEY", "first line\n  second line", "second line"),
        ("https_proxy", "http://me:hunter22@proxy", "hunter22"),
        ("HEADER", "Authorization: Bearer abcdefgh", "abcdefgh"),
    ] {
        assert_eq!(mask(name, value).text(&format!("\"{shown}\"")), "\"[masked]\"", "{value}");
    }
    for (name, value) in
        [("API_KEY", "abcde"), ("DB_PASSWORD", "Postgres"), ("SECRET_FILE", "/run/secret"), ("EDITOR", "abcdefgh")]
    {
        assert_eq!(mask(name, value).text(value), value);
    }
}

#[test]
fn a_value_is_masked_with_the_colour_codes_inside_it_and_the_others_stay() {
    let mask = mask("API_KEY", "abcdef");
    for escape in ["\x1b", "\\u001b"] {
        let coloured = |text: &str| text.replace('^', escape);
        assert_eq!(
            mask.text(&coloured("^[1m> ^[mab^[01;31m^[Kcd^[m^[Kef^[0m, ^[32mabcdef ^[1mabc^[m def")),
            coloured("^[1m> ^[m[masked]^[0m, ^[32m[masked] ^[1mabc^[m def")
        );
    }
}

#[test]
fn a_line_without_end_is_kept_back_only_so_far() {
    let line = [b'x'; 1000];
    assert_eq!(mask("API_KEY", "abcdef").take(&line, false, &mut Vec::new()), 760);
}

#[test]
fn only_a_value_too_long_for_chance_is_a_leak() {
    assert_eq!(mask("API_KEY", "123456789012").leak_in("x = 123456789012;").collect::<Vec<_>>(), ["123456789012"]);
    assert_eq!(mask("API_KEY", "12345678901").leak_in("x = 12345678901;").count(), 0);
}

#[test]
fn a_finished_line_is_not_kept_back() {
    let mut shown = Vec::new();
    assert_eq!(mask("API_KEY", "abcdef").take(b"done\nabc", false, &mut shown), 5);
    assert_eq!(shown, b"done\n");
}

proptest! {
    #![proptest_config(seeded(1))]

    #[test]
    fn a_stream_is_masked_the_same_wherever_it_is_cut(
        stream in "(abcdef|abcdefgh|abc|ab~cdef|abcdefg~h|x|x{310}|\n){0,12}",
        size in 1..12_usize,
    ) {
        let expected = stream.replace('~', "").replace("abcdefgh", "[masked]").replace("abcdef", "[masked]");
        let stream = stream.replace('~', "\x1b[38;2;255;0;0m");
        let mask = Mask::new([("A_KEY", "abcdef"), ("B_KEY", "abcdefgh")].map(|(name, value)| (name.into(), value.into())));
        let (mut pending, mut shown) = (Vec::new(), Vec::new());
        for piece in stream.as_bytes().chunks(size) {
            pending.extend(piece);
            pending.drain(..mask.take(&pending, false, &mut shown));
        }
        mask.take(&pending, true, &mut shown);
        prop_assert_eq!(String::from_utf8(shown).unwrap(), expected);
    }
}
