//! Line icons on a 24-unit grid.
use maud::{Markup, Render, html};

#[derive(Clone, Copy)]
pub enum Icon {
    Back,
    Bolt,
    Book,
    Card,
    Check,
    Clock,
    Down,
    Globe,
    Key,
    List,
    Pause,
    Person,
    Plug,
    Pulse,
    Send,
    Teams,
}

impl Render for Icon {
    fn render(&self) -> Markup {
        let path = match self {
            Self::Back => "M19 12H5m6-6-6 6 6 6",
            Self::Bolt => "M13 3 5 14h6l-1 7 8-11h-6z",
            Self::Book => "M12 7c-2-2-6-2-9-2v13c3 0 7 0 9 2 2-2 6-2 9-2V5c-3 0-7 0-9 2v13",
            Self::Card => {
                "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2M3 10h18M7 15h3"
            }
            Self::Check => "m5 13 4 4L19 7",
            Self::Clock => "M3 12a9 9 0 0 0 18 0 9 9 0 0 0-18 0m9-5v5l3 2",
            Self::Down => "m8 10 4 4 4-4",
            Self::Globe => "M3 12a9 9 0 0 0 18 0 9 9 0 0 0-18 0h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
            Self::Key => "M11 12a4 4 0 0 0-8 0 4 4 0 0 0 8 0h10v4m-4-4v3",
            Self::List => "M9 6h11M9 12h11M9 18h11M4 6h1m-1 6h1m-1 6h1",
            Self::Pause => "M8 5v14m8-14v14",
            Self::Person => "M8 8a4 4 0 0 0 8 0 4 4 0 0 0-8 0M4 21c1-8 15-8 16 0",
            Self::Plug => "M9 3v5m6-5v5M6 8h12v3a6 6 0 0 1-12 0zm6 9v4",
            Self::Pulse => "M3 12h4l3-7 4 14 3-7h4",
            Self::Send => "M21 3 3 10l7 4 4 7zM10 14l5-5",
            Self::Teams => "M4 4h6v6H4zm10 0h6v6h-6zM4 14h6v6H4zm10 0h6v6h-6z",
        };
        html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
    }
}
