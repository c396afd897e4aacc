//! Which names are those of secrets.

/// A name is a secret's if one of its words contains one of these, or is one of the next, or if
/// `key` follows one of the last.
const STEMS: [&str; 6] = ["password", "passwd", "passphrase", "secret", "apikey", "credential"];
const WORDS: [&str; 9] =
    ["token", "tokens", "authorization", "auth", "pw", "pwd", "pass", "cookie", "jwt"];
const KEYS: [&str; 6] = ["api", "access", "private", "signing", "encryption", "session"];

/// After one of these, a name is only about a secret, as `password_file` is.
const ABOUT: [&str; 8] = ["file", "path", "dir", "url", "type", "mode", "name", "lock"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    None,
    /// As `token_count` and `max_tokens`: it is a secret unless it is a number.
    Doubtful,
    Sure,
}

pub(super) fn secrecy(name: &str) -> Secrecy {
    let (mut secrecy, mut previous) = (Secrecy::None, "");
    for word in words(name) {
        let is = |other: &&str| word.eq_ignore_ascii_case(other);
        let has = |stem: &&str| {
            word.as_bytes().windows(stem.len()).any(|it| it.eq_ignore_ascii_case(stem.as_bytes()))
        };
        let is_key = is(&"key") && KEYS.iter().any(|it| previous.eq_ignore_ascii_case(it));
        let ends_in_token = word.len() > 5 && word[word.len() - 5..].eq_ignore_ascii_case("token");
        secrecy = if is(&"tokens") || is(&"pass") {
            Secrecy::Doubtful
        } else if is_key || ends_in_token || WORDS.iter().any(is) || STEMS.iter().any(has) {
            Secrecy::Sure
        } else if ABOUT.iter().any(is) {
            Secrecy::None
        } else if is(&"key") || word.bytes().all(|it| it.is_ascii_digit()) {
            secrecy
        } else {
            secrecy.min(Secrecy::Doubtful)
        };
        previous = word;
    }
    secrecy
}

/// Whether this value, under this name, is a secret.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    secrecy(name).covers(value)
}

impl Secrecy {
    pub fn covers(self, value: &str) -> bool {
        self == Self::Sure || (self == Self::Doubtful && value.parse::<f64>().is_err())
    }
}

/// The words of an ASCII name in snake, kebab or camel case.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    parts.flat_map(|part| {
        let is_one_word = |a: &u8, b: &u8| !a.is_ascii_lowercase() || b.is_ascii_lowercase();
        part.as_bytes().chunk_by(is_one_word).filter_map(|word| str::from_utf8(word).ok())
    })
}
