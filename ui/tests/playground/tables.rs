//! Tables in the viewer.

use egui::Key;
use egui_kittest::kittest::Queryable;
use tintype_runtime::ParamValue;
use tintype_ui::model::Command;

use crate::app::App;

const CELLS: &str = "param n: i32 = 2 in 0..=600
cells(i) = (i + 1, i * i * 37 % 1000, f32(i) / 8)
count() = n
squares(i) = i * i
output cells[500] as (id, area, radius) rows count()
output squares[3]";

fn set_rows(app: &mut App, rows: f64) {
    app.send(Command::SetParam { name: "n".into(), value: Some(ParamValue::Number(rows)) });
}

fn save(app: &mut App, entry: &str) -> (String, String) {
    app.click("Save and export");
    app.click(entry);
    let (name, bytes) = app.world.get().saved.pop().unwrap();
    (name, String::from_utf8(bytes).unwrap())
}

#[test]
fn a_table_shows_the_rows_that_the_run_counts() {
    let mut app = App::open(CELLS);
    assert!(app.shows("id | area | radius") && app.shows("2 | 37 | 0.125") && app.shows("2 rows"));
    assert!(!app.shows("3 | 148"));
    app.shoot_menu("short-table", Some("Shown Func"));
    app.key_press(Key::Escape);
    set_rows(&mut app, 500.0);
    app.shoot("table");
    assert!(!app.shows("500 | "));
    app.get_by_label("Scroll with the arrow keys").focus();
    app.settle();
    app.key_press(Key::End);
    app.settle();
    assert!(app.shows("500 | 37 | 62.375"));
    set_rows(&mut app, 0.0);
    assert!(app.shows("has no rows"));
    set_rows(&mut app, 501.0);
    assert!(app.model().results.problems().any(|problem| problem.diagnostic.message.contains("room for 500")));
}

#[test]
fn a_table_and_a_plot_are_saved_as_the_command_line_does() {
    let mut app = App::open(CELLS);
    assert_eq!(save(&mut app, "Save as CSV"), ("cells.csv".into(), "id,area,radius\n1,0,0.0\n2,37,0.125\n".into()));
    app.send(Command::ShowFunc("squares".into()));
    assert_eq!(save(&mut app, "Save as JSON"), ("squares.json".into(), "[0, 1, 4]\n".into()));
}
