//! One file as the body of a page.

use pulldown_cmark::{CodeBlockKind, CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};

use super::examples::Examples;
use super::{escape, highlight, paths};

#[derive(Default)]
pub struct Page {
    pub title: String,
    pub html: String,
    pub headings: Vec<Heading>,
    /// The repository's files that it links to or shows.
    pub links: Vec<String>,
}

pub struct Heading {
    pub level: HeadingLevel,
    pub anchor: String,
    pub text: String,
}

impl Page {
    /// A file that isn't Markdown, such as a licence or a program, becomes a listing.
    pub fn new(path: &str, text: &str) -> Self {
        let mut page = Self { title: path.into(), ..Self::default() };
        match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "md" => page.render(path, text),
            language => page.html = format!("<h1>{}</h1>\n{}", escape(path), listing(language, text, None)),
        }
        page
    }

    fn render(&mut self, path: &str, text: &str) {
        let mut parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
        let (mut events, mut examples) = (Vec::new(), Examples::default());
        let markup = |html: String| Event::Html(html.into());
        while let Some(mut event) = parser.next() {
            match &mut event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    self.redirect(path, dest_url);
                    events.push(event);
                }
                &mut Event::Start(Tag::Heading { level, .. }) => {
                    let is_inside = |event: &Event| !matches!(event, Event::End(TagEnd::Heading(_)));
                    let inside: Vec<_> = parser.by_ref().take_while(is_inside).collect();
                    let anchor = self.add_heading(level, plain_text(&inside));
                    events.push(markup(format!(r##"<{level} id="{anchor}"><a href="#{anchor}">"##)));
                    events.extend(inside);
                    events.push(markup(format!("</a></{level}>\n")));
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = match kind {
                        CodeBlockKind::Fenced(fence) => fence.split(' ').next().unwrap_or_default(),
                        CodeBlockKind::Indented => "",
                    };
                    let inside = parser.by_ref().take_while(|event| *event != Event::End(TagEnd::CodeBlock));
                    let code = plain_text(&inside.collect::<Vec<_>>());
                    let link = (language == "tin").then(|| examples.link(&code));
                    events.push(markup(listing(language, &code, link)));
                }
                // A wide table scrolls by itself.
                Event::Start(Tag::Table(_)) => events.extend([markup(r#"<div class="table">"#.into()), event]),
                Event::End(TagEnd::Table) => events.extend([event, markup("</div>\n".into())]),
                _ => events.push(event),
            }
        }
        html::push_html(&mut self.html, events.into_iter());
    }

    /// Points a link within the repository at the manual's copy.
    fn redirect(&mut self, path: &str, url: &mut CowStr) {
        let (file, anchor) = url.split_at(url.find('#').unwrap_or(url.len()));
        if !file.is_empty() && !file.contains(':') {
            let target = paths::resolve(path, file);
            *url = (paths::href(&target) + anchor).into();
            self.links.push(target);
        }
    }

    /// Returns its anchor, by GitHub's rule, so that the same links work in both places.
    fn add_heading(&mut self, level: HeadingLevel, text: String) -> String {
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
        let words: String = text.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect();
        let (mut anchor, mut repeats) = (words.clone(), 0);
        while self.headings.iter().any(|earlier| earlier.anchor == anchor) {
            repeats += 1;
            anchor = format!("{words}-{repeats}");
        }
        if self.headings.is_empty() {
            self.title.clone_from(&text);
        }
        self.headings.push(Heading { level, anchor: anchor.clone(), text });
        anchor
    }
}

fn plain_text(events: &[Event]) -> String {
    let text = events.iter().map(|event| if let Event::Text(text) | Event::Code(text) = event { &**text } else { "" });
    text.collect()
}

/// `link` opens the code in the playground.
fn listing(language: &str, code: &str, link: Option<String>) -> String {
    let button = link.map(|link| format!(r#"<a class="run" href="{link}">Open in the playground</a>"#));
    let (class, code) = (escape(language), highlight::to_html(language, code.trim_end()));
    format!("<div class=\"listing {class}\"><pre><code>{code}</code></pre>{}</div>\n", button.unwrap_or_default())
}
