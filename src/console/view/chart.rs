//! Charts as SVG. Positions are percentages, so that a chart fits any width while its text keeps its size.
use super::icon::Icon;
use super::parts::{Tone, count, day, empty};
use crate::console::i18n::{Language, t};
use crate::model::billing::THRESHOLDS;
use crate::model::health::DayTally;
use crate::model::time::Time;
use crate::service::billing::Spend;
use maud::{Markup, html};

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// The period's running spend, under a line for each threshold.
pub fn spend(language: Language, spend: &Spend) -> Markup {
    let currency = spend.billing.plan.currency;
    let budget = spend.billing.budget.budget_minor;
    let days: Vec<_> = spend.period.days().collect();
    let peak = spend.by_day.iter().map(|(_, minor)| *minor).max().unwrap_or(0);
    if peak == 0 && budget.is_none() {
        return empty(language, Icon::Pulse, "empty-spend");
    }
    let top = peak.max(budget.unwrap_or(0)) as f64 * 1.05;
    // Far over the budget, the lines are too close together for a label each.
    let is_crowded = budget.is_some_and(|budget| peak / 2 > budget);
    let y = |minor: i64| 1.0 - minor as f64 / top;
    let points: Vec<_> = [0]
        .into_iter()
        .chain(spend.by_day.iter().map(|(_, minor)| *minor))
        .enumerate()
        .map(|(elapsed, minor)| (elapsed as f64 / days.len() as f64, y(minor)))
        .collect();
    let line: String = points.iter().map(|(x, y)| format!("{x:.4},{y:.4} ")).collect();
    let (now_x, now_y) = points[points.len() - 1];
    let levels = budget.into_iter().flat_map(|budget| {
        // The first whole amount that reaches the threshold.
        THRESHOLDS.map(|threshold| (threshold, (budget * threshold + 99) / 100))
    });
    html! {
        div.chart {
            svg role="img" aria-label=(t!(language, "chart-spend", spend = currency.format(spend.spend_minor))) {
                line x2="100%" y1="100%" y2="100%" {}
                svg viewBox="0 0 1 1" preserveAspectRatio="none" {
                    polygon points={ (line) (now_x) ",1" } {}
                    polyline points=(line) {}
                }
                @for (threshold, minor) in levels {
                    @let height = percent(y(minor));
                    @let tone = if threshold < 100 { Tone::Plain } else { Tone::Bad };
                    line.threshold.(tone) x2="100%" y1=(height) y2=(height) {}
                    @if threshold == 100 || !is_crowded {
                        text y=(height) dy="-5" { (threshold) "% · " (currency.format(minor)) }
                    }
                }
                circle cx=(percent(now_x)) cy=(percent(now_y)) r="5" {}
            }
            div.axis {
                @for edge in days.first().into_iter().chain(days.last()) { span { (day(language, *edge)) } }
            }
        }
    }
}

/// A bar for each day, stacked by how its deliveries stand. `link` gives the page that lists a day's.
pub fn outcomes(language: Language, days: &[DayTally], link: impl Fn(Time) -> String) -> Markup {
    let top = days.iter().map(DayTally::total).max().unwrap_or(0).max(1);
    let slot = 1.0 / days.len() as f64;
    let height = |deliveries: u32| f64::from(deliveries) / f64::from(top);
    html! {
        div.chart {
            svg role="group" aria-label=(language.text("chart-outcomes")) {
                line x2="100%" {}
                text dy="-5" { (count(top.into())) }
                line x2="100%" y1="100%" y2="100%" {}
                @for (index, tally) in days.iter().enumerate().filter(|(_, tally)| tally.total() > 0) {
                    @let DayTally { start, delivered, pending, failed, cancelled } = *tally;
                    @let layers = [
                        (Tone::Good, 0, delivered),
                        (Tone::Warn, delivered, pending),
                        (Tone::Bad, delivered + pending, failed),
                        (Tone::Plain, delivered + pending + failed, cancelled),
                    ];
                    @let words = t!(language, "chart-day", day = day(language, start), delivered = delivered,
                        pending = pending, failed = failed, cancelled = cancelled);
                    a href=(link(start)) aria-label=(words) {
                        title { (words) }
                        rect.slot x=(percent(slot * index as f64)) width=(percent(slot)) height="100%" {}
                        @for (tone, below, own) in layers {
                            rect.(tone) x=(percent(slot * (index as f64 + 0.2))) width=(percent(slot * 0.6))
                                y=(percent(1.0 - height(below + own))) height=(percent(height(own))) {}
                        }
                    }
                }
            }
            div.axis {
                @for edge in days.first().into_iter().chain(days.last()) {
                    span { (day(language, edge.start)) }
                }
            }
            ul.legend {
                li.good { (language.text("status-delivered")) }
                li.warn { (language.text("status-pending")) }
                li.bad { (language.text("status-failed")) }
                @if days.iter().any(|tally| tally.cancelled > 0) {
                    li.(Tone::Plain) { (language.text("status-cancelled")) }
                }
            }
        }
    }
}
