//! The operator's descriptions, which are Markdown. HTML in them stays text, and only web links are links.
use maud::{Markup, html};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const DEEPEST: usize = 16;

fn parse(text: &str) -> Parser<'_> {
    // Short rows are filled up, so a few kB could make a table of megabytes. Such a one stays text.
    let lines = || text.split(['\n', '\r']).filter(|line| !line.is_empty());
    let columns = lines().map(|line| line.matches('|').count()).max().unwrap_or_default();
    let fits = columns * lines().count() <= 2 * text.len();
    Parser::new_ext(text, if fits { Options::ENABLE_TABLES } else { Options::empty() })
}

/// As plain text. Headings are passed over, unless there is nothing else.
pub fn first_paragraph(text: &str) -> String {
    let from_first = |is_start: fn(&Event) -> bool| {
        let events = parse(text).skip_while(|event| !is_start(event));
        let block = events.take_while(|event| {
            use TagEnd::*;
            !matches!(event, Event::End(Paragraph | Heading(_) | Item | TableCell | CodeBlock | HtmlBlock))
        });
        String::from_iter(block.map(|event| match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                text.into_string()
            }
            Event::SoftBreak | Event::HardBreak => " ".into(),
            _ => String::new(),
        }))
    };
    let paragraph = from_first(|event| *event == Event::Start(Tag::Paragraph));
    if paragraph.is_empty() { from_first(|_| true) } else { paragraph }
}

pub fn render(text: &str) -> Markup {
    let (mut open, mut content) = (Vec::new(), Vec::new());
    for event in parse(text) {
        let piece = match event {
            Event::Start(tag) => {
                open.push((tag, content.len()));
                continue;
            }
            Event::End(_) => match open.pop() {
                Some((tag, start)) if open.len() < DEEPEST => {
                    wrap(tag, open.last().map(|(parent, _)| parent), content.split_off(start))
                }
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

fn wrap(tag: Tag, parent: Option<&Tag>, pieces: Vec<Markup>) -> Markup {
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
            // The browser puts the rows that follow the head into a `tbody`.
            Tag::Table(_) => div.grid tabindex="0" { table { (inner) } },
            Tag::TableHead => thead { tr { (inner) } },
            Tag::TableRow => tr { (inner) },
            Tag::TableCell if parent == Some(&Tag::TableHead) => th scope="col" { (inner) },
            Tag::TableCell => td { (inner) },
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
