//! Writing text so that Discord shows it as it is.
//!
//! Markup gets a backslash, except in a bare URL, where Discord would take the backslash as part of the link.
//! No `[` or `<` is ever left bare, in a URL or outside, so text can form no masked link and no mention.
use std::fmt::Write;

const MARKUP: &str = r"\*_~`|>#-[]()<";

/// Appends the first character of `text`, or the whole URL that it starts with. Returns how many bytes that took.
pub fn escape(text: &str, out: &mut String) -> usize {
    if let Some(scheme) = ["https://", "http://"].into_iter().find(|scheme| text.starts_with(scheme))
        && text[scheme.len()..].starts_with(char::is_alphanumeric)
    {
        out.push_str(scheme);
        return scheme.len() + rest_of_url(&text[scheme.len()..], out);
    }
    let Some(c) = text.chars().next() else { return 0 };
    if MARKUP.contains(c) {
        out.push('\\');
    }
    out.push(c);
    c.len_utf8()
}

/// Discord's link runs to the next space, so one is added where the URL ends before that.
fn rest_of_url(text: &str, out: &mut String) -> usize {
    let (mut is_past_host, mut open_brackets) = (false, 0);
    for (at, c) in text.char_indices() {
        is_past_host |= matches!(c, '/' | '?' | '#');
        match c {
            '[' if is_past_host => open_brackets += 1,
            ']' if open_brackets > 0 => open_brackets -= 1,
            '|' if is_past_host => {}
            '[' | ']' | '|' | '\\' | '`' | '<' | '>' | '"' => {
                out.push(' ');
                return at;
            }
            _ if c.is_whitespace() => return at,
            _ => {
                out.push(c);
                continue;
            }
        }
        write!(out, "%{:02X}", u32::from(c)).expect("a string takes any text");
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use crate::send::kinds::chat::Dialect;

    const DISCORD: Dialect = Dialect { escape: super::escape, width: str::len };

    #[test]
    fn a_bare_url_stays_whole_and_forms_no_masked_link() {
        for (text, written) in [
            ("a_b https://a.test/i/in_1-a#x_(y)~ c_d", r"a\_b https://a.test/i/in_1-a#x_(y)~ c\_d"),
            ("https://a.test/?ids[]=1|2", "https://a.test/?ids%5B%5D=1%7C2"),
            (r#"{"u":"http://a.test/a_b","c_d":1}"#, r#"{"u":"http://a.test/a_b ","c\_d":1}"#),
            ("[Sign in](https://a.test/a_b)", r"\[Sign in\]\(https://a.test/a_b)"),
            ("https://a.test/[in](https://b.test)", "https://a.test/%5Bin%5D(https://b.test)"),
            ("[https://a.test](https://b.test)", r"\[https://a.test \]\(https://b.test)"),
            (r"https://a.test/\<@1>", r"https://a.test/ \\\<@1\>"),
            ("https://*a*", r"https://\*a\*"),
        ] {
            assert_eq!(DISCORD.fit(text, 100), written);
        }
    }

    #[test]
    fn a_url_that_does_not_fit_is_left_out_rather_than_cut() {
        assert_eq!(DISCORD.fit("Pay at https://a.test/invoices/1234", 30), "Pay at …");
    }
}
