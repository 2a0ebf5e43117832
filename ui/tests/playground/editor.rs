//! The editor by itself, driven by keys and the pointer. `‸` marks the cursor, and a pair of them a selection.

use egui::{Event, ImeEvent, Key, Modifiers, PointerButton, Pos2, Theme, Vec2, vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use tintype_runtime::{Pipeline, Span};
use tintype_ui::editor::{Action, Editor, Inputs, Response};
use tintype_ui::theme::{self, Palette};

const NONE: Modifiers = Modifiers::NONE;
const SHIFT: Modifiers = Modifiers::SHIFT;
const CTRL: Modifiers = Modifiers::CTRL.plus(Modifiers::COMMAND);

const BLUR: &str = "\
# A blur in two passes, in which the first is computed a tile at a time, just before the second needs it.
input img: u8[W, H]
param gain: f32 = 1.0 in 0.0..=2.0  # how much brighter

edge = repeat_edge(img)
# The sum along a row.
across(x, y) = sum(u16(edge(x + i, y)) for i in -1..=1)
blur(x, y) = gain * (f32(across(x, y - 1)) + across(x, y + 1))
output blur[W, H]
";

#[derive(Default)]
struct Page {
    editor: Editor,
    text: String,
    marked: Vec<Span>,
    response: Response,
}

struct EditorHarness(Harness<'static, Page>);

impl EditorHarness {
    fn sized(size: Vec2, marked: &str) -> Self {
        let frame = |ui: &mut egui::Ui, page: &mut Page| {
            ui.painter().rect_filled(ui.clip_rect(), 0, Palette::of(ui).surface);
            let diagnostics = Pipeline::parse(&page.text).map_or_else(|it| it.diagnostics, |it| it.warnings().into());
            let inputs = Inputs { diagnostics: &diagnostics, run: None, marked: &page.marked };
            page.response = page.editor.show(ui, &mut page.text, &inputs);
        };
        let builder = Harness::builder().with_size(size).with_step_dt(0.02).with_max_steps(100).allow_missing_glyphs();
        let builder = builder.with_context_setup(theme::install).with_render_cursor(false);
        let mut harness =
            Self(builder.build_ui_state(frame, Page { text: marked.replace('‸', ""), ..Page::default() }));
        let cursor = marked.find('‸').unwrap_or(0);
        harness.0.state_mut().editor.reveal((cursor..cursor).into());
        harness.0.run();
        harness
    }

    fn with(marked: &str) -> Self {
        Self::sized(vec2(640.0, 480.0), marked)
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.0.event(event);
        self.0.run();
        self
    }

    fn press(&mut self, modifiers: Modifiers, key: Key) -> &mut Self {
        self.0.key_press_modifiers(modifiers, key);
        self.0.run();
        self
    }

    fn write(&mut self, text: &str) -> &mut Self {
        for character in text.chars() {
            match character {
                '\n' => self.press(NONE, Key::Enter),
                '\t' => self.press(NONE, Key::Tab),
                _ => self.send(Event::Text(character.into())),
            };
        }
        self
    }

    /// The character after the `‸` in `marked`, which is a part of the text.
    fn position(&self, marked: &str) -> Pos2 {
        let Page { editor, text, .. } = self.0.state();
        editor.rect_of(text.find(&marked.replace('‸', "")).unwrap() + marked.find('‸').unwrap()).center()
            - vec2(2.0, 0.0)
    }

    fn button(&mut self, pos: Pos2, pressed: bool, modifiers: Modifiers) -> &mut Self {
        self.0.hover_at(pos);
        self.0.event_modifiers(
            Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers },
            modifiers,
        );
        self.0.step();
        self
    }

    fn click_at(&mut self, marked: &str, modifiers: Modifiers) -> &mut Self {
        let at = self.position(marked);
        self.button(at, true, modifiers).button(at, false, modifiers)
    }

    fn click(&mut self, label: &str) -> &mut Self {
        self.0.get_by_label(label).click();
        self.0.run();
        self
    }

    fn rest_on(&mut self, marked: &str) -> &mut Self {
        let at = self.position(marked);
        for step in (0..4).rev() {
            self.0.hover_at(at + vec2(0.0, step as f32));
        }
        self.0.run_steps(30);
        self
    }

    fn shows(&self, label: &str) -> bool {
        self.0.query_all_by_label_contains(label).next().is_some()
    }

    #[track_caller]
    fn ends_with(&mut self, expected: &str) -> &mut Self {
        assert!(self.marked().ends_with(expected), "{}", self.marked());
        self
    }

    #[track_caller]
    fn has(&mut self, expected: &str) -> &mut Self {
        assert_eq!(self.marked(), expected);
        self
    }

    fn marked(&self) -> String {
        let (mut text, selection) = (self.0.state().text.clone(), self.0.state().editor.selection());
        text.insert(selection.end, '‸');
        if !selection.is_empty() {
            text.insert(selection.start, '‸');
        }
        text
    }

    /// Keeps a picture in each theme, if that was asked for.
    fn shoot(&mut self, name: &str) -> &mut Self {
        for (theme, shade) in [(Theme::Light, "light"), (Theme::Dark, "dark")] {
            self.0.ctx.set_theme(theme);
            self.0.run_steps(3);
            crate::save_screenshot(&format!("editor-{name}-{shade}"), || self.0.render().unwrap());
        }
        self
    }
}

#[test]
fn brackets_pair_up_and_blocks_indent() {
    let mut harness = EditorHarness::with("");
    harness.write("def d(f) {\ng(x) = f((x").has("def d(f) {\n  g(x) = f((x‸))\n}");
    harness.write("))\nreturn g\n}\n").has("def d(f) {\n  g(x) = f((x))\n  return g\n}\n‸");
    EditorHarness::with("f(‸)").write("\n").has("f(\n  ‸\n)").press(NONE, Key::Backspace).has("f(\n‸\n)");
    EditorHarness::with("f‸").write("[").press(NONE, Key::Backspace).has("f‸");
    EditorHarness::with("g(f(x‸)").write(")").has("g(f(x)‸)");
    EditorHarness::with("‸ab").press(SHIFT, Key::End).write("(").has("(‸ab‸)");
}

#[test]
fn the_cursor_moves_by_characters_words_and_rows() {
    let mut harness = EditorHarness::with("  one(two_2,‸ é)\r\n\r\nthree and four");
    harness
        .press(CTRL, Key::ArrowLeft)
        .press(CTRL | SHIFT, Key::ArrowLeft)
        .has("  one(‸two_2‸, é)\r\n\r\nthree and four");
    harness.press(NONE, Key::Home).has("  ‸one(two_2, é)\r\n\r\nthree and four");
    harness.press(NONE, Key::ArrowDown).press(NONE, Key::ArrowDown).has("  one(two_2, é)\r\n\r\nth‸ree and four");
    harness
        .press(NONE, Key::ArrowUp)
        .press(NONE, Key::Backspace)
        .press(NONE, Key::ArrowLeft)
        .press(NONE, Key::Backspace);
    harness.has("  one(two_2, ‸)\r\nthree and four").press(CTRL, Key::End).press(CTRL, Key::Backspace);
    harness.send(Event::Paste("a\nb".into())).has("  one(two_2, )\r\nthree and a\r\nb‸");
}

#[test]
fn a_long_line_wraps_and_the_cursor_follows_its_rows() {
    let mut harness = EditorHarness::sized(vec2(390.0, 500.0), BLUR);
    harness.press(NONE, Key::ArrowDown).shoot("phone");
    assert!(harness.0.state().response.cursor > 20 && harness.0.state().response.cursor_line == 1);
    assert!(harness.position("needs ‸it").x < 390.0);
}

#[test]
fn lines_are_indented_commented_moved_and_cut() {
    let mut harness = EditorHarness::with("‸a\n\n  b\nc");
    harness.press(SHIFT, Key::ArrowDown).press(SHIFT, Key::ArrowDown).press(SHIFT, Key::ArrowDown);
    harness.write("\t").has("‸  a\n\n    b\n‸c").press(CTRL, Key::Slash).has("‸  # a\n\n  #   b\n‸c");
    harness.press(CTRL, Key::Slash).press(SHIFT, Key::Tab).press(SHIFT, Key::Tab).has("‸a\n\nb\n‸c");
    let mut harness = EditorHarness::with("a\nb‸b\nc");
    harness.press(Modifiers::ALT, Key::ArrowDown).has("a\nc\nb‸b").press(Modifiers::ALT, Key::ArrowUp);
    harness.press(Modifiers::ALT | SHIFT, Key::ArrowDown).has("a\nbb\nb‸b\nc").send(Event::Cut).has("a\nbb\n‸c");
}

#[test]
fn undo_takes_back_words_commands_and_changes_from_outside() {
    let mut harness = EditorHarness::with("‸");
    harness.write("let  k=12").press(CTRL | SHIFT, Key::F).has("let k = 12‸\n");
    harness.0.state_mut().text.insert_str(0, "# new\n");
    harness.0.run();
    harness.has("# new\nlet k = 12‸\n").press(CTRL, Key::Z).press(CTRL, Key::Z).has("let  k=12‸");
    harness.press(CTRL, Key::Z).has("let‸").press(CTRL, Key::Z).press(CTRL, Key::Z).has("‸");
    harness.press(CTRL, Key::Y).press(CTRL | SHIFT, Key::Z).has("let  k=12‸");
    harness.write("+").press(CTRL | SHIFT, Key::F).has("let  k=12+‸");
    assert!(harness.shows("errors of syntax"));
}

#[test]
fn any_keys_can_all_be_undone() {
    let keys = [Key::Enter, Key::Backspace, Key::Delete, Key::Tab, Key::Slash, Key::Period, Key::Home, Key::End];
    let keys = [&keys[..], &[Key::ArrowUp, Key::ArrowDown, Key::ArrowLeft, Key::ArrowRight]].concat();
    let start = "\u{feff}f(é) = {\r\n\t漢字 − e\u{301} # a comment that goes on and on and on, and then wraps\r\n}\r";
    let (mut harness, mut state) = (EditorHarness::sized(vec2(300.0, 200.0), start), 1_u32);
    let mut below = |count: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 16) as usize % count
    };
    for _ in 0..600 {
        match below(3) {
            0 => harness.write(["(", ")", "{", "}", "s", ".", "ü", " "][below(8)]),
            _ => harness.press([NONE, NONE, SHIFT, CTRL, Modifiers::ALT][below(5)], keys[below(keys.len())]),
        };
    }
    (0..600).for_each(|_| harness.0.state_mut().editor.perform(Action::Undo));
    harness.0.run();
    assert_eq!(harness.0.state().text, start);
}

#[test]
fn an_input_method_composes_in_place() {
    let preedit = |text: &str| Event::Ime(ImeEvent::Preedit { text: text.into(), active_range_chars: None });
    let mut harness = EditorHarness::with("# ‸");
    harness
        .send(preedit("k"))
        .send(preedit("か"))
        .has("# ‸か‸")
        .send(Event::Ime(ImeEvent::Commit("火".into())))
        .has("# 火‸");
}

#[test]
fn the_pointer_places_selects_and_follows_names() {
    let mut harness = EditorHarness::with(BLUR);
    let (from, to) = (harness.position("= ‸gain"), harness.position("gain ‸*"));
    harness.button(from, true, NONE).0.hover_at(to);
    harness.0.step();
    assert!(harness.button(to, false, NONE).marked().contains("= ‸gain ‸* ("));
    harness.0.run_steps(40);
    assert!(harness.click_at("rep‸eat", NONE).click_at("rep‸eat", NONE).marked().contains("‸repeat_edge‸("));
    harness.0.run_steps(40);
    assert!(harness.click_at("f32(ac‸ross", CTRL).marked().contains("\n‸across‸(x, y) ="));
    let Response { cursor_line, pointer_line, .. } = harness.0.state().response;
    assert_eq!((cursor_line, pointer_line), (7, Some(8)));
}

#[test]
fn completion_writes_a_schedule() {
    let mut harness = EditorHarness::with(&format!("{BLUR}‸"));
    harness.write("sch\t {\nbl\t.gpu_t").shoot("directives");
    harness.press(NONE, Key::ArrowDown).press(NONE, Key::ArrowDown).write("\n");
    harness.write("\t, \t, xo, yo, xi, yi, 8, 8)\nac\t.compute_a\t\t, ").shoot("loops");
    assert!(harness.shows("xo") && harness.0.query_by_label("x").is_none());
    harness.click("xo").ends_with("{\n  blur.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\n  across.compute_at(blur, xo‸)\n}");
    harness.write(")").ends_with("xo)‸\n}");
}

#[test]
fn a_whole_word_or_escape_leaves_enter_to_break_the_line() {
    EditorHarness::with("let xs = 1\n‸").write("f(x) = x\n").ends_with("= x\n‸");
    EditorHarness::with("‸").write("f(x) = sq").press(NONE, Key::Escape).write("\n").has("f(x) = sq\n‸");
    EditorHarness::with("f(x) = sq‸").press(CTRL, Key::Space).write("\n").has("f(x) = sqrt(‸)");
}

#[test]
fn enter_breaks_the_line_unless_a_suggestion_was_chosen() {
    EditorHarness::with("‸").write("f(x) = s\n").has("f(x) = s\n‸");
    EditorHarness::with("‸output f[9]").write("f(x) = s\n").has("f(x) = s\n‸output f[9]");
    EditorHarness::with("‸").write("f(x) = sqr\t").has("f(x) = sqrt(‸)");
    EditorHarness::with("‸").write("f(x) = sqr").press(NONE, Key::ArrowDown).write("\n").has("f(x) = sqrt(‸)");
}

#[test]
fn a_suggestion_replaces_the_whole_word() {
    for key in ["\t", "\n"] {
        EditorHarness::with("e = repeat_‸edge(img)").write("im").write(key).has("e = repeat_image‸(img)");
    }
    EditorHarness::with("f(x) = sqr‸uare + 1").press(CTRL, Key::Space).write("\n").has("f(x) = sqrt(‸) + 1");
}

#[test]
fn a_problem_is_explained_and_fixed_with_a_click() {
    let mut harness = EditorHarness::with(&BLUR.replace("= gain *", "= gian *").replace("-1..=1)", "-1..=1) * 0.5f"));
    harness.0.state_mut().marked = vec![(BLUR.find("edge =").unwrap()..BLUR.find("(img)").unwrap()).into()];
    assert!(harness.rest_on("g‸ian").shoot("problem").shows("gian is not defined"));
    assert!(harness.click("Write gain").marked().contains("= gain‸ *"));
    assert!(harness.press(NONE, Key::F8).shows("is not a number"));
    assert!(harness.press(CTRL, Key::Period).marked().contains("* 0.5‸\n"));
    assert!(harness.press(CTRL, Key::Z).press(CTRL, Key::Z).marked().contains("gian"));
}

#[test]
fn resting_on_a_name_explains_it() {
    let mut harness = EditorHarness::with(BLUR);
    assert!(harness.rest_on("f32(ac‸ross").shows("across(x, y): u16") && harness.shows("The sum along a row."));
    assert!(harness.rest_on("s‸um(u").shoot("built-in").shows("exact total") && !harness.shows("The sum along a row."));
    assert!(!harness.press(NONE, Key::ArrowRight).shows("exact total"));
}

#[test]
fn find_and_replace() {
    let mut harness = EditorHarness::with(BLUR);
    assert!(harness.press(CTRL, Key::H).write("ACROSS").shows("1 of 3"));
    assert!(
        harness.write("\n").shows("2 of 3")
            && harness.press(SHIFT, Key::Enter).press(SHIFT, Key::Enter).shows("3 of 3")
    );
    assert!(harness.click("Aa").shows("No match"));
    harness.click("Aa").click("Replace with").write("row").shoot("find").click("Replace one");
    assert!(harness.shows("1 of 2"));
    assert_eq!(harness.click("Replace all").0.state().text, BLUR.replace("across", "row"));
    assert!(!harness.press(NONE, Key::Escape).shows("Replace all"));
    assert_eq!(harness.press(CTRL, Key::Z).press(CTRL, Key::Z).0.state().text, BLUR);
}

#[test]
fn tab_goes_from_the_query_to_the_replacement_and_then_to_the_buttons() {
    let mut harness = EditorHarness::with("‸soft soft soft");
    assert_eq!(harness.press(CTRL, Key::H).write("soft\tsmooth\n").0.state().text, "smooth soft soft");
    assert_eq!(harness.write("\t\n").0.state().text, "smooth smooth soft");
}

#[test]
fn the_context_menu_runs_commands() {
    let mut harness = EditorHarness::with("let k=1");
    harness.0.get_by_label("Pipeline").click_secondary();
    harness.0.run();
    harness.shoot("menu").0.get_by_label_contains("Format").click();
    harness.0.run();
    harness.has("let k = 1‸\n");
}

#[test]
fn a_long_file_draws_only_what_shows_and_scrolls_to_the_cursor() {
    let lines = |count: usize| (0..count).map(|n| format!("let a{n} = {n} + 1  # one more\n")).collect::<String>();
    let shapes = |harness: &EditorHarness| harness.0.output().shapes.len();
    let (short, mut long) = (EditorHarness::with(&lines(40)), EditorHarness::with(&lines(2000)));
    assert!(shapes(&long) <= shapes(&short) + 10);
    long.press(CTRL, Key::End);
    assert!((0.0..480.0).contains(&long.position("let ‸a1999").y));
    long.press(NONE, Key::PageUp);
    assert!((1975..1990).contains(&long.0.state().response.cursor_line));
}

#[test]
fn a_key_steps_the_last_digit_of_the_number_at_the_cursor() {
    let cases = [
        ("a * 0.‸99", Key::PageUp, "a * 1.00‸"),
        ("f(x, ‸0.0)", Key::PageDown, "f(x, -0.1‸)"),
        ("i in -‸1..=3", Key::PageUp, "i in 0‸..=3"),
        ("i in 0..9‸", Key::PageUp, "i in 0..10‸"),
        ("x-0‸", Key::PageDown, "x-0‸"),
        ("1.5e-‸3", Key::PageUp, "1.6‸e-3"),
        ("f32‸(0xff) # 7", Key::PageUp, "f32‸(0xff) # 7"),
        ("0x1‸0 # 7", Key::PageUp, "0x1‸0 # 7"),
        ("é # 7‸", Key::PageUp, "é # 7‸"),
    ];
    for (before, key, after) in cases {
        let mut editor = EditorHarness::with(before);
        let Page { text, response, .. } = editor.press(Modifiers::ALT, key).0.state();
        assert_eq!(format!("{}‸{}", &text[..response.cursor], &text[response.cursor..]), after);
    }
}

#[test]
fn a_number_is_dragged_with_alt_and_undone_at_once() {
    let mut editor = EditorHarness::with("let gain = 0.25 * 4‸");
    let at = editor.position("0.‸25");
    editor.button(at, true, Modifiers::ALT);
    for (distance, dragged) in [(42.0, "0.35"), (-122.0, "-0.05"), (402.0, "1.25")] {
        editor.0.hover_at(at + vec2(distance, 30.0));
        editor.0.step();
        assert_eq!(editor.0.state().text, format!("let gain = {dragged} * 4"));
    }
    editor.button(at + vec2(402.0, 30.0), false, NONE).press(CTRL, Key::Z);
    assert_eq!(editor.0.state().text, "let gain = 0.25 * 4");
}
