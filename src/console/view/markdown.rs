//! The operator's descriptions, which are Markdown. HTML in them stays text, and only web links are links.
use maud::{Markup, html};
use pulldown_cmark::{Event, Parser, Tag};

const DEEPEST: usize = 16;

pub fn render(text: &str) -> Markup {
    let (mut open, mut content) = (Vec::new(), Vec::new());
    for event in Parser::new(text) {
        let piece = match event {
            Event::Start(tag) => {
                open.push((tag, content.len()));
                continue;
            }
            Event::End(_) => match open.pop() {
                Some((tag, start)) if open.len() < DEEPEST => wrap(tag, content.split_off(start)),
                _ => continue,
            },
            Event::Code(code) => html! { code { (code) } },
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => html! { (text) },
            Event::HardBreak => html! { br; },
            _ => html! { " " },
        };
        content.push(piece);
    }
    html! { div.prose.muted { @for piece in content { (piece) } } }
}

fn wrap(tag: Tag, pieces: Vec<Markup>) -> Markup {
    let inner = html! { @for piece in pieces { (piece) } };
    html! {
        @match tag {
            Tag::Paragraph | Tag::HtmlBlock => p { (inner) },
            // The page has its own order of headings.
            Tag::Heading { .. } => p { strong { (inner) } },
            Tag::CodeBlock(_) => div.code { pre tabindex="0" { code { (inner) } } },
            Tag::List(None) => ul { (inner) },
            Tag::List(Some(start)) => ol start=(start) { (inner) },
            Tag::Item => li { (inner) },
            Tag::Emphasis => em { (inner) },
            Tag::Strong => strong { (inner) },
            Tag::Link { dest_url, .. } if dest_url.starts_with("https://") || dest_url.starts_with("http://") => {
                a href=(dest_url) target="_blank" rel="noopener" { (inner) }
            },
            _ => (inner),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_up_the_text_and_runs_none_of_it() {
        let shown =
            render("**Paid**, see [docs](https://example.com) or [this](javascript:x) <b>\n\n- `a`").0;
        assert!(
            shown.contains("<strong>Paid</strong>") && shown.contains(r#"<a href="https://example.com""#)
        );
        assert!(
            shown.contains("or this &lt;b&gt;") && shown.contains("<ul><li><code>a</code></li></ul>"),
            "{shown}"
        );
        assert!(render(&"- ".repeat(5000)).0.len() < 1000);
    }
}
