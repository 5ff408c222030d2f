//! The parts of a secret that programs print alone.

use memchr::{memmem, memrchr};

use super::ordinary::{DISTINCTIVE, is_short};

/// A user name of this many bytes in a URL is taken for a token, as GitHub and Sentry use it.
const SHORTEST_TOKEN: usize = 20;

/// A parameter of a URL holds a password if its name ends in one of these.
const PASSWORD_NAMES: [&str; 6] = ["key", "password", "pwd", "secret", "sig", "token"];

/// Each substantial line of a secret that has several.
pub(super) fn lines(secret: &[u8]) -> Vec<Vec<u8>> {
    let lines = secret.split(|byte| b"\r\n".contains(byte));
    let lines = lines.filter(|line| line.len() < secret.len());
    // A row of dashes or stars is as likely to be a ruler in the output.
    let is_substantial =
        |line: &&[u8]| line.len() >= DISTINCTIVE && line.iter().any(|&byte| byte != line[0]);
    let lines = lines.map(<[u8]>::trim_ascii).filter(is_substantial);
    lines.map(<[u8]>::to_vec).collect()
}

/// The secret as `trim` leaves it, and as a shell's `echo $SECRET` prints it.
pub(super) fn trimmed(secret: &[u8]) -> Vec<Vec<u8>> {
    let words = secret.split(u8::is_ascii_whitespace);
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut forms = vec![secret.trim_ascii().to_vec(), words.join(&b' ')];
    forms.retain(|form| !is_short(form));
    forms
}

/// The credentials of each URL in `secret`, as they are written and percent-decoded.
///
/// A URL parser would not do: these are often lists of URLs, or have a password that nobody escaped.
pub(super) fn url_passwords(secret: &[u8]) -> Vec<Vec<u8>> {
    let starts: Vec<_> = memmem::find_iter(secret, "://").collect();
    let ends = starts.iter().copied().skip(1).chain([secret.len()]);
    let mut forms = Vec::new();
    for (start, end) in starts.iter().zip(ends) {
        let mut words = secret[start + "://".len()..end].split(u8::is_ascii_whitespace);
        let url = words.next().unwrap_or_default();
        for password in user_credentials(url).chain(parameter_credentials(url)) {
            forms.extend([password.to_vec(), percent_decoded(password)]);
        }
    }
    forms.retain(|form| !is_short(form));
    forms
}

/// The password before a URL's host, and a user name that is really a token. `url` has no scheme.
fn user_credentials(url: &[u8]) -> impl Iterator<Item = &[u8]> {
    let authority = url.split(|byte| b"/?#".contains(byte)).next();
    let authority = authority.unwrap_or_default();
    // `user:pa/ss@host` has a password with a slash, and `host:80/a@b` has a port.
    let has_password = split_once(authority, b':')
        .1
        .is_some_and(|text| !is_port(text));
    let searched = [authority].into_iter().chain(has_password.then_some(url));
    let ends = searched.filter_map(|text| memrchr(b'@', text));
    ends.flat_map(|end| {
        let (user, password) = split_once(&url[..end], b':');
        let is_token = user.len() >= SHORTEST_TOKEN && user.iter().any(u8::is_ascii_digit);
        password.into_iter().chain(is_token.then_some(user))
    })
}

fn is_port(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

/// The values of parameters such as `?password=`, and JDBC's `;password=`.
fn parameter_credentials(url: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parameters = url.split(|byte| b"?&;".contains(byte)).skip(1);
    parameters.filter_map(|parameter| {
        let (name, value) = split_once(parameter, b'=');
        let name = name.to_ascii_lowercase();
        value.filter(|_| {
            PASSWORD_NAMES
                .iter()
                .any(|end| name.ends_with(end.as_bytes()))
        })
    })
}

fn percent_decoded(text: &[u8]) -> Vec<u8> {
    percent_encoding::percent_decode(text).collect()
}

fn split_once(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    let mut halves = text.splitn(2, |&byte| byte == separator);
    (halves.next().unwrap_or_default(), halves.next())
}
