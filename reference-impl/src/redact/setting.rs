//! Tells a plain setting, such as `DEBUG=1`, from a short secret, such as `PIN=1234`.

use super::ordinary::{is_common, is_short};

/// A key looks secret if it has one of these anywhere, as `PGPASSWORD` does.
const SECRET_STEMS: &str = "apikey cookie credential mnemonic passcode passphrase passw private \
    secret signature token";
/// Or if one of its words ends in one of these, as `DBPASS` does.
const SECRET_ENDINGS: &str = "auth key keys otp pass pin pincode pw pwd salt";
/// Or if one of its words is one of these.
const SECRET_WORDS: &str = "answer bearer code codes cred creds csc cvc cvv dsn hash hmac iv jwt \
    licence license mfa 2fa nonce pat pepper phrase pins psk puk seed sig sk ssn";
/// These only happen to have a secret's ending.
const LOOK_ALIKES: &str = "bypass compass hotkey monkey spin";

/// A key that ends in one of these says something about a secret, as `TOKEN_TTL` does.
const PROPERTIES: &str = "age alg algorithm backend bits bytes count days dir disabled driver \
    enable enabled expiration expire expires expiry format header hours len length level lifetime \
    limit method minutes mode ms port provider required rounds scheme seconds secure size timeout \
    ttl type version";
/// So does a key that starts with one of these and holds a flag, as `USE_AUTH=1` does.
const SWITCHES: &str = "allow disable enable feature has is no require skip use";
const FLAGS: &str = "0 1 false no off on true yes";

/// What may follow a small number.
const UNITS: &str = "% b d g gb gi h k kb m mb mi min ms s";

/// Whether `value` is a flag, a small number or a common word, and `key` does not look secret.
pub(super) fn is_setting(key: &str, value: &[u8]) -> bool {
    str::from_utf8(value).is_ok_and(|value| is_plain(value) && !looks_secret(key, value))
}

fn is_plain(value: &str) -> bool {
    let bytes = value.as_bytes();
    let has = |class: fn(&u8) -> bool| bytes.iter().any(class);
    let changes_case = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let is_word = !has(u8::is_ascii_digit) && !bytes.windows(2).any(changes_case);
    bytes.len() < 4 || is_common(bytes) || is_small_number(value) || (is_word && is_short(bytes))
}

/// Up to five digits, or a round number such as 300000, with perhaps a sign, a point and a unit.
fn is_small_number(value: &str) -> bool {
    let number = value.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = &value[number.len()..];
    let digits = number.bytes().filter(u8::is_ascii_digit).count();
    let is_number = number
        .chars()
        .all(|c| c.is_ascii_digit() || ".-".contains(c));
    let is_small = (1..=5).contains(&digits) || (digits <= 8 && number.ends_with("000"));
    is_number && is_small && (unit.is_empty() || lists(UNITS, unit))
}

fn looks_secret(key: &str, value: &str) -> bool {
    let words = words(key);
    let (Some(first), Some(last)) = (words.first(), words.last()) else {
        return true;
    };
    let counts_tokens = last == "tokens" && words.iter().any(|word| word == "max");
    if counts_tokens || lists(PROPERTIES, last) || (lists(SWITCHES, first) && lists(FLAGS, value)) {
        return false;
    }
    words.iter().any(|word| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut endings = SECRET_ENDINGS.split(' ');
        SECRET_STEMS.split(' ').any(|stem| word.contains(stem))
            || lists(SECRET_WORDS, word)
            || (endings.any(|ending| word.ends_with(ending)) && !lists(LOOK_ALIKES, word))
    })
}

/// The words of `DB_PASS`, `db.pass` or `dbPass`, in lower case.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in key.chars() {
        if previous.is_lowercase() && character.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|w| !w.is_empty()).map(Into::into).collect()
}

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}
