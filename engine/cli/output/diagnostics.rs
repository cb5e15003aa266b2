//! Shows a fault in the input, with its source underlined.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use saltmarsh_fleet::list_hosts;
use saltmarsh_model::{Diagnostic, Severity};
use saltmarsh_secrets::Secrets;
use saltmarsh_sls::Tree;

use super::text::{harmless, is_harmful};

pub fn render(
    fault: &Diagnostic,
    hosts: &[String],
    tree: Option<&Tree>,
    secrets: &Secrets,
    colour: bool,
) -> String {
    // Before the renderer, which cuts long lines and adds line numbers.
    let mut fault = fault.clone();
    secrets.diagnostic(&mut fault);
    let level = match fault.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let mut group = Group::with_title(level.primary_title(harmless_lines(&fault.message)));
    for (index, label) in fault.labels.iter().enumerate() {
        let (at, said) = (&label.location, harmless(&label.text).into_owned());
        let path = harmless(&at.file).into_owned();
        let source = source_text(&at.file, tree);
        let line = source
            .as_deref()
            .and_then(|source| source.lines().nth((at.line as usize).checked_sub(1)?));
        let Some(written) = line else {
            let origin = Origin::path(path);
            group =
                group.element(if at.line == 0 { origin } else { origin.line(at.line as usize) });
            group = group.elements((!said.is_empty()).then(|| Level::NOTE.message(said)));
            continue;
        };
        let line = secrets.text(written);
        // Masks move the columns, so then the whole line is underlined.
        let column = if line == written { at.column } else { 0 };
        let line = blank_out(&line);
        let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        let annotation = kind
            .span(span(&line, column, label.length))
            .label(Some(said).filter(|s| !s.is_empty()));
        group = group.element(
            Snippet::source(line).line_start(at.line as usize).path(path).annotation(annotation),
        );
    }
    if let Some(excerpt) = &fault.rendered {
        let lines: Vec<String> = excerpt.text.lines().map(blank_out).collect();
        let faulty = excerpt.line.saturating_sub(excerpt.first_line) as usize;
        let offset: usize = lines.iter().take(faulty).map(|line| line.len() + 1).sum();
        let underline = lines.get(faulty).map(|line| span(line, excerpt.column, 0));
        let underline = underline
            .map(|span| AnnotationKind::Context.span(offset + span.start..offset + span.end));
        let snippet =
            Snippet::source(lines.join("\n")).line_start(excerpt.first_line as usize).fold(false);
        group = group.element(snippet.path("the rendered text").annotations(underline));
    }
    let on_hosts = match hosts {
        [] => None,
        [only] if only == "local" => None,
        [only] => Some(format!("on {only}")),
        _ => Some(format!(
            "on {} hosts: {}",
            hosts.len(),
            list_hosts(hosts.iter().map(String::as_str))
        )),
    };
    let notes =
        fault.notes.iter().chain(&on_hosts).map(|note| Level::NOTE.message(harmless_lines(note)));
    group = group
        .elements(notes)
        .elements(fault.help.iter().map(|help| Level::HELP.message(harmless_lines(help))));
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n\n"
}

fn source_text(file: &str, tree: Option<&Tree>) -> Option<Arc<str>> {
    tree.and_then(|tree| tree.source_text(file)).or_else(|| {
        let is_plain =
            std::fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() < 16 << 20);
        let bytes = is_plain.then(|| std::fs::read(file).ok())??;
        saltmarsh_sls::text::decode(&bytes, file).ok().map(Into::into)
    })
}

fn harmless_lines(text: &str) -> String {
    text.lines().map(harmless).collect::<Vec<_>>().join("\n")
}

/// One character for each, so that columns still fit.
fn blank_out(line: &str) -> String {
    line.replace(is_harmful, "\u{fffd}")
}

/// The bytes of `line` to underline.
fn span(line: &str, column: u32, length: u32) -> Range<usize> {
    let offset = |characters: u32| {
        line.char_indices().nth(characters as usize).map_or(line.len(), |(at, _)| at)
    };
    let start = column.checked_sub(1).map_or(line.len() - line.trim_start().len(), offset);
    let end = if length == 0 || column == 0 {
        line.trim_end().len()
    } else {
        offset((column - 1).saturating_add(length))
    };
    start..end.max(start)
}
