//! Cleaned HTML to Markdown.

use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};

pub(super) fn convert(pieces: Vec<String>) -> std::io::Result<String> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder().options(options).add_handler(vec!["table"], table).build();
    let pieces: std::io::Result<Vec<_>> = pieces.into_iter().map(|html| converter.convert(&html)).collect();
    Ok(pieces?.join("\n\n"))
}

/// htmd's own tables lose row headings, and pad every cell to the widest, which can square a page's size.
fn table(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let (mut text, mut ruled) = (String::from("\n\n"), false);
    for section in table.node.children().iter() {
        if section.tag_name() == Some("caption") {
            text += &format!("{}\n\n", handlers.walk_children(&section, table.context).content.trim());
            continue;
        }
        for row in section.children().iter() {
            let mut cells = Vec::new();
            for cell in row.children().iter().filter(|cell| cell.tag_name().is_some()) {
                cells.push(handlers.walk_children(&cell, table.context).content.trim().to_owned());
            }
            if cells.iter().any(|cell| cell.lines().nth(4).is_some() || cell.starts_with("| ")) {
                // Such a row lays out the page, and holds no data.
                text += &format!("\n{}\n\n", cells.join("\n\n"));
                ruled = false;
            } else if cells.iter().any(|cell| !cell.is_empty()) {
                for cell in &cells {
                    text += &format!("| {} ", cell.replace('\n', " ").replace('|', r"\|"));
                }
                text += "|\n";
                if !std::mem::replace(&mut ruled, true) {
                    text += &format!("{}|\n", "| --- ".repeat(cells.len()));
                }
            }
        }
    }
    Some((text + "\n").into())
}
