use proptest::prelude::*;

use super::Masker;
use crate::programs::seeded;

fn masked(text: &str) -> String {
    Masker::default().masked(text).unwrap_or_else(|| text.into())
}

#[test]
fn a_value_under_a_secrets_name_is_masked_in_each_form() {
    for (text, expected) in [
        ("password = 'two words'\nuser = 'ann'", "password = '***'\nuser = 'ann'"),
        ("api_key = b'a\\'b'", "api_key = b'***'"),
        (
            "db = Db(host='h', dbPassword='x', port=5)",
            "db = Db(host='h', dbPassword='***', port=5)",
        ),
        ("{'X-Api-Key': 'k', 'Accept': 'a'}", "{'X-Api-Key': '***', 'Accept': 'a'}"),
        ("[(b'authorization', b'Basic eA=='), 1]", "[(b'authorization', b'***'), 1]"),
        (r#"'{"refresh_token": "r", "n": 1}'"#, r#"'{"refresh_token": "***", "n": 1}'"#),
        ("auth = ('ann', 'p)w')\nn = 1", "auth = ***\nn = 1"),
        ("secrets = {'a': 'cut sh…\nn = 1", "secrets = ***\nn = 1"),
        ("OSError('postgres://ann:p@ss@db/x')", "OSError('postgres://ann:***@db/x')"),
        ("u = 'https://ann:cut-sho'…", "u = 'https://ann:***'…"),
        ("GET /?access_token=abc&page=2", "GET /?access_token=***&page=2"),
        ("Authorization: Bearer abc\r\nHost: h", "Authorization: ***\r\nHost: h"),
        ("header = 'Bearer abcdefgh'", "header = 'Bearer ***'"),
        ("['app', '--token', 'abc']", "['app', '--token', '***']"),
        ("AWS_SECRET_ACCESS_KEY=abc PGPASSWORD=1234", "AWS_SECRET_ACCESS_KEY=*** PGPASSWORD=***"),
    ] {
        assert_eq!(masked(text), expected);
    }
}

#[test]
fn what_only_looks_like_a_secret_is_left() {
    for text in [
        "max_tokens = 100\ntoken_count = 3\ntokenizer = 'bpe'",
        "key = 'name'\nauthor = 'ann'\npassed = 'yes'\nmonkey = 'x'",
        "password = None\ntoken = <Token>\nsecret = ''",
        "['user', 'password', 'email']",
        "http://host:8080/a@b",
        "Password: \nWelcome",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_secret_that_was_seen_is_masked_under_any_name_even_when_cut() {
    let (mut masker, long) = (Masker::default(), "abcdefghij".repeat(4));
    masker.masked(&format!("token = '{}'…", &long[..30]));
    let text = format!("KeyError('{long}') '{}'…", &long[..20]);
    assert_eq!(masker.masked(&text).unwrap(), "KeyError('***') '***'…");
}

#[test]
fn source_loses_only_its_secret_literals() {
    let kept =
        "pw = getpass(\"Password: \")\nurl = f'?token={t}' + 'token=' + x + 'y'\ntoken = load()\n";
    let source = |key| format!("API_KEY = '{key}'\npassword: str = \"{key}\"\n{kept}");
    assert_eq!(Masker::default().masked_source(&source("sk-123")).unwrap(), source("***"));
    let source = |key| format!("a = environ.get('PASSWORD', '{key}')\napi_key=(\n    '{key}'\n)");
    assert_eq!(Masker::default().masked_source(&source("sk-123")).unwrap(), source("***"));
    let odd =
        "PASSWORD = 'Tr0ub%d or,3)'\nprivate_key = \"\"\"BEGIN\nabc\n\"\"\"\nx = {'token': 'a b'}";
    let masked = "PASSWORD = '***'\nprivate_key = \"\"\"***\n\n\"\"\"\nx = {'token': '***'}";
    assert_eq!(Masker::default().masked_source(odd).unwrap(), masked);
}

#[test]
fn arguments_are_masked_by_their_flag() {
    let args = "--password two --token=t --secret --max-tokens 5 DB=redis://:pw@h -k token --pass p --token-file f";
    let args: Vec<_> = args.split(' ').map(String::from).collect();
    assert_eq!(
        Masker::default().arguments(&args).join(" "),
        "--password *** --token=*** --secret --max-tokens 5 DB=redis://:***@h -k token --pass *** --token-file f"
    );
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_text_is_masked_without_a_panic_and_keeps_its_lines(
        text in "(token|Bearer |://|abcdefg|[=:,'\"\\\\(){}\\[\\]@ b\né…])*"
    ) {
        let mut masker = Masker::default();
        for masked in [masker.masked(&text), masker.masked_source(&text)].into_iter().flatten() {
            prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
        }
    }
}
